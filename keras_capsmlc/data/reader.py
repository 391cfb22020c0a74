"""The one reader behind every command, which tells a format from its suffix and first lines."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from keras_capsmlc.data import limits
from keras_capsmlc.data.columns.label_parser import LabelParser
from keras_capsmlc.data.documents import document_row, is_document, read_document, read_folder
from keras_capsmlc.data.formats import fasttext_lines, line_formats
from keras_capsmlc.data.formats.annif import is_annif_tsv, read_annif_tsv
from keras_capsmlc.data.formats.delimited import has_header, read_delimited
from keras_capsmlc.data.formats.fasttext_lines import read_fasttext
from keras_capsmlc.data.formats.grid import HEADER_SEARCH_ROWS
from keras_capsmlc.data.formats.json_files import JSON_START, JSON_SUFFIXES, read_json
from keras_capsmlc.data.formats.line_formats import BOOK_START, is_libmultilabel
from keras_capsmlc.data.formats.parquet import read_parquet
from keras_capsmlc.data.formats.workbook import read_workbook
from keras_capsmlc.data.notices import warn
from keras_capsmlc.data.opening import SURROGATE, Content, Lines, PathLike, Source
from keras_capsmlc.data.record import Record, Row
from keras_capsmlc.data.request import (
    DEFAULT_OPTIONS,
    Columns,
    OnRead,
    Reading,
    ReadOptions,
    Request,
    without_repeats,
)
from keras_capsmlc.errors import InputError
from keras_capsmlc.support.printable import printable

_BINARY_READERS = {"xlsx": read_workbook, "parquet": read_parquet}
_TEXT_READERS = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "json": read_json,
    "jsonl": read_json,
    "fasttext": read_fasttext,
    "annif": read_annif_tsv,
    "libmultilabel": line_formats.read_libmultilabel,
    "blurbs": line_formats.read_blurbs,
    "lines": line_formats.read_plain,
}
# A table says how it is read by itself, once it has found its columns.
_LAYOUTS = {
    "fasttext": "fastText's lines, of __label__ words and a text",
    "annif": "Annif's lines, of a text, a tab and URIs",
    "libmultilabel": "LibMultiLabel's lines, of labels, a tab and a text",
    "blurbs": "<book> records",
    "lines": "one whole text on each line",
}


def read_records(
    path: PathLike,
    options: ReadOptions = DEFAULT_OPTIONS,
    labelled: bool = True,
    columns: Mapping[str, Any] | None = None,
    on_read: OnRead | None = None,
) -> Iterator[Record]:
    """Yields the records of one file, in order, as they are read.

    Args:
        path: The file, or `"-"` for standard input. If not `labelled`, it may also be a document
            or a folder of them.
        options: What to do where the file is ambiguous.
        labelled: Whether to read labels. If not, the file needs none, plain lines are
            accepted, and every record's `labels` is empty.
        columns: The `columns` of a `Corpus`. They are used where the file has them, unless
            `options` names others.
        on_read: Is given a `Reading` before the first record, and another if a later JSON
            record brings a further key for the text, the labels or the id.

    Raises:
        InputError: The file is missing, empty, broken or ambiguous. This is raised on
            iteration, at the record concerned.

    Example:

    >>> from keras_capsmlc.data import SAMPLE_PATH
    >>> "role" in next(read_records(SAMPLE_PATH / "train.jsonl.gz")).labels
    True
    """
    source = Source(path, rereadable=labelled)
    request = Request(options, labelled, Columns.from_dict(columns), without_repeats(on_read))
    parser = LabelParser(options, lambda: read_rows(source, request)) if labelled else None
    return to_records(read_rows(source, request), parser)


def read_documents(paths: Sequence[PathLike], options: ReadOptions) -> Iterator[Record]:
    """Yields a record for each document, with its path as its id.

    Raises:
        InputError: One is missing. One that cannot be read only gets a warning, and no text.
    """
    if missing := [os.fspath(path) for path in paths if not Path(path).is_file()]:
        raise InputError(f"{printable(missing[0])}: no such file. Give a folder as --input.")
    request = Request(options, labelled=False)
    return to_records((document_row(path, request, id=Source(path).name) for path in paths), None)


def read_rows(source: Source, request: Request, may_be_empty: bool = False) -> Iterator[Row]:
    """Yields the rows of a file in any format, with their label cells not yet parsed."""
    if source.is_folder and not request.labelled:
        yield from read_folder(source.path, request)
    elif is_document(source.path.name, plain=False) and not request.options.input_format:
        if request.labelled:
            raise InputError(
                f"{source.name}: a document has no labels. List it in a table, beside its labels."
            )
        text = read_document(source.path, request.options.encoding)
        yield Row(source.name, text, id=source.name)
    else:
        with source.open() as content:
            rows = _dispatch(content, replace(request, folder=source.folder))
            first = list(islice(rows, 1))
            if not first and not may_be_empty:
                raise InputError(
                    f"{source.name}: no records. It is empty, or holds only a header. If that is "
                    "a record, name the columns, as in --columns=labels,text."
                )
            yield from chain(first, rows)


def to_records(rows: Iterable[Row], parser: LabelParser | None) -> Iterator[Record]:
    """Yields the records of the rows that are not left out."""
    return (record for record, row in with_records(rows, parser) if not row.left_out)


def with_records(rows: Iterable[Row], parser: LabelParser | None) -> Iterator[tuple[Record, Row]]:
    """Checks each row's text and, given a parser, parses its labels."""
    left_out: Counter[str] = Counter()
    firsts: dict[str, str] = {}
    has_warned, blanks, first_blank, count, run = False, 0, "", 0, 0
    for row in rows:
        where, text, cell, identifier, _, cause = row
        if len(text) > limits.MAX_RECORD_CHARACTERS:
            raise limits.record_too_long(where)
        # JSON can spell half of an emoji, which no later step could encode.
        if not text.isascii() and SURROGATE.search(text):
            text = SURROGATE.sub("\ufffd", text)
            if not has_warned:
                warn(f"{where}: half a Unicode character is read as U+FFFD, here and below.")
                has_warned = True
        labels = parser.parse(cell, where) if parser else ()
        count += 1
        run = 0 if text or labels or cause else run + 1
        if run > limits.MAX_EMPTY_RECORDS:
            advice = "Is this the right file?"
            raise limits.exceeded(where, "empty records in a row", limits.MAX_EMPTY_RECORDS, advice)
        if cause:
            left_out[cause] += 1
            firsts.setdefault(cause, where)
        elif not text.strip():
            blanks, first_blank = blanks + 1, first_blank or where
        yield Record(text, labels, identifier), row
    for cause, many in left_out.items():
        warn(f"{firsts[cause]}: {many:,} of {count:,} rows are left out, since {cause}.")
    if parser:
        if blanks:
            warn(
                f"{first_blank}: the text is empty, as it is in {blanks:,} of {count:,} records. "
                "Remove any that is a total or a note, or check --text_columns."
            )
        parser.finish()


def _dispatch(content: Content, request: Request) -> Iterator[Row]:
    if not content.is_text:
        return _BINARY_READERS[content.suffix](content, request)
    name = request.options.input_format
    if (claimed := name or content.suffix) in _BINARY_READERS:
        raise InputError(
            f"{content.name}: not an uncompressed {claimed} file. Save it again, or name its "
            "true format with --input_format."
        )
    if claimed in ("yaml", "yml"):
        raise InputError(f"{content.name}: YAML is not read. Save it as JSON or CSV.")
    lines = content.lines(request.options.encoding)
    if name is None:
        name, lines = detect_format(lines, content.suffix, request)
    if name in _LAYOUTS:
        request.on_read(Reading(content.name, layout=_LAYOUTS[name]))
    return _TEXT_READERS[name](lines, content.name, request)


def detect_format(lines: Lines, suffix: str, request: Request) -> tuple[str, Lines]:
    """Returns the format's name, and the lines again from the first."""
    if suffix in JSON_SUFFIXES:
        return "json", lines
    head = list(islice(lines, 1))
    if suffix == "csv" and not (head and fasttext_lines.LABEL.search(head[0][1])):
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
    if options.separator or options.text_columns or options.columns:
        return "csv"
    marked = [bool(fasttext_lines.LABEL.search(line)) for line in filled]
    if not marked[0] and has_header(head, request):
        return "csv"
    if any(marked) and (labelled or sum(marked) * 2 >= len(filled)):
        return "fasttext"
    if not options.label_column and is_annif_tsv(filled, or_bare=labelled or suffix == "tsv"):
        return "annif"
    if not options.label_column and is_libmultilabel(filled, suffix, labelled):
        return "libmultilabel"
    return "csv" if labelled or suffix in ("csv", "tsv") else "lines"
