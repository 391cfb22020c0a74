"""Usage: capsmlc export --model=DIR_OR_PRESET --out=DIR

Writes the next version, DIR/1, DIR/2 and so on, of a SavedModel that takes raw text. It keeps
the last version's --threshold, --precision, --exclude and the like, unless you give others.
"""

from absl import flags

from keras_capsmlc.cli import flags as shared
from keras_capsmlc.cli.loading import load_classifier


def define_flags(values: shared.Flags) -> None:
    shared.define_model(values)
    flags.DEFINE_string("out", None, "The folder that the server watches.", values, required=True)
    flags.DEFINE_bool("reset", False, "Do not keep the last version's operating point.", values)
    shared.define_operating_point(values)


def run(values: shared.Flags) -> None:
    print(load_classifier(values).export(values.out, values.reset))
