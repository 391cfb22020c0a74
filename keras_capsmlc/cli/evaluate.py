"""Usage: capsmlc evaluate --model=DIR_OR_PRESET --data=PATH [--json] [--report=FILE.html]

Scores a model on a file of labelled texts, or on a folder's test split.
"""

from absl import flags

from keras_capsmlc import review
from keras_capsmlc.cli import flags as shared
from keras_capsmlc.cli.loading import remembered_columns, start_tensorflow
from keras_capsmlc.data.writing.predictions import json_line
from keras_capsmlc.reports import format_report, report_json, write_report


def define_flags(values: shared.Flags) -> None:
    shared.define_model(values)
    flags.DEFINE_bool("intervals", False, "Add the 95% intervals to --json.", values)
    shared.define_operating_point(values)
    shared.define_scoring(values)


def run(values: shared.Flags) -> None:
    corpus = shared.open_corpus(values, remembered_columns(values.model), shared.say)
    start_tensorflow()
    report = review.evaluate(
        values.model, corpus, values.split, verbose=True, **shared.rule(values)
    )
    out = json_line(report_json(report, values.intervals)) if values.json else format_report(report)
    print(out)
    if values.report:
        write_report(values.report, report)
        shared.say(f"Wrote {values.report}.")
