"""Usage: capsmlc update --model=OLD [--labels=FILE [--whole_vocabulary]] [--data=PATH] --out=NEW

Writes a model that also knows a vocabulary's new labels and names, or some corrected texts.
This incremental update needs none of the earlier texts, and forgets nothing.
"""

import dataclasses
from pathlib import Path

from absl import flags

from keras_capsmlc.cli import flags as shared
from keras_capsmlc.cli.loading import start_tensorflow
from keras_capsmlc.data import read_labels
from keras_capsmlc.data.notices import listed
from keras_capsmlc.errors import InputError
from keras_capsmlc.labels import Label
from keras_capsmlc.reports.page import counted
from keras_capsmlc.saving import model_folder
from keras_capsmlc.support.printable import printable

_SECONDS_FOR_ANOTHER = 600


def define_flags(values: shared.Flags) -> None:
    shared.define_model(values)
    flags.DEFINE_string("labels", None, "The new, renamed or retired labels.", values)
    whole = "Retire the labels that --labels lacks, and list them."
    flags.DEFINE_bool("whole_vocabulary", None, whole, values)
    flags.DEFINE_multi_string("data", None, "Labelled texts, such as corrections.", values)
    flags.DEFINE_string("out", None, "The folder for the new model.", values, required=True)
    flags.DEFINE_bool("overwrite", False, "Replace the model in that folder.", values)
    shared.define_reading(values)


def run(values: shared.Flags) -> None:
    if not (values.labels or values.data):
        raise InputError("Give --labels, --data or both: they are what the model learns.")
    if values.whole_vocabulary and not values.labels:
        raise InputError("--whole_vocabulary needs --labels, the file that holds it.")
    # The model is read under the lock, so a second update in place builds on the first.
    with model_folder.writing(Path(values.out), values.overwrite, _SECONDS_FOR_ANOTHER):
        _update(values)


def _update(values: shared.Flags) -> None:
    manifest = model_folder.open_model(values.model)[1]
    options, classes = shared.read_options(values), manifest.get("classes", ())
    labels = read_labels(values.labels, None, options, classes, True) if values.labels else None
    columns = manifest.get("training", {}).get("columns")
    corpus = shared.open_corpus(values, columns, shared.say) if values.data else None
    start_tensorflow()
    from keras_capsmlc.classifier import TextClassifier

    classifier = TextClassifier.load(values.model)
    old, texts = classifier.model_.labels, classifier.model_.training["texts"]
    classifier.update(labels, corpus, whole_vocabulary=values.whole_vocabulary)
    classifier.save(values.out, values.overwrite)
    new = classifier.model_.labels
    changed = [new[label.code] for label in old if _differs(label, new[label.code])]
    changes = {
        "Added": [code for code in new.codes if code not in old],
        "Changed": [label.code for label in changed if not label.deprecated],
        "Retired": [label.code for label in changed if label.deprecated],
    }
    for verb, codes in changes.items():
        if codes:
            shared.say(f"{verb} {counted(len(codes), 'label')}: {listed(codes)}.")
    for code in changes["Retired"] if values.whole_vocabulary else ():
        print(*map(printable, [code, new[code].name, *new.resolve([code])]), sep="\t")
    if corpus is None and not any(changes.values()):
        shared.say("The model had these labels already.")
    if corpus is not None:
        shared.say(f"Texts learned: {classifier.model_.training['texts'] - texts:,}.")
    shared.say(f"Saved the model in {values.out}.")


def _differs(old: Label, new: Label) -> bool:
    """Neither the order of the synonyms nor the descriptions in other languages are shown."""
    is_alike = dataclasses.replace(old, synonyms=new.synonyms, descriptions=new.descriptions) == new
    return not is_alike or set(old.synonyms) != set(new.synonyms)
