"""Usage: capsmlc predict --model=MODEL [--input=PATH | --document=FILE... | TEXT...] [flags]

Labels texts, in order. With neither a file nor a text, it reads standard input.
With --output, it writes the file back with the labels in new columns.
"""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from absl import flags

from keras_capsmlc.cli import flags as shared
from keras_capsmlc.cli.loading import load_classifier, remembered_columns
from keras_capsmlc.data import OUTPUT_FORMATS, Record, read_records, write_predictions
from keras_capsmlc.data.documents import read_documents, refuse_path
from keras_capsmlc.data.read_options import ReadContext
from keras_capsmlc.data.record import chunks
from keras_capsmlc.errors import InputError
from keras_capsmlc.review import inputs, tagging
from keras_capsmlc.review.tagging import MAX_DOUBT, SUGGESTIONS, TOP_K

_TOP_K = 5


def define_flags(values: shared.Flags) -> None:
    shared.define_model(values)
    summary = "A file of texts, a folder of documents, or - for standard input."
    flags.DEFINE_string("input", None, summary, values)
    summary = "A PDF, Word, HTML or text file to read as one text. Give it again for more."
    flags.DEFINE_multi_string("document", None, summary, values)
    summary = "Write a file with this suffix beside each document of a folder, as Annif does."
    flags.DEFINE_string("beside", None, summary, values)
    shared.define_output(values, required=False)
    summary = f"How many labels' scores to show. Default: {_TOP_K}, or {TOP_K} with --output."
    flags.DEFINE_integer("top_k", _TOP_K, summary, 1, None, values)
    summary = "Mark the texts whose doubt is above this for review."
    flags.DEFINE_float("max_doubt", MAX_DOUBT, summary, 0, 1, values)
    flags.DEFINE_enum("format", "table", OUTPUT_FORMATS, "The output's format.", values)
    shared.define_operating_point(values)
    shared.define_reading(values)


def run(values: shared.Flags, *texts: str) -> None:
    given = [bool(texts), values.input is not None, bool(values.document)]
    if sum(given) > 1:
        raise InputError("Give only one of --input, --document and texts.")
    if not any(given) and sys.stdin.isatty():
        raise InputError("Give a text, or --input=FILE, or pipe texts in.")
    path, options = "-" if values.input is None else values.input, shared.read_options(values)
    top_k = values.top_k if values["top_k"].present else None
    if values.beside is not None:
        if values.output is not None or values["format"].present or not Path(path).is_dir():
            raise InputError("--beside takes a folder as --input, and no --output or --format.")
        settings = values.beside, top_k or SUGGESTIONS, options, values.overwrite
        written = tagging.tag_documents(load_classifier(values), path, *settings)
        shared.say(f"Wrote {written:,} files of suggestions in {path}.")
        return
    if values.output is not None:
        if texts or values.document or values["format"].present:
            raise InputError("--output reads only --input, and its own suffix sets the format.")
        arguments = top_k or TOP_K, values.max_doubt, options, shared.say, True, values.overwrite
        count, marked = tagging.tag_file(load_classifier(values), path, values.output, *arguments)
        shared.say(f"Wrote {values.output}. Rows: {count:,}. To review: {marked:,}.")
        return
    if values["max_doubt"].present and values.format != "jsonl":
        raise InputError("--max_doubt marks texts for review. Give --output or --format=jsonl too.")
    for text in () if options.literal_texts else texts:
        refuse_path(text)
    records: Iterable[Record] = map(Record, texts)
    if values.document:
        records = read_documents(values.document, ReadContext(options, labelled=False))
    elif not texts:
        records = read_records(path, options, False, remembered_columns(values.model), shared.say)
    classifier = load_classifier(values)
    rows = _predictions(classifier, records, values.top_k, values.format, values.max_doubt)
    names = inputs.trained(classifier, options.language).labels.names()
    write_predictions(rows, sys.stdout, values.format, names)


def _predictions(
    classifier: Any, records: Iterable[Record], top_k: int, format: str, max_doubt: float
) -> Iterator[tuple[Record, list[str], dict[str, float], dict[str, Any]]]:
    classes = classifier.model_.classes
    for chunk in chunks(records):
        texts = [record.text for record in chunk]
        ranking, remarks = tagging.rank_for_review(classifier.model_, texts, max_doubt)
        shown = (np.arange(ranking.labels.shape[1]) < top_k) & (ranking.labels >= 0)
        if format == "table":  # It has a line for each chosen label anyway.
            shown |= ranking.selected
        chosen = ranking.chosen(classes)
        for row, (record, kept) in enumerate(zip(chunk, shown, strict=True)):
            kept &= bool(record.text.strip())
            names = [classes[label] for label in ranking.labels[row, kept]]
            scores = dict(zip(names, ranking.scores[row, kept].tolist(), strict=True))
            yield record, chosen[row] if record.text.strip() else [], scores, remarks[row]
