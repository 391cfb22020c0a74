"""Usage: capsmlc predict --model=DIR_OR_PRESET [--input=FILE | TEXT...] [flags]

Labels texts, in order. With neither a file nor a text, it reads standard input.
"""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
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
    rows = _predictions(load_classifier(values), records, values.top_k, values.format)
    write_predictions(rows, sys.stdout, values.format)


def _predictions(
    classifier: Any, records: Iterable[Record], top_k: int, format: str
) -> Iterator[tuple[Record, list[str], dict[str, float]]]:
    classes = classifier.model_.classes
    for chunk in chunks(records):
        ranking = classifier.rank([record.text for record in chunk])
        shown = (np.arange(ranking.labels.shape[1]) < top_k) & (ranking.labels >= 0)
        if format == "table":  # It has a line for each chosen label anyway.
            shown |= ranking.selected
        rows = zip(ranking.labels, ranking.scores, shown, strict=True)
        for record, chosen, (labels, scores, kept) in zip(
            chunk, ranking.chosen(classes), rows, strict=True
        ):
            names = [classes[label] for label in labels[kept]]
            yield record, chosen, dict(zip(names, scores[kept].tolist(), strict=True))
