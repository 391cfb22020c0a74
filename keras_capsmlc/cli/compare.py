"""Usage: capsmlc compare --data=PATH OLD NEW [--json] [--report=FILE.html]

Says whether the model NEW is better than OLD, on labelled texts that neither learned from.
Each is a model's folder or a preset's name.
"""

from keras_capsmlc import review
from keras_capsmlc.cli import flags as shared
from keras_capsmlc.cli.loading import remembered_columns, start_tensorflow
from keras_capsmlc.data.writing.predictions import json_line
from keras_capsmlc.errors import InputError
from keras_capsmlc.reports import format_comparison, write_comparison

define_flags = shared.define_scoring


def run(values: shared.Flags, *models: str) -> None:
    if len(models) != 2:
        raise InputError(f"Give two models, the old and then the new. Received: {len(models)}")
    old, new = map(remembered_columns, models)
    corpus = shared.open_corpus(values, new or old, shared.say)
    start_tensorflow()
    comparison = review.compare(models[0], models[1], corpus, values.split, verbose=True)
    print(json_line(comparison.to_json()) if values.json else format_comparison(comparison))
    if values.report:
        write_comparison(values.report, comparison)
        shared.say(f"Wrote {values.report}.")
