"""A row as it came, which the readers keep beside the text that they make of it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple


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
    """

    cells: Mapping[str, Any]
    header: Sequence[str] = ()
    separator: str | None = None
    schema: Any = None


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
