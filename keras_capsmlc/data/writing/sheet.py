"""A user's file as a whole table: its rows as they came, and as they are written back."""

import math
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import starmap
from pathlib import Path
from typing import Any, NamedTuple

from keras_capsmlc.data.columns import own_columns as ours
from keras_capsmlc.data.columns.cells import labels_cell
from keras_capsmlc.data.corpus import Corpus
from keras_capsmlc.data.input_file import SURROGATE, InputFile, PathLike
from keras_capsmlc.data.read_options import DEFAULT_OPTIONS, OnRead, ReadContext, ReadOptions
from keras_capsmlc.data.reader import read_file
from keras_capsmlc.data.record import Record, Row, Shown
from keras_capsmlc.data.writing.predictions import json_line
from keras_capsmlc.errors import InputError


class LabelList(list):
    """Labels for a new cell. A table gets `a|b`, and JSON Lines and Parquet get a list.

    Args:
        iterable: The labels' names.

    Example:

    >>> LabelList(["Fiction", "SF"])
    ['Fiction', 'SF']
    """


class SheetRow(NamedTuple):
    """One row of a `Sheet`.

    Args:
        record: What is read from it.
        cells: Its cells by column, which `write_sheet` writes back as they came.

    Example:

    >>> SheetRow(Record("Dune"), {"title": "Dune", "year": 1965}).cells["year"]
    1965
    """

    record: Record
    cells: Mapping[str, Any]


NewCells = Iterable[tuple[SheetRow, Mapping[str, Any]]]


class Sheet:
    """Any file that `read_records` reads, with all of its columns. Iterating streams its rows.

    Making one reads the file through once. That finds every column, since a JSON key may first
    appear in the last record, and raises for a broken row before any slow work starts. A file
    that is no table has the columns `text` and, if it gives them, `id` and `labels`.

    Args:
        path: The file, or `"-"` for standard input.
        options: What to do where the file is ambiguous.
        labelled: Whether to read the labels too.
        columns: A model's `columns`, which are used where the file has them.
        on_read: Is told how the file is read.

    Attributes:
        header: The column names in order, with any repeats.
        kinds: The types of each column's values.
        separator: The character between the columns, if the file has one.
        schema: The Arrow schema, if it is a Parquet file.
        of_documents: Whether it is a folder of documents, whose relative paths are its ids.
        page: If it is one table in a workbook, the sheet's title and the header's row number.

    Example:

    >>> from keras_capsmlc.data import SAMPLE_PATH
    >>> sheet = Sheet(SAMPLE_PATH / "test.jsonl.gz")
    >>> sheet.header
    ['id', 'text', 'labels']
    >>> next(iter(sheet)).record.labels
    ()
    """

    def __init__(
        self,
        path: PathLike,
        options: ReadOptions = DEFAULT_OPTIONS,
        labelled: bool = False,
        columns: Mapping[str, Any] | None = None,
        on_read: OnRead | None = None,
    ) -> None:
        self.path, self.source = path, InputFile(path)
        self.name, self.of_documents = self.source.name, self.source.is_folder
        self._context = ReadContext.of(options, labelled, columns, on_read)
        self.header: list[str] = []
        self.kinds: dict[str, set[type]] = {}
        self._length = 0
        for record, row in self._read():
            self._length, cells, table = self._length + 1, self._cells(record, row), row.table
            if not cells.keys() <= self.kinds.keys():
                given = table.header if cells is row.cells else ()
                names = [*given, *(name for name in cells if name not in given)]
                self.header += [name for name in names if name not in self.kinds]
                self.kinds |= {name: set() for name in names if name not in self.kinds}
            for name, value in cells.items():
                self.kinds[name].add(kind_of(value))
        self.separator = table.separator or options.separator
        self.schema = table.schema if cells is row.cells else None
        self.page = table.page if cells is row.cells else None

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[SheetRow]:
        rows = (SheetRow(record, self._cells(record, row)) for record, row in self._read())
        while True:
            with warnings.catch_warnings(action="ignore"):  # The first reading gave them all.
                row = next(rows, None)
            if row is None:
                return
            yield row

    def _read(self) -> Iterator[tuple[Record, Row]]:
        return read_file(self.source, self._context)

    def _cells(self, record: Record, row: Row) -> Mapping[str, Any]:
        cells = {"id": row.id, "text": row.text, "labels": row.labels}
        return row.cells or {name: value for name, value in cells.items() if value is not None}


class CorpusSheet(Sheet):
    """The training rows of a corpus as one table, however many files they lie in.

    One file's cells come as they are. Several files may each name and spell their labels in
    their own way, so those are gathered in one column, `labels`, and what is written trains as
    the files did. So are the texts and the ids, if their columns differ.

    Attributes:
        places: Where each row is, as in `books.csv, line 7`.
        left_out: Why each row is not learned from. It is empty for one that is.
    """

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        rows = ((row.where, row.left_out, row.columns) for _, row in self._read())
        self.places, self.left_out, roles = zip(*rows, strict=True)
        self._same_text = len({tuple(each.text) for each in roles}) == 1
        self._same_id = len({each.id for each in roles}) == 1
        is_alike = (
            self._same_text and self._same_id and len({tuple(each.labels) for each in roles}) == 1
        )
        self._is_mixed = not is_alike or len(corpus.paths) > 1
        self._has_guesses = any(self.left_out)
        self._tree = corpus.hierarchy() if corpus._label_paths else None
        super().__init__(corpus.paths[0], corpus.options)
        self.name, self.of_documents = corpus.name, False
        self.page = None if Path(self.path).is_dir() else self.page

    def _read(self) -> Iterator[tuple[Record, Row]]:
        return self._corpus._rows("train")

    def _cells(self, record: Record, row: Row) -> Mapping[str, Any]:
        cells, roles = row.cells or {}, row.columns
        if cells and not self._is_mixed:
            return cells
        gone = {*roles.labels, *ours.earlier_output(list(cells))}
        own: dict[str, Any] = {}
        if not (self._same_id and roles.id) and record.id is not None:
            own["id"] = record.id
            gone.add(roles.id or "")
        if not (self._same_text and roles.text):
            own["text"] = record.text
            gone.update(roles.text)
        labels: dict[str, Any] = {"labels": LabelList(map(self._spelled, record.labels))}
        if self._has_guesses:  # A row that was left out stays so, until someone reviews it.
            is_guess = bool(row.left_out)
            guess = LabelList(ours.piped(cells.get(ours.PREDICTED)) if is_guess else ())
            mark = "" if is_guess else "yes"
            labels |= {ours.PREDICTED: guess, ours.REVIEWED: mark, ours.GUESSED: guess}
        taken = {*own, *labels}
        others = {f"other_{n}" if n in taken else n: cells[n] for n in cells if n not in gone}
        return own | others | labels

    def _spelled(self, label: str) -> str:
        path = [label]
        while self._tree and (parents := self._tree.parents(path[0])):
            path.insert(0, parents[0])
        return " > ".join(path)


class Output:
    """The table that `write_sheet` gives to a format's writer, from the same arguments.

    Attributes:
        header: The column names in order, with any repeats.
        kinds: The types of each column's values.
        added: The names of the columns that are not the user's.
        rows: Each row's number in its workbook, and its values by column. It can be read once.
    """

    def __init__(self, path: Path, sheet: Sheet, rows: NewCells, added: Mapping[str, type]) -> None:
        review = ours.Review(sheet.header).columns
        gone = ours.earlier_output(sheet.header) - {review[x] for x in review if x not in added}
        is_carried = ours.GUESSED in review and ours.GUESSED in added
        if ours.PREDICTED in gone and not is_carried:
            raise InputError(
                f"{sheet.name}: with no column {ours.GUESSED!r}, corrections in {ours.PREDICTED!r} "
                "would be lost. Rename that column 'labels' to keep it, or delete it."
            )
        kept = [name for name in sheet.header if name not in gone]
        new = {name: _unused(name, kept) for name in added}
        self.name, self.sheet, self.added = str(path), sheet, [*new.values()]
        self.header = kept + self.added
        self.kinds = {x: sheet.kinds[x] for x in kept} | {new[x]: {added[x]} for x in added}
        for name in {ours.PREDICTED, ours.GUESSED} & {*added} if is_carried else ():
            self.kinds[new[name]] |= sheet.kinds[review[name]]
        home, folder = path.resolve().parent, Path(sheet.path).resolve()

        def joined(row: SheetRow, cells: Mapping[str, Any]) -> tuple[int, dict[str, Any]]:
            values = {name: value for name, value in row.cells.items() if name not in gone}
            # A table may name the documents under its own folder, which may be of any length.
            if sheet.of_documents and folder.is_relative_to(home):
                values["text"] = (folder.relative_to(home) / str(row.record.id)).as_posix()
            values |= {new[name]: _typed(cells.get(name), added[name]) for name in added}
            return getattr(row.cells, "number", 0), values

        self.rows = starmap(joined, rows)

    @property
    def titles(self) -> list[str]:
        """The header's cells. A column that had no name has none again."""
        return ["" if name.startswith("(column ") else as_text(name) for name in self.header]

    def spread(self) -> Iterator[list[Any]]:
        """Yields each row's values in the order of `header`."""
        repeated = [name for name, count in Counter(self.header).items() if count > 1]
        for _, row in self.rows:
            each = {name: iter(row[name]) for name in repeated}
            yield [next(each[name]) if name in each else row.get(name) for name in self.header]


def _unused(name: str, taken: Iterable[str]) -> str:
    """Takes the longest spelling, by which `earlier_output` will know the column."""
    clashes = [other for other in taken if re.fullmatch(f"(predicted_)*{re.escape(name)}", other)]
    return f"predicted_{max(clashes, key=len)}" if clashes else name


def _typed(value: Any, kind: type) -> Any:
    """Labels that a person has typed stay as typed."""
    if value is None or (kind is LabelList and isinstance(value, str)):
        return value
    return kind(value)


def plain(value: Any) -> Any:
    """Returns a cell's own value. Where no number format can go with it, `007` is text."""
    if isinstance(value, list) and not isinstance(value, LabelList):
        return list(map(plain, value))
    if not isinstance(value, Shown):
        return value
    is_padded = value.number_format and re.fullmatch(r"0\d[\d.]*", value)
    return str(value) if is_padded else value.value


def kind_of(value: Any) -> type:
    """Returns the type that a typed column needs for a value. `LabelList` is for strings."""
    value = plain(value)
    if isinstance(value, list) and all(type(item) is str for item in value):
        return LabelList
    return object if type(value) is int and abs(value) >= 2**63 else type(value)


def as_text(value: Any) -> str:
    """Returns a value as one cell of text."""
    if isinstance(value, str):
        return str(value) if value.isascii() else SURROGATE.sub("\ufffd", value)
    if isinstance(value, LabelList):
        return labels_cell(value)
    if isinstance(value, list | dict):
        return as_json(value)
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    return value.hex() if isinstance(value, bytes) else str(value).removesuffix(" 00:00:00")


def as_json(value: Any) -> str:
    """Returns a value as JSON on one line. A number keeps its spelling."""
    if isinstance(value, dict):
        pairs = (f"{json_line(str(key))}: {as_json(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(as_json, value)) + "]"
    if isinstance(own := plain(value), float) and math.isfinite(own):
        return json_line(own) if getattr(value, "number_format", None) else str(value)
    return json_line(own if isinstance(own, str | int | None) else as_text(value) or None)
