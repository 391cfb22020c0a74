"""Copies a very large weight a few rows at a time.

TensorFlow copies a whole variable twice to read or to assign it, and with oneDNN it never returns
that memory.
"""

import dataclasses
import math
import tempfile
import weakref
from collections.abc import Iterable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

_LARGE, _PIECE = 2**27, 2**22


@dataclasses.dataclass(frozen=True)
class Piece:
    """Some rows of a variable, or with None all of it. NumPy reads it as an array."""

    variable: keras.Variable
    rows: np.ndarray | None = None

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        if self.rows is None:
            return np.asarray(self.variable.numpy())
        return tf.gather(self.variable.value, self.rows).numpy()

    def assign(self, value: np.ndarray) -> None:
        if self.rows is None:
            self.variable.assign(value)
        else:
            self.variable.value.scatter_update(tf.IndexedSlices(tf.constant(value), self.rows))


class _OnDisk:
    def __init__(self, array: np.ndarray) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        np.save(self._file, array)

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        self._file.seek(0)
        return np.load(self._file)


def snapshot(pieces: Iterable[Piece], values: Iterable[Any]) -> list[Any]:
    """Returns a copy of a value for each piece. Those of a large variable wait on disk."""
    pairs = zip(pieces, map(np.asarray, values), strict=True)
    return [array if piece.rows is None else _OnDisk(array) for piece, array in pairs]


def is_large(variable: keras.Variable) -> bool:
    return math.prod(variable.shape) > _LARGE


def pieces_of(variables: Iterable[keras.Variable]) -> list[Piece]:
    """Returns each variable whole, or in runs of rows if it is large."""
    pieces = []
    for variable in variables:
        if is_large(variable):
            count = min(math.prod(variable.shape) // _PIECE, variable.shape[0])
            runs = np.array_split(np.arange(variable.shape[0]), count)
            pieces += [Piece(variable, rows) for rows in runs]
        else:
            pieces.append(Piece(variable))
    return pieces


def fill(pieces: Iterable[Piece], values: Iterable[Any]) -> None:
    """Gives each piece the next of `values`, which are arrays or other pieces."""
    for piece, value in zip(pieces, values, strict=False):
        piece.assign(np.asarray(value))
