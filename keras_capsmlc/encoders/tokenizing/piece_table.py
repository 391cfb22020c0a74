from collections.abc import Mapping

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.support.look_up import look_up

# A text's key is a polynomial in this odd number, modulo 2**64. So one running sum gives the keys
# of all the texts that start at a character.
_BASE = 0x9E3779B97F4A7C15


class PieceTable(keras.layers.Layer):
    """A vocabulary that finds all the pieces that start at a character at once.

    Args:
        size: The number of pieces.
        longest: The characters in the longest piece.
        unknown: The id that stands for what no piece spells.
    """

    def __init__(self, size: int, longest: int, unknown: int) -> None:
        super().__init__(dtype="float32")
        self.longest, self.unknown = longest, unknown
        self.keys = self.add_weight((size,), "zeros", "int64", trainable=False)
        self.ids = self.add_weight((size,), "zeros", "int32", trainable=False)
        self.built = True

    def fill(self, ids: Mapping[str, int]) -> None:
        """Takes the id of each piece."""
        keys = _keys(list(ids), self.longest)
        order = np.argsort(keys)
        self.keys.assign(keys[order])
        self.ids.assign(np.array(list(ids.values()))[order])

    def starting_at(
        self, points: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor, prefix: str = ""
    ) -> tf.Tensor:
        """Returns `[starts, longest]` ids: of `prefix` and the next 1, 2, ... characters, or 0."""
        places = starts[:, tf.newaxis] + tf.range(self.longest)
        letters = tf.cast(tf.gather(points, tf.minimum(places, tf.size(points) - 1)), tf.int64)
        powers = _powers(len(prefix) + self.longest)[len(prefix) :]
        keys = _keys([prefix], len(prefix) + 1) + tf.cumsum((letters + 1) * powers, axis=1)
        cells = tf.where(places < ends[:, tf.newaxis])
        rows = look_up(self.keys.value, tf.gather_nd(keys, cells))
        ids = tf.where(rows >= 0, tf.gather(self.ids.value, tf.maximum(rows, 0)), 0)
        return tf.scatter_nd(cells, ids, tf.shape(places, tf.int64))


def _powers(count: int) -> np.ndarray:
    return np.cumprod(np.full(count, _BASE, np.uint64)).view(np.int64)


def _keys(texts: list[str], longest: int) -> np.ndarray:
    letters = np.array(texts, f"<U{longest}").view("<u4").reshape(len(texts), longest)
    own = np.arange(longest) < np.array(list(map(len, texts)))[:, np.newaxis]
    return (letters + own).astype(np.int64) @ _powers(longest)
