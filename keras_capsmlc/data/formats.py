"""Tells a text file's format from its suffix and its first lines."""

import re
from collections.abc import Sequence
from itertools import chain, islice

from keras_capsmlc.data.delimited import has_header
from keras_capsmlc.data.json_files import JSON_START, JSON_SUFFIXES
from keras_capsmlc.data.line_formats import BOOK_START, FASTTEXT_LABEL
from keras_capsmlc.data.options import ReadOptions
from keras_capsmlc.data.source import Lines
from keras_capsmlc.data.tables import HEADER_SEARCH_ROWS


def detect_format(
    lines: Lines, suffix: str, options: ReadOptions, labelled: bool
) -> tuple[str, Lines]:
    """Returns the format's name, and the lines again from the first."""
    if suffix in JSON_SUFFIXES:
        return "json", lines
    if suffix == "csv":
        return "csv", lines
    head = list(islice(lines, 1))
    # JSON Lines is known from one line, so a slow pipe is not kept waiting for more.
    if not head or not JSON_START.match(head[0][1]):
        head += islice(lines, HEADER_SEARCH_ROWS - 1)
    return _from_head(head, suffix, options, labelled), chain(head, lines)


def _from_head(
    head: Sequence[tuple[int, str]], suffix: str, options: ReadOptions, labelled: bool
) -> str:
    filled = [line for _, line in head if line.strip()]
    if not filled:
        return "csv" if labelled else "lines"
    if JSON_START.match(filled[0]):
        return "json"
    if BOOK_START.match(filled[0].lstrip()):
        return "blurbs"
    if options.separator or options.text_columns or has_header(head, options, labelled):
        return "csv"
    marked = sum(bool(FASTTEXT_LABEL.search(line)) for line in filled)
    if marked and (labelled or marked * 2 >= len(filled)):
        return "fasttext"
    if not options.label_column and _is_libmultilabel(filled, suffix, labelled):
        return "libmultilabel"
    return "csv" if labelled or suffix == "tsv" else "lines"


def _is_libmultilabel(lines: Sequence[str], suffix: str, labelled: bool) -> bool:
    rows = [line.rstrip("\n").split("\t") for line in lines]
    while all(len(row) > 2 and not row[-1].strip() for row in rows):
        rows = [row[:-1] for row in rows]
    width = len(rows[0])
    fitting = [row for row in rows if len(row) == width]
    if width not in (2, 3) or len(fitting) * 2 <= len(rows):
        return False
    if not labelled and (len(fitting) < len(rows) or len(rows) + width < 4):
        return False
    # With no header, only the look of the cells tells the columns apart: labels are shorter
    # than texts and hold no other separator, and a first line of short cells may be a header.
    labels, texts = (" ".join(row[column] for row in fitting) for column in (-2, -1))
    may_be_header = len(rows[0][-1].split()) < (3 if suffix == "tsv" else 2)
    return len(texts) > len(labels) and not re.search(r"[|;]|, | > ", labels) and not may_be_header
