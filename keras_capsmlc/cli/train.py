"""Usage: capsmlc train --model=DIR [--data=PATH] [--labels=FILE] [flags]

Learns a model from labelled texts, and prints its held-out figures beside a linear baseline's.
With --labels and no --data, it makes a first model from the vocabulary alone.
"""

import contextlib
import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from absl import flags

from keras_capsmlc.cli import flags as shared
from keras_capsmlc.cli.flags import Flags, say
from keras_capsmlc.cli.loading import start_tensorflow
from keras_capsmlc.data import Corpus, read_records
from keras_capsmlc.errors import InputError, TrainingStopped
from keras_capsmlc.evaluation.bootstrap import intervals
from keras_capsmlc.evaluation.operating_point import RAW_POINT
from keras_capsmlc.reports import format_figures
from keras_capsmlc.saving import model_folder

_PASSED_ON = (
    *("architecture", "recipe", "vectors", "encoder", "start_from", "epochs", "seed"),
    *("single_label", "parents"),
)
_AS_OPTIONS = ("mixed_precision", "blank_is_unlabelled")


def define_training(values: Flags) -> None:
    """Defines the flags that `audit` takes too."""
    flags.DEFINE_string("architecture", "hypercaps", "One from `capsmlc models`.", values)
    flags.DEFINE_enum("recipe", "default", ["default", "paper"], "Whose settings to use.", values)
    shared.define_vocabulary(values)
    parents = "Whether a text with a label has that label's parents too, or they are only related."
    flags.DEFINE_enum("parents", None, ["implied", "related"], parents, values)
    flags.DEFINE_string("vectors", None, "A GloVe or fastText text file.", values)
    flags.DEFINE_string("encoder", None, "auto, or a transformer's name or folder.", values)
    flags.DEFINE_string("start_from", None, "A model or a preset to warm-start from.", values)
    flags.DEFINE_string("options", None, "Recipe settings, as name=value,name=value.", values)
    flags.DEFINE_integer("epochs", None, "The most passes over the texts.", 1, None, values)
    flags.DEFINE_integer("seed", 0, "The same seed gives the same model.", 0, None, values)
    flags.DEFINE_bool("single_label", False, "Give each text one label, or one path.", values)
    flags.DEFINE_bool("full_plan", False, "Print every choice of the plan, and why.", values)
    blank = "Treat every text with no label as not yet labelled. By default, its words decide."
    flags.DEFINE_bool("blank_is_unlabelled", False, blank, values)
    flags.DEFINE_bool("mixed_precision", False, "Compute in bfloat16 outside the geometry.", values)


def define_flags(values: Flags) -> None:
    flags.DEFINE_string("model", None, "The folder to save the model in.", values, required=True)
    define_training(values)
    flags.DEFINE_multi_string("unlabelled", None, "Unlabelled texts, for self-training.", values)
    flags.DEFINE_multi_string("off_topic", None, "Texts that should get no label.", values)
    flags.DEFINE_bool("distil", False, "Distil --encoder into a model without one.", values)
    flags.DEFINE_integer("cpu_replicas", None, "Train on N logical CPUs.", 1, None, values)
    flags.DEFINE_bool("resume", False, "Continue a run that was stopped.", values)
    flags.DEFINE_bool("overwrite", False, "Replace the model or the run in the folder.", values)
    shared.define_data(values, required=False)


def run(values: Flags) -> int:
    folder = Path(values.model)
    _check_folder(folder, values.resume, values.overwrite)
    corpus = None if values.labels and not values.data else shared.open_corpus(values, None, say)
    unlabelled = _texts(values.unlabelled, values, corpus)
    off_topic = _texts(values.off_topic, values, corpus)
    for path in corpus.unlabelled if corpus and not values.unlabelled else ():
        say(f"{path} is not read. To learn from it too, give it as --unlabelled.")
    classifier = classifier_of(values, corpus).set_params(distil=values.distil)
    from keras_capsmlc.training.strategy import choose_strategy, is_chief

    strategy = choose_strategy(values.cpu_replicas)
    writes, checkpoints = is_chief(strategy), folder / model_folder.CHECKPOINT
    with model_folder.writing(folder, True, patience=0) if writes else contextlib.nullcontext():
        if writes:  # Again, since another run may have finished there by now.
            _check_folder(folder, values.resume, values.overwrite)
        try:
            if corpus is None:
                classifier.fit(unlabelled=unlabelled, off_topic=off_topic)
            else:
                classifier.fit_corpus(
                    corpus, checkpoints, values.resume, strategy, unlabelled, off_topic
                )
        except TrainingStopped as stopped:
            return _keep_best(classifier, stopped, folder, writes)
        except KeyboardInterrupt:
            say("capsmlc: Interrupted. Add --resume to the same command to go on.")
            return 130
        if writes:
            classifier.save(folder, overwrite=True)
            model_folder.remove_checkpoint(folder)
            _print_figures(classifier)
            say(f"Saved the model in {folder}.")
    return 0


def classifier_of(values: Flags, corpus: Corpus | None) -> Any:
    """Reads the files that the flags name, and only then waits for TensorFlow."""
    hierarchy, labels = shared.read_vocabulary(values, corpus)
    options = shared.parse_options(values.options)
    options |= {x: values[x].value for x in _AS_OPTIONS if values[x].present}
    start_tensorflow()
    from keras_capsmlc.classifier import TextClassifier

    settings = {name: getattr(values, name) for name in _PASSED_ON}
    settings["verbose"] = 2 if values.full_plan else 1
    return TextClassifier(hierarchy=hierarchy, labels=labels, options=options, **settings)


def _texts(paths: list[str] | None, values: Flags, corpus: Corpus | None) -> Iterator[str] | None:
    """Opens each file now, so that a wrong one is refused before any work."""
    if not paths:
        return None
    columns, files = corpus.columns if corpus else None, []
    # A flag that names the labelled file's labels must not be looked for here.
    options = replace(shared.read_options(values), label_column=None, indicator_columns=None)
    for path in paths:
        records = read_records(path, options, False, columns, say)
        files.append(itertools.chain(list(itertools.islice(records, 1)), records))
    return (record.text for records in files for record in records)


def _keep_best(classifier: Any, stopped: TrainingStopped, folder: Path, writes: bool) -> int:
    # A finished model is worth more than an unfinished one, whatever --overwrite says.
    beside = folder / model_folder.CHECKPOINT / model_folder.BEST
    kept = beside if model_folder.has_finished_model(folder) else folder
    if writes:
        classifier.save(kept, overwrite=True)
    where = f" The best model so far is in {kept}." if writes else ""
    advice = " Run the same command with --resume to continue." if stopped.interrupted else ""
    say(f"capsmlc: {stopped}{where}{advice}")
    return 130 if stopped.interrupted else 1


def _print_figures(classifier: Any) -> None:
    training = classifier.model_.training
    if classifier.held_out_[0] is None:
        say("No texts were held out, so there are no figures. To get some, run `capsmlc evaluate`.")
        return
    measured = training["validation"]
    columns = {"model": measured["model"], "tf-idf linear": measured["baseline"]}
    where = "On the validation texts"
    if folds := training["folds"]:
        where = f"On all {training['texts']:,} texts, by cross-validation in {folds} folds"
    shown = {name: found for name, found in columns.items() if found}
    table = format_figures(shown, intervals(*classifier.held_out_))
    if classifier.model_.point != RAW_POINT:
        where += " (the threshold was tuned on the same texts)"
    print(f"{where}:\n{table}")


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
