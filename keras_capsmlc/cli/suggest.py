"""Usage: capsmlc suggest --model=DIR --input=FILE --count=N --output=FILE [--data=PATH]

Writes the unlabelled rows that are most worth labelling next, with the model's labels for them
(active learning).
"""

from absl import flags

from keras_capsmlc.cli import flags as shared
from keras_capsmlc.cli.loading import load_classifier
from keras_capsmlc.reports.page import counted
from keras_capsmlc.review.suggesting import suggest


def define_flags(values: shared.Flags) -> None:
    shared.define_model(values)
    summary = "A file of unlabelled texts, or - for standard input."
    flags.DEFINE_string("input", None, summary, values, required=True)
    shared.define_output(values)
    flags.DEFINE_integer("count", 100, "How many rows to write.", 1, None, values)
    summary = "Texts that have labels already, and so are not suggested. Give it again for more."
    flags.DEFINE_multi_string("data", None, summary, values)
    shared.define_operating_point(values)
    shared.define_reading(values)


def run(values: shared.Flags) -> None:
    options = shared.read_options(values)
    given = values.input, values.output, values.count, values.data
    places = suggest(load_classifier(values), *given, options, shared.say, True, values.overwrite)
    shared.say(f"Wrote {counted(len(places), 'row')} to {values.output}, the most useful first.")
