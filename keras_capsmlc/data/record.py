"""One text with its labels: as its file holds it, as a reader yields it, and once parsed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

RecordId = str | int | float | None
Item = TypeVar("Item")

_RECORDS = 2_000
_CHARACTERS = 2_000_000


class Formatted(NamedTuple):
    """A workbook's number or date: `007` may be the value 7 with the format `000`."""

    value: Any
    number_format: str
    shown: str


class Original(NamedTuple):
    """One row, with nothing trimmed or converted.

    Args:
        cells: The values by column. A name that heads several columns has a `Repeated` list.
        header: The table's column names with their repeats, if it has a header.
        separator: What stood between the cells of a text file.
        schema: The Arrow schema of a Parquet file.
        page: A workbook's sheet, and the number of the header's row in it.
        number: The row's own number in that sheet.
    """

    cells: Mapping[str, Any]
    header: Sequence[str] = ()
    separator: str | None = None
    schema: Any = None
    page: tuple[str, int] | None = None
    number: int = 0


class KeptCells(list):
    """A grid row's cells as trimmed text, with the `values` that they were made from."""

    def __init__(self, cells: Iterable[str], values: list, separator: str | None = None) -> None:
        super().__init__(cells)
        self.values, self.separator = values, separator


class KeptFields(dict):
    """A record's fields as the reader takes them, with the `original` row."""

    def __init__(self, fields: Mapping[str, Any], original: Original) -> None:
        super().__init__(fields)
        self.original = original


@dataclass(frozen=True, slots=True)
class Record:
    """A text and what its file says about it.

    Args:
        text: The text, without the white space around it.
        labels: Its distinct label names, in the file's order.
        id: Its identifier, or `None` if the file gives none. A JSON number stays a number.
    """

    text: str
    labels: tuple[str, ...] = ()
    id: RecordId = None


class Row(NamedTuple):
    """What each format's reader yields.

    `labels` is the cell as found: a string, a list, ... `left_out` says why the row is no example
    to learn from or to score on, and is empty if it is one.
    """

    where: str
    text: str
    labels: object = None
    id: RecordId = None
    original: Original | None = None
    left_out: str = ""


class Suspect(str):
    """A workbook's cell that is probably not what was typed. `cause` says why."""

    cause = "holds a date, which Excel makes of a code such as 5-24. Retype it in a cell of text"


class Uncomputed(Suspect):
    """A formula that was saved with no value."""

    cause = "holds a formula with no saved value. Open the workbook in a spreadsheet, and save it"


class ClassNumber(int):
    """A class's number, with its `name`. Hugging Face's -1, for no label, has none."""

    name: str | None

    def __new__(cls, number: int, name: str | None) -> "ClassNumber":
        self = super().__new__(cls, number)
        self.name = name
        return self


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
    chunk: list[Item] = []
    size = 0
    for record in records:
        chunk.append(record)
        size += len(text_of(record))
        if len(chunk) == _RECORDS or size > _CHARACTERS:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
