from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.support.look_up import look_up
from keras_capsmlc.text.key_counter import KeyCounter
from keras_capsmlc.text.words import KEY_RANGE, Words, stop_word_keys


class Vocabulary(keras.layers.Layer):
    """Words to token ids. Id 0 is padding, and a word with no id is dropped.

    Args:
        size: The number of ids, padding included.
        max_length: The most tokens kept from a text.
    """

    def __init__(self, size: int, max_length: int) -> None:
        super().__init__(dtype="float32")
        self.size, self.max_length = size, max_length
        self.keys = self.add_weight((size,), "zeros", "int32", trainable=False)
        self.built = True

    @classmethod
    def fit(
        cls,
        seen: KeyCounter,
        max_length: int,
        most: int,
        min_count: int,
        stop_words: bool,
        max_count: float = np.inf,
    ) -> Self:
        """Keeps the `most` commonest words in `min_count` to `max_count` texts."""
        keys, counts = seen.totals()
        usable = (counts >= min_count) & (counts <= max_count)
        if not stop_words:
            usable &= ~np.isin(keys, stop_word_keys())
        keys = keys[usable][np.argsort(-counts[usable], kind="stable")[:most]]
        # No word has the last key, which keeps the table from being empty.
        keys = np.sort(np.append(keys, KEY_RANGE))
        layer = cls(len(keys), max_length)
        layer.set_weights([keys])
        return layer

    def ids_of(self, keys: tf.Tensor) -> tf.Tensor:
        """Returns the id of each of `[n]` word keys, or 0."""
        return look_up(self.keys.value, keys) + 1

    def encode(self, words: Words) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns `[texts, length]` token ids, and each token's place among the batch's words."""
        ids = self.ids_of(words.keys)
        known = tf.where(ids > 0)[:, 0]
        splits = tf.searchsorted(known, words.typed.row_splits)
        lengths = tf.minimum(splits[1:] - splits[:-1], self.max_length)
        steps = tf.range(tf.maximum(tf.reduce_max(lengths), 1))
        present = steps < lengths[:, tf.newaxis]
        # Padding reads place 0 of arrays that start with a blank.
        slots = tf.where(present, splits[:-1, tf.newaxis] + steps + 1, 0)
        places = tf.gather(tf.concat([[-1], known], 0), slots)
        return tf.gather(tf.concat([[0], ids], 0), places + 1), places

    def get_config(self) -> dict[str, Any]:
        return {"size": self.size, "max_length": self.max_length}
