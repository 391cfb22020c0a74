"""Texts and labels given in Python: lists, arrays and pandas columns."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from keras_capsmlc.data.labels import LabelParser
from keras_capsmlc.data.options import NONE, ReadOptions
from keras_capsmlc.data.record import Row
from keras_capsmlc.errors import InputError


def as_texts(texts: Any) -> list[str]:
    """Returns one string for each text. A missing value is empty, and columns are joined."""
    if getattr(texts, "ndim", 1) == 2:
        return [" ".join(as_texts(row)).strip() for row in np.asarray(texts, object)]
    if isinstance(texts, str | bytes) or not isinstance(texts, Iterable):
        raise InputError(f"Expected a list of texts. Received: one {type(texts).__name__}")
    return [_as_text(text, place) for place, text in enumerate(texts)]


def as_label_lists(labels: Any, count: int) -> list[tuple[str, ...]]:
    """Returns each of `count` texts' label names.

    A list holds names as typed. A string is split as a file's cell is. A data frame has one 0/1
    column for each label.
    """
    if isinstance(labels, pd.DataFrame):
        cells = labels.rename(columns=str).to_dict("records")
    elif isinstance(labels, Iterable) and not isinstance(labels, str):
        cells = [_as_cell(cell) for cell in labels]
    else:
        raise InputError(f"Expected a list of labels for each text. Received: labels={labels!r}")
    if len(cells) != count:
        raise InputError(f"Expected labels for each of {count} texts. Received: {len(cells)}")
    rows = [Row(f"labels[{place}]", "", cell) for place, cell in enumerate(cells)]
    parser = LabelParser(ReadOptions(path_separator=NONE), lambda: rows)
    return [parser.parse(row.labels, row.where) for row in rows]


def _as_text(text: Any, place: int) -> str:
    if isinstance(text, str):
        return text
    if not pd.api.types.is_scalar(text) or isinstance(text, bytes):
        raise InputError(f"Expected texts[{place}] to be a string. Received: {text!r:.80}")
    return "" if pd.isna(text) else str(text)


def _as_cell(cell: Any) -> Any:
    if isinstance(cell, np.ndarray | np.generic):
        cell = cell.tolist()
    if isinstance(cell, set | frozenset):
        return sorted(cell, key=str)
    if isinstance(cell, tuple):
        return list(cell)
    return [] if pd.api.types.is_scalar(cell) and pd.isna(cell) else cell
