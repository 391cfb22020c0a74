"""The table that each format's writer is given, and its values as text or JSON."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from keras_capsmlc.data.columns import label_separator
from keras_capsmlc.data.columns.written_lists import written_list
from keras_capsmlc.data.opening import SURROGATE
from keras_capsmlc.data.record import Shown
from keras_capsmlc.data.writing.predictions import json_line
from keras_capsmlc.errors import InputError


class LabelList(list):
    """Labels for a new cell. A table gets `a|b`, and JSON Lines and Parquet get a list."""


@dataclass(frozen=True)
class Output:
    """Rows to write, which can be read once.

    Args:
        name: What messages call the file.
        header: The column names in order, with any repeats.
        kinds: The types of each column's values.
        added: The columns that are not the user's.
        rows: Each row's number in its workbook, and its values by column. A repeated name has
            a list.
    """

    name: str
    header: list[str]
    kinds: dict[str, set[type]]
    added: list[str]
    rows: Iterator[tuple[int, dict[str, Any]]]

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


def labels_cell(labels: list[str]) -> str:
    """Writes labels so that the reader gives back the same ones.

    >>> labels_cell(["a", "b"]), labels_cell(["Mind, Body"]), labels_cell(["a|b"])
    ('a|b', 'Mind, Body|', '["a|b"]')
    """
    cell = "|".join(labels)
    if len(labels) == 1 and (label_separator.ANY.search(cell) or cell in label_separator.MISSING):
        cell += "|"  # It shows which separator the column uses, even if no row has two labels.
    with suppress(InputError):
        is_odd = any("|" in label or label_separator.is_syntax(label) for label in labels)
        if not is_odd and written_list(cell, "") in (None, labels):
            return cell
    return json.dumps(labels, ensure_ascii=False)
