"""Texts and labels given in Python: lists, arrays, tensors and columns."""

import contextlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse

from keras_capsmlc.data.columns.cells import edges_from_paths
from keras_capsmlc.data.columns.header import SAMPLED_ROWS, Header
from keras_capsmlc.data.columns.label_parser import LabelParser
from keras_capsmlc.data.columns.usual_names import is_text_name, is_title_alone
from keras_capsmlc.data.notices import built, listed, refuse_or_warn
from keras_capsmlc.data.read_options import ReadOptions
from keras_capsmlc.data.record import Marks, Row
from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import Hierarchy


def as_texts(texts: Any) -> list[str]:
    """Returns one string for each text. A missing value is empty, and columns are joined.

    Of a data frame's columns, those are read that are named as a title or a text. If none is, all
    are, provided that they hold text. Bytes, which a string tensor holds, are read as UTF-8.
    """
    texts = _as_numpy_or_pandas(texts)
    if isinstance(texts, pd.DataFrame) and texts.shape[1] > 1:
        texts = _text_columns(texts)
    if getattr(texts, "ndim", 1) == 2:
        return [" ".join(as_texts(row)).strip() for row in np.asarray(texts, object)]
    if isinstance(texts, str | bytes | Mapping) or not isinstance(texts, Iterable):
        raise InputError(f"Expected a list of texts. Received: one {type(texts).__name__}")
    return [_as_text(text, place) for place, text in enumerate(texts)]


def as_labels(labels: Any, count: int, known: Iterable[str] = ()) -> tuple[list, Hierarchy]:
    """Reads the labels of `count` texts as a file's cells are read, with their paths' hierarchy.

    A data frame has one 0/1 column for each label. A string among the `known` names is that
    one label, whatever separators it holds.
    """
    names, labels = set(known), plain_labels(labels)
    is_array = isinstance(labels, np.ndarray)
    if scipy.sparse.issparse(labels) or (is_array and np.isin(labels, (0, 1)).all()):
        raise InputError(
            "A 0/1 matrix names no label. Give a list of names for each text, or a data frame "
            f"with a column for each label. Received: an array of shape {labels.shape}"
        )
    if isinstance(labels, pd.DataFrame):
        marks = labels.rename(columns=str).astype(object).fillna(0).to_dict("records")
        cells: list[Any] = [Marks(row) for row in marks]
    elif isinstance(labels, Iterable) and not isinstance(labels, str | Mapping):
        lists = labels if isinstance(labels, list) else plain_labels([*labels])
        cells = [_as_cell(cell, names) for cell in lists]
    else:
        raise InputError(f"Expected a list of labels for each text. Received: labels={labels!r}")
    if len(cells) != count:
        raise InputError(f"Expected labels for each of {count} texts. Received: {len(cells)}")
    rows = [Row(f"labels[{place}]", "", cell) for place, cell in enumerate(cells)]
    parser = LabelParser(ReadOptions(), lambda: rows)
    lists = [parser.parse(row.labels, row.where) for row in rows]
    if not names.issuperset(name for each in lists for name in each):
        parser.finish(are_classes=True)
    return lists, built(Hierarchy, edges_from_paths(parser.paths, "labels"), "labels")


def plain_labels(labels: Any) -> Any:
    """Returns what a tensor, an array or a column holds as lists, with its bytes decoded.

    A data frame stays one, and so does a matrix of numbers, whether it is sparse or dense.
    """
    if isinstance(labels, list | tuple):
        return [each if type(each) is str else plain_labels(each) for each in labels]
    if hasattr(type(labels), "dense_shape"):  # TensorFlow's sparse tensor.
        labels = scipy.sparse.coo_array((labels.values, labels.indices.numpy().T), labels.shape)
    if scipy.sparse.issparse(labels):
        return labels.tocsr()
    if isinstance(labels, pd.api.extensions.ExtensionArray):
        labels = pd.Series(labels)
    # NumPy would make floats of a column's integers, and a matrix of a ragged tensor's equal rows.
    labels = labels.to_list() if hasattr(type(labels), "to_list") else _as_numpy_or_pandas(labels)
    if hasattr(labels, "__array__") and not isinstance(labels, pd.DataFrame):
        if (labels := np.asarray(labels)).ndim == 2 and labels.dtype.kind in "biuf":
            return labels
        labels = labels.tolist()
    if isinstance(labels, list):
        return plain_labels(labels)
    try:
        return labels.decode() if isinstance(labels, bytes) else labels
    except UnicodeDecodeError:
        raise InputError(f"Expected each label in UTF-8. Received: {labels!r:.80}") from None


def _as_numpy_or_pandas(texts: Any) -> Any:
    """Converts what Arrow, Polars and TensorFlow hold, and imports none of them."""
    # The class is asked, since pandas would answer for a column or a row of that name.
    if hasattr(type(texts), "to_pandas"):
        return texts.to_pandas()
    return texts.numpy() if hasattr(type(texts), "numpy") else texts


def _text_columns(frame: pd.DataFrame) -> pd.DataFrame:
    names = [str(name) for name in frame.columns]
    read = [name for name in names if is_text_name(name)] or names
    kept = frame.loc[:, [name in read for name in names]]
    if others := [name for name in names if name not in read]:
        sample: Any = frame[:SAMPLED_ROWS].rename(columns=str).to_dict("records")
        header = Header("", names, sample)
        refuse_or_warn(
            is_title_alone(read) and any(header.is_prose(name) for name in others),
            f"The text is in {listed(read)}. Not read: {listed(others)}. Select or join columns.",
        )
    elif not all(isinstance(x, str) or pd.isna(x) is True for x in kept[:200].to_numpy().flat):
        raise InputError(f"Expected only columns of text. Received: the columns {listed(names)}")
    return kept


def _as_text(text: Any, place: int) -> str:
    if isinstance(text, str):
        return text
    if isinstance(text, bytes):
        with contextlib.suppress(UnicodeDecodeError):
            return text.decode()
    if not pd.api.types.is_scalar(text) or isinstance(text, bytes):
        raise InputError(f"Expected texts[{place}] to be a string. Received: {text!r:.80}")
    return "" if pd.isna(text) else str(text)


def _as_cell(cell: Any, names: set[str]) -> Any:
    if isinstance(cell, str):
        return [cell] if cell in names else cell
    if isinstance(cell, set | frozenset):
        return sorted(plain_labels([*cell]), key=str)
    return [] if pd.api.types.is_scalar(cell) and pd.isna(cell) else cell
