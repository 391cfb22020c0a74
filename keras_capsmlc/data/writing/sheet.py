"""A user's file as a whole table: each row as it came, with the record that is read from it."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from keras_capsmlc.data.columns.label_parser import LabelParser
from keras_capsmlc.data.opening import PathLike, Source
from keras_capsmlc.data.reader import read_rows, with_records
from keras_capsmlc.data.record import Original, Record, Row
from keras_capsmlc.data.request import (
    DEFAULT_OPTIONS,
    Columns,
    OnRead,
    ReadOptions,
    Request,
    without_repeats,
)
from keras_capsmlc.data.writing.values import kind_of


class SheetRow(NamedTuple):
    """A row's record, and its cells by column, which `write_sheet` writes back as they came."""

    record: Record
    cells: Mapping[str, Any]


class NumberedCells(dict):
    """A row's cells, which know the `number` of the row in their workbook."""

    def __init__(self, original: Original) -> None:
        super().__init__(original.cells)
        self.number = original.number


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
        remembered, tell = Columns.from_dict(columns), without_repeats(on_read)
        self._request = Request(options, labelled, remembered, tell, whole=True)
        self.header: list[str] = []
        self.kinds: dict[str, set[type]] = {}
        self._length = 0
        headers = set()
        for _, original in self._read():
            self._length += 1
            headers.add(tuple(original.header))
            if not original.cells.keys() <= self.kinds.keys():
                names = [*original.header, *(n for n in original.cells if n not in original.header)]
                self.header += [name for name in names if name not in self.kinds]
                self.kinds |= {name: set() for name in names if name not in self.kinds}
            for name, value in original.cells.items():
                self.kinds[name].add(kind_of(value))
        self.separator = original.separator or options.separator
        self.schema = original.schema
        self.page = original.page if len(headers) == 1 and not options.columns else None

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[SheetRow]:
        rows = self._read()
        while True:
            with warnings.catch_warnings(action="ignore"):  # The first reading gave them all.
                row = next(rows, None)
            if row is None:
                return
            yield SheetRow(row[0], NumberedCells(row[1]))

    def _read(self) -> Iterator[tuple[Record, Original]]:
        source, request = self.source, self._request
        parser = LabelParser(request.options, lambda: read_rows(source, request))
        rows = read_rows(source, request)
        for record, row in with_records(rows, parser if request.labelled else None):
            yield record, row.original or _as_table(row)


def _as_table(row: Row) -> Original:
    cells = {"id": row.id, "text": row.text, "labels": row.labels}
    return Original({name: value for name, value in cells.items() if value is not None})
