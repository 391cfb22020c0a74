"""The one reader behind every command."""

import warnings
from collections.abc import Iterable, Iterator

from keras_capsmlc.data import limits, line_formats
from keras_capsmlc.data.delimited import read_delimited
from keras_capsmlc.data.formats import detect_format
from keras_capsmlc.data.json_files import read_json
from keras_capsmlc.data.labels import LabelParser
from keras_capsmlc.data.options import DEFAULT_OPTIONS, ReadOptions
from keras_capsmlc.data.parquet import read_parquet
from keras_capsmlc.data.record import Record, Row
from keras_capsmlc.data.source import SURROGATE, Content, PathLike, Source
from keras_capsmlc.data.workbook import read_workbook
from keras_capsmlc.errors import InputError

_BINARY_READERS = {"xlsx": read_workbook, "parquet": read_parquet}
_TEXT_READERS = {
    "csv": read_delimited,
    "tsv": read_delimited,
    "json": read_json,
    "jsonl": read_json,
    "fasttext": line_formats.read_fasttext,
    "libmultilabel": line_formats.read_libmultilabel,
    "blurbs": line_formats.read_blurbs,
    "lines": line_formats.read_plain,
}


def read_records(
    path: PathLike, options: ReadOptions = DEFAULT_OPTIONS, labelled: bool = True
) -> Iterator[Record]:
    """Yields the records of one file, in order, as they are read.

    Args:
        path: The file, or `"-"` for standard input.
        options: What to do where the file is ambiguous.
        labelled: Whether to read labels. If not, the file needs none, plain lines are
            accepted, and every record's `labels` is empty.

    Raises:
        InputError: The file is missing, empty, broken or ambiguous. This is raised on
            iteration, at the record concerned.

    Example:

    >>> from keras_capsmlc.data import SAMPLE_PATH
    >>> "role" in next(read_records(SAMPLE_PATH / "train.jsonl.gz")).labels
    True
    """
    source = Source(path, rereadable=labelled)
    parser = LabelParser(options, lambda: read_rows(source, options)) if labelled else None
    return to_records(read_rows(source, options, labelled), parser)


def read_rows(source: Source, options: ReadOptions, labelled: bool = True) -> Iterator[Row]:
    """Yields the rows of a file in any format, with their label cells not yet parsed."""
    with source.open() as content:
        rows = _dispatch(content, options, labelled)
        first = next(rows, None)
        if first is None:
            raise InputError(f"{source.name}: no records. It is empty, or holds only a header.")
        yield first
        yield from rows


def to_records(rows: Iterable[Row], parser: LabelParser | None) -> Iterator[Record]:
    """Checks each row's text and, given a parser, parses its labels."""
    has_warned = False
    for where, text, cell, identifier in rows:
        if len(text) > limits.MAX_RECORD_CHARACTERS:
            raise limits.record_too_long(where)
        # JSON can spell half of an emoji, which no later step could encode.
        if not text.isascii() and SURROGATE.search(text):
            text = SURROGATE.sub("\ufffd", text)
            if not has_warned:
                message = f"{where}: half a Unicode character is read as U+FFFD, here and below."
                warnings.warn(message, stacklevel=2)
                has_warned = True
        yield Record(text, parser.parse(cell, where) if parser else (), identifier)


def _dispatch(content: Content, options: ReadOptions, labelled: bool) -> Iterator[Row]:
    if not content.is_text:
        return _BINARY_READERS[content.suffix](content, options, labelled)
    name = options.input_format
    if (claimed := name or content.suffix) in _BINARY_READERS:
        raise InputError(
            f"{content.name}: not an uncompressed {claimed} file. Save it again, or name its "
            "true format with --input_format."
        )
    lines = content.lines(options.encoding)
    if name is None:
        name, lines = detect_format(lines, content.suffix, options, labelled)
    return _TEXT_READERS[name](lines, content.name, options, labelled)
