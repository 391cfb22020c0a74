"""What the writer of each format is given."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from keras_capsmlc.data.sheet_values import as_text


@dataclass(frozen=True)
class Table:
    """Rows to write, which can be read once.

    Args:
        name: What messages call the file.
        header: The column names in order, with any repeats.
        kinds: The types of each column's values.
        added: The columns that are not the user's.
        rows: The values by column. A repeated name has a list.
    """

    name: str
    header: list[str]
    kinds: dict[str, set[type]]
    added: list[str]
    rows: Iterator[dict[str, Any]]

    @property
    def titles(self) -> list[str]:
        """The header's cells. A column that had no name has none again."""
        return ["" if name.startswith("(column ") else as_text(name) for name in self.header]

    def spread(self) -> Iterator[list[Any]]:
        """Yields each row's values in the order of `header`."""
        repeated = [name for name, count in Counter(self.header).items() if count > 1]
        for row in self.rows:
            each = {name: iter(row[name]) for name in repeated}
            yield [next(each[name]) if name in each else row.get(name) for name in self.header]
