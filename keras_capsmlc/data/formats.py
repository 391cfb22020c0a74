"""Tells a text file's format from its suffix and its first lines."""

from collections.abc import Sequence
from itertools import chain, islice

from keras_capsmlc.data import fasttext
from keras_capsmlc.data.annif import is_annif_tsv
from keras_capsmlc.data.delimited import has_header
from keras_capsmlc.data.json_files import JSON_START, JSON_SUFFIXES
from keras_capsmlc.data.line_formats import BOOK_START, is_libmultilabel
from keras_capsmlc.data.request import Request
from keras_capsmlc.data.source import Lines
from keras_capsmlc.data.tables import HEADER_SEARCH_ROWS


def detect_format(lines: Lines, suffix: str, request: Request) -> tuple[str, Lines]:
    """Returns the format's name, and the lines again from the first."""
    if suffix in JSON_SUFFIXES:
        return "json", lines
    head = list(islice(lines, 1))
    if suffix == "csv" and not (head and fasttext.LABEL.search(head[0][1])):
        return "csv", chain(head, lines)
    # JSON Lines is known from one line, so a slow pipe is not kept waiting for more.
    if not head or not JSON_START.match(head[0][1]):
        head += islice(lines, HEADER_SEARCH_ROWS - 1)
    return _from_head(head, suffix, request), chain(head, lines)


def _from_head(head: Sequence[tuple[int, str]], suffix: str, request: Request) -> str:
    options, labelled = request.options, request.labelled
    filled = [line for _, line in head if line.strip()]
    if not filled:
        return "csv" if labelled else "lines"
    if JSON_START.match(filled[0]):
        return "json"
    if BOOK_START.match(filled[0].lstrip()):
        return "blurbs"
    if options.separator or options.text_columns:
        return "csv"
    marked = [bool(fasttext.LABEL.search(line)) for line in filled]
    if not marked[0] and has_header(head, request):
        return "csv"
    if any(marked) and (labelled or sum(marked) * 2 >= len(filled)):
        return "fasttext"
    if not options.label_column and is_annif_tsv(filled, or_bare=labelled or suffix == "tsv"):
        return "annif"
    if not options.label_column and is_libmultilabel(filled, suffix, labelled):
        return "libmultilabel"
    return "csv" if labelled or suffix in ("csv", "tsv") else "lines"
