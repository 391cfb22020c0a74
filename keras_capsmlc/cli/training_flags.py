"""The flags of the commands that train, and the classifier that they describe."""

from typing import TYPE_CHECKING

from absl import flags

from keras_capsmlc.cli.flags import Flags, parse_options, read_options
from keras_capsmlc.cli.loading import start_tensorflow
from keras_capsmlc.data import Corpus, read_hierarchy, read_labels

if TYPE_CHECKING:
    from keras_capsmlc.classifier import TextClassifier

_PASSED_ON = (
    *("architecture", "recipe", "vectors", "encoder", "start_from", "epochs", "seed"),
    *("single_label", "parents"),
)
_AS_OPTIONS = ("mixed_precision", "blank_is_unlabelled")


def define_training(values: Flags) -> None:
    flags.DEFINE_string("architecture", "hypercaps", "One from `capsmlc models`.", values)
    flags.DEFINE_enum("recipe", "default", ["default", "paper"], "Whose settings to use.", values)
    flags.DEFINE_string("labels", None, "A vocabulary: the labels' names and parents.", values)
    flags.DEFINE_string("hierarchy", None, "A file of parents and their children.", values)
    flags.DEFINE_enum("parents", None, ["implied", "related"], "Are they in an answer?", values)
    flags.DEFINE_string("vectors", None, "A GloVe or fastText text file.", values)
    flags.DEFINE_string("encoder", None, "auto, or a transformer's name or folder.", values)
    flags.DEFINE_string("start_from", None, "A saved model or a preset to start from.", values)
    flags.DEFINE_string("options", None, "Recipe settings, as name=value,name=value.", values)
    flags.DEFINE_integer("epochs", None, "The most passes over the texts.", 1, None, values)
    flags.DEFINE_integer("seed", 0, "The same seed gives the same model.", 0, None, values)
    flags.DEFINE_bool("single_label", False, "Give each text one label, or one path.", values)
    blank = "A text with no label is not done yet. With neither form, each is judged by its words"
    flags.DEFINE_bool("blank_is_unlabelled", False, blank, values)
    flags.DEFINE_bool("mixed_precision", False, "Compute in bfloat16 outside the geometry.", values)


def classifier_of(values: Flags, corpus: Corpus | None) -> "TextClassifier":
    """Reads the files that the flags name, and only then waits for TensorFlow."""
    reading, known = read_options(values), corpus.known_labels if corpus else tuple
    hierarchy = read_hierarchy(values.hierarchy, reading, known()) if values.hierarchy else None
    labels = read_labels(values.labels, None, reading, known()) if values.labels else None
    options = parse_options(values.options)
    options |= {x: values[x].value for x in _AS_OPTIONS if values[x].present}

    start_tensorflow()
    from keras_capsmlc.classifier import TextClassifier

    settings = {name: getattr(values, name) for name in _PASSED_ON}
    return TextClassifier(hierarchy=hierarchy, labels=labels, options=options, **settings)
