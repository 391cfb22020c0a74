"""A user's file as a whole table: each row as it came, with the record that is read from it."""

import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from keras_capsmlc.data.columns import own_columns as ours
from keras_capsmlc.data.corpus import Corpus
from keras_capsmlc.data.opening import PathLike, Source
from keras_capsmlc.data.reader import read_file
from keras_capsmlc.data.record import Record, Row
from keras_capsmlc.data.request import DEFAULT_OPTIONS, OnRead, ReadOptions, Request
from keras_capsmlc.data.writing.values import LabelList, kind_of


class SheetRow(NamedTuple):
    """A row's record, and its cells by column, which `write_sheet` writes back as they came."""

    record: Record
    cells: Mapping[str, Any]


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
        self.path, self.source = path, Source(path)
        self.name, self.of_documents = self.source.name, self.source.is_folder
        self._request = Request.of(options, labelled, columns, on_read)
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
        return read_file(self.source, self._request)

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
        self._same_text = len({each.text for each in roles}) == 1
        self._same_id = len({each.id for each in roles}) == 1
        is_alike = self._same_text and self._same_id and len({each.labels for each in roles}) == 1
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
