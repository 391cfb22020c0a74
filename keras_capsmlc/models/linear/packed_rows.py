"""Two ways to store the rows of a large weight matrix, each found by a sorted key.

A weight is stored as an int8 `q` that stands for `q · |q|` times a scale: small weights, which
are most of them, get the finest steps.
"""

import keras
import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.support.look_up import spans, take

LEVELS = 127


def to_levels(values: np.ndarray, scale: float) -> np.ndarray:
    return np.rint(np.sign(values) * np.sqrt(np.abs(values) / scale)).astype(np.int8)


def _from_levels(levels: tf.Tensor) -> tf.Tensor:
    levels = tf.cast(levels, tf.float32)
    return levels * tf.abs(levels)


class _Rows(keras.layers.Layer):
    def __init__(self, rows: int, width: int, key_type: str) -> None:
        super().__init__(dtype="float32")
        self.width = width
        self.keys = self._array((rows,), key_type)
        self.built = True

    def _array(self, shape: tuple[int, ...], dtype: str) -> keras.Variable:
        return self.add_weight(shape, "zeros", dtype, trainable=False)


class FullRows(_Rows):
    """Rows that hold many weights, at one byte for each column."""

    def __init__(self, rows: int, width: int, key_type: str) -> None:
        super().__init__(rows, width, key_type)
        self.levels = self._array((rows, width), "int8")

    def fill(self, keys: np.ndarray, levels: scipy.sparse.csr_array) -> None:
        self.set_weights([keys, levels.toarray()])

    def read(self, rows: tf.Tensor) -> tf.Tensor:
        """Returns `[len(rows), width]` weights, before the scale."""
        return _from_levels(tf.gather(self.levels.value, rows))


class SparseRows(_Rows):
    """Rows that hold few weights, at two or three bytes for each weight. None may be empty."""

    def __init__(self, rows: int, width: int, key_type: str, entries: int) -> None:
        super().__init__(rows, width, key_type)
        self.starts = self._array((rows + 1,), "int32")
        self.columns = self._array((entries,), "uint8" if width <= 256 else "int16")
        self.levels = self._array((entries,), "int8")

    def fill(self, keys: np.ndarray, levels: scipy.sparse.csr_array) -> None:
        self.set_weights([keys, levels.indptr, levels.indices, levels.data])

    def read(self, rows: tf.Tensor) -> tf.Tensor:
        """Returns `[len(rows), width]` weights, before the scale."""
        row_of, entries = spans(*(take(self.starts.value, rows + n) for n in (0, 1)))
        columns = tf.cast(take(self.columns.value, entries), tf.int64)
        table = tf.raw_ops.SparseToDense(
            sparse_indices=row_of * self.width + columns,
            output_shape=[tf.size(rows, tf.int64) * self.width],
            sparse_values=_from_levels(take(self.levels.value, entries)),
            default_value=0.0,
            validate_indices=False,
        )
        return tf.reshape(table, [-1, self.width])
