"""The one reader behind every command, which tells a format from its suffix and first lines."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from more_itertools import spy

from keras_capsmlc.data import documents, limits
from keras_capsmlc.data.columns.label_parser import LabelParser
from keras_capsmlc.data.formats import line_formats
from keras_capsmlc.data.formats.delimited import delimited_table, has_header
from keras_capsmlc.data.formats.fields import read_table
from keras_capsmlc.data.formats.grid import HEADER_SEARCH_ROWS, grid_table, text_score
from keras_capsmlc.data.formats.json_files import JSON_START, JSON_SUFFIXES, json_table
from keras_capsmlc.data.formats.parquet import parquet_table
from keras_capsmlc.data.formats.workbook import sheet_grid
from keras_capsmlc.data.input_file import SURROGATE, Content, InputFile, PathLike
from keras_capsmlc.data.notices import warn
from keras_capsmlc.data.read_options import DEFAULT_OPTIONS, OnRead, ReadContext, ReadOptions
from keras_capsmlc.data.record import Record, Row
from keras_capsmlc.errors import InputError

# The suffixes and the starts of formats that are refused, or their lines would pass for texts.
_FOREIGN = {
    "MEDLINE": ("nbib medline", r"PMID- \d"),
    "RIS": ("ris", r"(.*\n){0,9}TY  - \w"),
    "BibTeX": ("bib", r"(%.*\n|\n)*@[A-Za-z]+ ?\{[^\s,{}]+,"),
    "EndNote": ("enw", r"%0 \w"),
    "Web of Science's plain text": ("ciw", r"FN .*\nVR \d"),
    "MARC": ("mrc mrk marc", r"=LDR  |\d{5}[a-z ]{5}22\d{5}.{3}45"),
    "ARFF": ("arff", r"(?i)(%.*\n|\n)*@relation\s"),
    "LIBSVM": ("svm libsvm", r"(\d+ \d+ \d+\n)?[-+\d,]*( \d+:[-\d.e]+){3}"),
    "CoNLL": ("conll conllu", r"-DOCSTART-|# (sent_id|newdoc id) ="),
    "RDF": ("ttl nt n3", r"@prefix \S*:"),
    "HTML": ("", r"(?i)<!doctype html|<html\b"),
    "XML": ("xml rdf", r"<\?xml|<!DOCTYPE|<[\w:-]+\s[^<>]*xmlns|(<[\w:-]+(\s[^<>]*)?>\s*\n\s*){2}"),
    "PDF": ("", r"%PDF-\d"),
    "SQL": ("sql sqlite", "SQLite format 3"),
}


def read_records(
    path: PathLike,
    options: ReadOptions = DEFAULT_OPTIONS,
    labelled: bool = True,
    columns: Mapping[str, Any] | None = None,
    on_read: OnRead | None = None,
) -> Iterator[Record]:
    """Reads one file.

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

    Returns:
        The records in order, as they are read.

    Raises:
        InputError: The file is missing, empty, broken or ambiguous. This is raised on
            iteration, at the record concerned.

    Example:

    >>> from keras_capsmlc.data import SAMPLE_PATH
    >>> "role" in next(read_records(SAMPLE_PATH / "train.jsonl.gz")).labels
    True
    """
    context = ReadContext.of(options, labelled, columns, on_read)
    rows = read_file(InputFile(path, rereadable=labelled), context)
    return (record for record, row in rows if not row.left_out)


def read_file(source: InputFile, context: ReadContext) -> Iterator[tuple[Record, Row]]:
    """Yields each of a file's records with its row, which may be one that is left out."""
    parser = LabelParser(context.options, lambda: read_rows(source, context))
    return with_records(read_rows(source, context), parser if context.labelled else None)


def read_rows(source: InputFile, context: ReadContext, may_be_empty: bool = False) -> Iterator[Row]:
    """Yields the rows of a file in any format, with their label cells not yet parsed."""
    if source.is_folder and not context.labelled:
        yield from documents.read_folder(source.path, context)
    elif documents.is_document(source.path.name, plain=False) and not context.options.input_format:
        if context.labelled:
            raise InputError(f"{source.name}: a document has no labels. Label it in a table.")
        text = documents.read_document(source.path, context.options.encoding)
        yield Row(source.name, text, id=source.name)
    else:
        with source.open() as content:
            first, rows = spy(_read_content(content, replace(context, folder=source.folder)))
            if not first and not may_be_empty:
                raise InputError(
                    f"{source.name}: no records. It is empty, or holds only a header. If that is "
                    "a record, name the columns, as in --columns=labels,text."
                )
            yield from rows


def with_records(rows: Iterable[Row], parser: LabelParser | None) -> Iterator[tuple[Record, Row]]:
    """Checks each row's text and, given a parser, parses its labels."""
    # What there is to say of some rows, with the first of them and their number.
    firsts: dict[str, str] = {}
    counts: Counter[str] = Counter()
    count = run = 0
    for row in rows:
        where, text, count = row.where, row.text, count + 1
        limits.RECORD.check(len(text), where)
        labels = parser.parse(row.labels, where) if parser else ()
        run = 0 if text or labels or row.left_out else run + 1
        limits.EMPTY_RECORDS.check(run, where)
        remark = f"are left out, since {row.left_out}" if row.left_out else ""
        # JSON can spell half of an emoji, which no later step could encode.
        if not text.isascii() and SURROGATE.search(text):
            text = SURROGATE.sub("\ufffd", text)
            remark = remark or "hold half a Unicode character, which is read as U+FFFD"
        elif parser and not (remark or text):
            remark = "have an empty text. Remove a total or a note, or check --text_columns"
        if remark:
            counts[remark] += 1
            firsts.setdefault(remark, where)
        yield Record(text, labels, row.id, where), row
    for remark, where in firsts.items():
        warn(f"{where}: {counts[remark]:,} of {count:,} rows {remark}.")
    if parser:
        parser.finish()


def _read_content(content: Content, context: ReadContext) -> Iterator[Row]:
    name, options = content.name, context.options
    if content.kind == "parquet":
        return read_table(parquet_table(content), context)
    if content.kind == "xlsx":
        title, grid = sheet_grid(content, options.sheet, text_score(context))
        return read_table(grid_table(grid, f"{name}, sheet {title!r}", context, title), context)
    if (claimed := options.input_format or content.suffix) in ("xlsx", "parquet"):
        raise InputError(
            f"{name}: not an uncompressed {claimed} file. Save it again, or name its true format "
            "with --input_format."
        )
    start = content.start().decode(options.encoding or "utf-8", "replace")
    start = start.lstrip("\ufeff").lstrip().replace("\r\n", "\n")
    if not options.input_format and not line_formats.BOOK_START.match(start):
        for kind, (suffixes, pattern) in _FOREIGN.items():
            if content.suffix in suffixes.split() or re.match(pattern, start):
                raise InputError(
                    f"{name}: {kind} is not read as records. Export them as CSV or JSON Lines or, "
                    "if it is in another format, name that with --input_format."
                )
    head, lines = spy(content.lines(options.encoding), HEADER_SEARCH_ROWS)
    kind = options.input_format or _detect(head, claimed, context)
    if kind in line_formats.FORMATS:
        return line_formats.read_lines(kind, lines, name, context)
    table_of = json_table if kind.startswith("json") else delimited_table
    return read_table(table_of(lines, name, context), context)


def _detect(head: Sequence[tuple[int, str]], suffix: str, context: ReadContext) -> str:
    options, labelled = context.options, context.labelled
    filled = [line for _, line in head if line.strip()]
    marked = [bool(line_formats.FASTTEXT_LABEL.search(line)) for line in filled]
    if suffix == "csv" and not any(marked[:1]):
        return "csv"
    if suffix in JSON_SUFFIXES or (filled and JSON_START.match(filled[0])):
        return "json"
    if not filled:
        return "csv" if labelled else "lines"
    if line_formats.BOOK_START.match(filled[0].lstrip()):
        return "blurbs"
    if options.separator or options.text_columns or options.columns:
        return "csv"
    if not marked[0] and has_header(head, context):
        return "csv"
    if any(marked) and (labelled or sum(marked) * 2 >= len(filled)):
        return "fasttext"
    if not options.label_column and line_formats.is_annif_tsv(filled, labelled or suffix == "tsv"):
        return "annif"
    if not options.label_column and line_formats.is_libmultilabel(filled, suffix, labelled):
        return "libmultilabel"
    return "csv" if labelled or suffix in ("csv", "tsv") else "lines"
