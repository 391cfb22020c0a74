"""Usage: capsmlc update --model=OLD --labels=FILE --out=NEW

Writes a model that also knows a vocabulary's new labels and names. It reads no texts.
"""

from pathlib import Path

from absl import flags

from keras_capsmlc.cli import flags as shared
from keras_capsmlc.cli.loading import start_tensorflow
from keras_capsmlc.data import read_labels
from keras_capsmlc.data.notices import listed
from keras_capsmlc.pipeline import model_folder


def define_flags(values: shared.Flags) -> None:
    shared.define_model(values)
    flags.DEFINE_string("labels", None, "The new or renamed labels.", values, required=True)
    flags.DEFINE_string("out", None, "The folder for the new model.", values, required=True)
    flags.DEFINE_bool("overwrite", False, "Replace the model in that folder.", values)
    shared.define_reading(values)


def run(values: shared.Flags) -> None:
    classes = model_folder.open_model(values.model)[1].get("classes", ())
    model_folder.require_writable(Path(values.out), values.overwrite)
    labels = read_labels(values.labels, None, shared.read_options(values), classes)
    start_tensorflow()
    from keras_capsmlc.classifier import TextClassifier

    classifier = TextClassifier.load(values.model)
    old = classifier.model_.labels
    classifier.update(labels).save(values.out, values.overwrite)
    new = classifier.model_.labels
    changes = {
        "Added": [code for code in new.codes if code not in old],
        "Changed": [label.code for label in old if label != new[label.code]],
    }
    for verb, codes in changes.items():
        shared.say(
            f"{verb} {len(codes):,} of {len(new):,} labels"
            + f": {listed(codes)}" * bool(codes)
            + "."
        )
    shared.say(f"Saved the model in {values.out}.")
