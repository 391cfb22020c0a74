"""The table that each format's writer is given, and its values as text or JSON."""

import math
import re
from typing import Any

from keras_capsmlc.data.columns.cells import labels_cell
from keras_capsmlc.data.opening import SURROGATE
from keras_capsmlc.data.record import Shown
from keras_capsmlc.data.writing.predictions import json_line


class LabelList(list):
    """Labels for a new cell. A table gets `a|b`, and JSON Lines and Parquet get a list."""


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
