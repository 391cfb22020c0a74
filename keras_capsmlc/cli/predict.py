"""Usage: capsmlc predict --model=DIR_OR_PRESET [--input=FILE | TEXT...] [flags]

Labels texts, in order. With neither a file nor a text, it reads standard input.
With --output, it writes the file back with the labels in new columns.
"""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from absl import flags

from keras_capsmlc.cli import flags as shared
from keras_capsmlc.cli.loading import load_classifier, remembered_columns
from keras_capsmlc.data import OUTPUT_FORMATS, Record, check_output, read_records, write_predictions
from keras_capsmlc.data.chunks import chunks
from keras_capsmlc.errors import InputError
from keras_capsmlc.review.tagging import MAX_DOUBT, TOP_K, tag_file

_TOP_K = 5


def define_flags(values: shared.Flags) -> None:
    shared.define_model(values)
    flags.DEFINE_string("input", None, "A file of texts, or - for standard input.", values)
    flags.DEFINE_string("output", None, "An .xlsx, .csv, .jsonl or .parquet file to write.", values)
    summary = f"How many labels' scores to show. Default: {_TOP_K}, or {TOP_K} with --output."
    flags.DEFINE_integer("top_k", _TOP_K, summary, 1, None, values)
    summary = "With --output, mark the rows whose doubt is above this for review."
    flags.DEFINE_float("max_doubt", MAX_DOUBT, summary, 0, 1, values)
    flags.DEFINE_enum("format", "table", OUTPUT_FORMATS, "The output's format.", values)
    shared.define_operating_point(values)
    shared.define_reading(values)


def run(values: shared.Flags, *texts: str) -> None:
    if texts and values.input is not None:
        raise InputError("Give --input or texts, not both.")
    if not texts and values.input is None and sys.stdin.isatty():
        raise InputError("Give a text, or --input=FILE, or pipe texts in.")
    path = "-" if values.input is None else values.input
    if values.output is not None:
        if texts or values["format"].present:
            raise InputError("--output takes a file of texts, and its format from its suffix.")
        _tag(values, path)
        return
    if values["max_doubt"].present:
        raise InputError("--max_doubt marks the rows of a file. Give --output too.")
    records: Iterable[Record] = map(Record, texts)
    if not texts:
        options, columns = shared.read_options(values), remembered_columns(values.model)
        records = read_records(path, options, False, columns, shared.say)
    classifier = load_classifier(values)
    rows = _predictions(classifier, records, values.top_k, values.format)
    write_predictions(rows, sys.stdout, values.format, classifier.model_.labels.names())


def _tag(values: shared.Flags, path: str) -> None:
    options = shared.read_options(values)
    check_output(values.output, path)
    top_k = values.top_k if values["top_k"].present else TOP_K
    settings = top_k, values.max_doubt, options, shared.say
    done = tag_file(load_classifier(values), path, values.output, *settings, verbose=True)
    shared.say(f"Wrote {values.output}. Rows: {done.rows:,}. To review: {done.to_review:,}.")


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
