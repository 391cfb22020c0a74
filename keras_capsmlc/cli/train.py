"""Usage: capsmlc train --model=DIR [--data=PATH] [flags]

Learns a model from labelled texts, and prints its validation figures beside a linear baseline's.
"""

import shutil
import sys
from pathlib import Path

from absl import flags

from keras_capsmlc.cli.flags import Flags, define_data, open_corpus, parse_options
from keras_capsmlc.cli.loading import start_tensorflow
from keras_capsmlc.data import read_hierarchy
from keras_capsmlc.errors import InputError, TrainingStopped
from keras_capsmlc.evaluation import format_figures
from keras_capsmlc.pipeline import model_folder

_PASSED_ON = ("architecture", "recipe", "vectors", "encoder", "start_from", "epochs", "seed")


def define_flags(values: Flags) -> None:
    flags.DEFINE_string("model", None, "The folder to save the model in.", values, required=True)
    flags.DEFINE_string("architecture", "hypercaps", "One from `capsmlc models`.", values)
    flags.DEFINE_enum("recipe", "default", ["default", "paper"], "Whose settings to use.", values)
    flags.DEFINE_string("hierarchy", None, "A file of parents and their children.", values)
    flags.DEFINE_string("vectors", None, "A GloVe or fastText text file.", values)
    flags.DEFINE_string("encoder", None, "A pretrained transformer's name or folder.", values)
    flags.DEFINE_string("start_from", None, "A saved model or a preset to start from.", values)
    flags.DEFINE_string("options", None, "Recipe settings, as name=value,name=value.", values)
    flags.DEFINE_integer("epochs", None, "The most passes over the texts.", 1, None, values)
    flags.DEFINE_integer("seed", 0, "The same seed gives the same model.", 0, None, values)
    flags.DEFINE_integer("cpu_replicas", None, "Train on N logical CPUs.", 1, None, values)
    flags.DEFINE_bool("mixed_precision", False, "Compute in bfloat16 outside the geometry.", values)
    flags.DEFINE_bool("resume", False, "Continue a run that was stopped.", values)
    flags.DEFINE_bool("overwrite", False, "Replace the model or the run in the folder.", values)
    define_data(values, required=False)


def run(values: Flags) -> int:
    folder = Path(values.model)
    checkpoints = folder / model_folder.CHECKPOINT
    _check_folder(folder, values.resume, values.overwrite)
    corpus = open_corpus(values)
    hierarchy = read_hierarchy(values.hierarchy, corpus.options) if values.hierarchy else None
    options = parse_options(values.options)
    if values.mixed_precision:
        options["mixed_precision"] = True

    start_tensorflow()
    from keras_capsmlc.classifier import TextClassifier
    from keras_capsmlc.training.strategy import choose_strategy, is_chief

    strategy = choose_strategy(values.cpu_replicas)
    settings = {name: getattr(values, name) for name in _PASSED_ON}
    classifier = TextClassifier(hierarchy=hierarchy, options=options, **settings)
    try:
        classifier.fit_corpus(corpus, checkpoints, values.resume, strategy)
    except TrainingStopped as stopped:
        # A finished model is worth more than an unfinished one, whatever --overwrite says.
        beside = checkpoints / model_folder.BEST
        kept = beside if model_folder.has_finished_model(folder) else folder
        if is_chief(strategy):
            classifier.save(kept, overwrite=True)
        advice = " Run the same command with --resume to continue." * stopped.interrupted
        where = f" The best model so far is in {kept}." * is_chief(strategy)
        print(f"capsmlc: {stopped}{where}{advice}", file=sys.stderr)
        return 130 if stopped.interrupted else 1
    except KeyboardInterrupt:
        print("capsmlc: Interrupted. Add --resume to the same command to go on.", file=sys.stderr)
        return 130

    if is_chief(strategy):
        classifier.save(folder, values.overwrite or values.resume)
        shutil.rmtree(checkpoints, ignore_errors=True)
        measured = classifier.model_.training["validation"]
        columns = {values.architecture: measured["model"], "tf-idf linear": measured["baseline"]}
        columns = {name: found for name, found in columns.items() if found}
        print(
            f"On the validation texts, which also chose the threshold:\n{format_figures(columns)}"
        )
        print(f"Saved the model in {folder}.", file=sys.stderr)
    return 0


def _check_folder(folder: Path, resume: bool, overwrite: bool) -> None:
    """Refuses, before any work, what would lose a model or a stopped run."""
    stopped = model_folder.has_stopped_run(folder)
    if stopped and not (resume or overwrite):
        raise InputError(
            f"{folder}: holds a run that was stopped. Continue it with --resume, or start anew "
            "with --overwrite."
        )
    # A finished model beside a checkpoint is the one that the stopped run was told to replace.
    replaceable = resume and (stopped or not model_folder.has_finished_model(folder))
    model_folder.require_writable(folder, overwrite or replaceable)
