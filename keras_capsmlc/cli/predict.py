"""Usage: capsmlc predict --model=DIR_OR_PRESET [--input=FILE | TEXT...] [flags]

Labels texts, in order. With neither a file nor a text, it reads standard input.
"""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from absl import flags

from keras_capsmlc.cli import flags as shared
from keras_capsmlc.cli.loading import load_classifier
from keras_capsmlc.data import OUTPUT_FORMATS, Record, read_records, write_predictions
from keras_capsmlc.data.chunks import chunks
from keras_capsmlc.errors import InputError


def define_flags(values: shared.Flags) -> None:
    shared.define_model(values)
    flags.DEFINE_string("input", None, "A file of texts, or - for standard input.", values)
    flags.DEFINE_integer("top_k", 5, "How many labels' scores to show.", 1, None, values)
    flags.DEFINE_enum("format", "table", OUTPUT_FORMATS, "The output's format.", values)
    shared.define_operating_point(values)
    shared.define_reading(values)


def run(values: shared.Flags, *texts: str) -> None:
    if texts and values.input is not None:
        raise InputError("Give --input or texts, not both.")
    if not texts and values.input is None and sys.stdin.isatty():
        raise InputError("Give a text, or --input=FILE, or pipe texts in.")
    records: Iterable[Record] = map(Record, texts)
    if not texts:
        path = "-" if values.input is None else values.input
        records = read_records(path, shared.read_options(values), labelled=False)
    rows = _predictions(load_classifier(values), records, values.top_k)
    write_predictions(rows, sys.stdout, values.format)


def _predictions(
    classifier: Any, records: Iterable[Record], top_k: int
) -> Iterator[tuple[Record, list[str], dict[str, float]]]:
    classes = classifier.model_.classes
    for chunk in chunks(records):
        ranking = classifier.rank([record.text for record in chunk])
        best = zip(
            ranking.labels[:, :top_k].tolist(), ranking.scores[:, :top_k].tolist(), strict=True
        )
        for record, chosen, row in zip(chunk, ranking.chosen(classes), best, strict=True):
            scores = {
                classes[label]: score for label, score in zip(*row, strict=True) if label >= 0
            }
            yield record, chosen, scores
