"""One text with its labels: as its file holds it, as a reader yields it, and once parsed."""

import datetime
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from more_itertools import constrained_batches

from keras_capsmlc.data.read_options import Columns
from keras_capsmlc.errors import InputError

RecordId = str | int | float | None
Fields = Mapping[str, Any]
# Where each record is, and its cells by column.
Items = Iterator[tuple[str, Fields]]
Item = TypeVar("Item")

_RECORDS = 2_000
_CHARACTERS = 2_000_000


class Table(NamedTuple):
    """A file of records with named columns or keys, whose cells are as the file holds them.

    Args:
        name: The file's name, with the sheet's if it is a workbook.
        records: The records.
        header: The column names with their repeats. JSON has none.
        where: Where the header is.
        separator: What stands between the cells of a text file.
        schema: The Arrow schema of a Parquet file.
        page: A workbook's sheet, and the number of the header's row in it.
    """

    name: str
    records: Items
    header: Sequence[str] = ()
    where: str = ""
    separator: str | None = None
    schema: Any = None
    page: tuple[str, int] | None = None


class Row(NamedTuple):
    """What each format's reader yields.

    `labels` is the cell as found: a string, a list, ... `left_out` says why the row is no example
    to learn from or to score on, and is empty if it is one. A `table`'s row brings all its
    `cells`, the roles of their `columns`, and the `split` that they state, if any.
    """

    where: str
    text: str
    labels: object = None
    id: RecordId = None
    left_out: str = ""
    cells: Fields | None = None
    table: Table = Table("", iter(()))
    columns: Columns = Columns()
    split: str = ""


@dataclass(frozen=True, slots=True)
class Record:
    """A text and what its file says about it.

    Args:
        text: The text, without the white space around it.
        labels: Its distinct label names, in the file's order.
        id: Its identifier, or `None` if the file gives none. A JSON number stays a number.
        where: Its place, as in `books.csv, line 7`, if it was read. Equality ignores it.

    Example:

    >>> Record("Dune", ("Fiction", "SF"), id=7).labels
    ('Fiction', 'SF')
    """

    text: str
    labels: tuple[str, ...] = ()
    id: RecordId = None
    where: str = field(default="", compare=False)


class Shown(str):
    """A cell as a person sees it, which keeps its `value` to be written back.

    A workbook's `007` may be 7 with the `number_format` 000. A class's name in Parquet is a
    number, and JSON's `1.10` is a float.
    """

    value: Any
    number_format: str | None

    def __new__(cls, text: str, value: Any = None, number_format: str | None = None) -> "Shown":
        self = super().__new__(cls, text)
        self.value, self.number_format = value, number_format
        return self


UNCOMPUTED = Shown("=")
"""A formula that was saved with no value."""


def check_cell(cell: object, where: str, is_label: bool = True) -> None:
    """Refuses a workbook's cell that is probably not what was typed."""
    if cell is UNCOMPUTED:
        advice = "Open the workbook in a spreadsheet, and save it"
        raise InputError(f"{where} holds a formula with no saved value. {advice}.")
    if is_label and isinstance(getattr(cell, "value", None), datetime.datetime):
        advice = "Retype it in a cell of text"
        raise InputError(f"{where} holds a date, as Excel makes of a code such as 5-24. {advice}.")


class Numbered(dict):
    """A row's cells, which know its `number` in their workbook."""

    number = 0


class Repeated(list):
    """The cells under a name that heads several columns, as Jira's `Labels` does."""


class Cells(list):
    """The cells of several label columns, each of which may hold any number of labels."""


class Levels(tuple):
    """The names on one path of a hierarchy, from the top down."""


class Marks(dict):
    """For each label, whether a text has it: 1 or 0, yes or no."""


def chunks(
    records: Iterable[Item], text_of: Callable[[Any], str] = lambda record: record.text
) -> Iterator[list[Item]]:
    """Groups a stream of records into lists that are quick to process and small in memory."""
    batches = constrained_batches(records, _CHARACTERS, _RECORDS, lambda x: len(text_of(x)), False)
    return map(list, batches)
