"""Usage: capsmlc evaluate --model=DIR_OR_PRESET --data=PATH [--json] [--report=FILE.html]

Scores a model on a file of labelled texts, or on a folder's test split.
"""

import json
import sys

from absl import flags

from keras_capsmlc.cli import flags as shared
from keras_capsmlc.cli.loading import load_classifier
from keras_capsmlc.evaluation import figures, format_figures, write_report


def define_flags(values: shared.Flags) -> None:
    shared.define_model(values)
    flags.DEFINE_enum("split", None, ["train", "validation", "test"], "A folder's split.", values)
    flags.DEFINE_bool("json", False, "Print the figures as JSON, in fractions.", values)
    flags.DEFINE_string("report", None, "Also write this self-contained HTML page.", values)
    shared.define_operating_point(values)
    shared.define_data(values)


def run(values: shared.Flags) -> None:
    corpus = shared.open_corpus(values)
    records = list(corpus.records(values.split or corpus.default_test_split))
    texts, labels = [record.text for record in records], [record.labels for record in records]
    report = load_classifier(values).model_.report(texts, labels, values.model, corpus.name)

    found = figures(report.ranking, report.truth)
    columns = {"model": found}
    if report.baseline is not None:
        columns["tf-idf linear"] = figures(report.baseline, report.truth)
    print(json.dumps(found) if values.json else format_figures(columns))
    if values.report:
        write_report(values.report, report)
        print(f"Wrote {values.report}.", file=sys.stderr)
