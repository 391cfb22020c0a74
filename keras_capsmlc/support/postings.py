from typing import Any

import keras
import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.support.look_up import spans, take

_MATCHES_AT_ONCE = 2_000_000


class Postings(keras.layers.Layer):
    """An inverted index: for each feature, the stored rows that have it, and with what value.

    Args:
        features: The number of features.
        entries: The number of values.
    """

    def __init__(self, features: int, entries: int) -> None:
        super().__init__(dtype="float32")
        self.starts = self.add_weight((features + 1,), "zeros", "int32", trainable=False)
        self.rows = self.add_weight((entries,), "zeros", "int32", trainable=False)
        self.values = self.add_weight((entries,), "zeros", trainable=False)
        self.built = True

    def fill(self, matrix: scipy.sparse.sparray) -> None:
        """Stores a `[rows, features]` matrix."""
        columns = scipy.sparse.csc_array(matrix)
        self.set_weights([columns.indptr.astype(np.int32), columns.indices, columns.data])

    def matrix(self, rows: int) -> scipy.sparse.csc_array:
        """Returns the matrix that it stores."""
        starts, places, values = self.get_weights()
        return scipy.sparse.csc_array((values, places, starts), (rows, len(starts) - 1))

    def matches(self, features: tf.Tensor) -> tuple[Any, Any, Any]:
        """Returns, for each stored value of these features: which one, its row, and itself."""
        owners, places = spans(*(take(self.starts.value, features + n) for n in (0, 1)))
        return owners, take(self.rows.value, places), take(self.values.value, places)

    def products(self, vectors: tf.SparseTensor, count: int) -> tf.Tensor:
        """Returns `[batch, count]`: each of `[batch, features]` vectors times each stored row."""
        texts, features = tf.unstack(tf.cast(vectors.indices, tf.int32), 2, axis=1)
        lengths = take(self.starts.value, features + 1) - take(self.starts.value, features)
        # A batch's matches can take gigabytes, so its texts go a few at a time.
        parts = tf.cast(tf.reduce_sum(tf.cast(lengths, tf.int64)) // _MATCHES_AT_ONCE + 1, tf.int32)
        size = tf.shape(vectors)[0]
        step = tf.maximum(-(-size // parts), 1)

        def part(first: tf.Tensor) -> tf.Tensor:
            own = tf.where((texts >= first) & (texts < first + step))[:, 0]
            entries, rows, values = self.matches(take(features, own))
            places, factors = (take(take(x, own), entries) for x in (texts - first, vectors.values))
            return summed(factors * values, places, rows, step, count)

        firsts = tf.range(0, tf.maximum(size, 1), step)
        found = tf.map_fn(part, firsts, fn_output_signature=tf.float32, parallel_iterations=1)
        return tf.reshape(found, [-1, count])[:size]

    def values_at(self, vectors: tf.SparseTensor, rows: tf.Tensor) -> tf.Tensor:
        """Returns `[entries, k]`: what a text's `[batch, k]` rows hold at each of its features."""
        entries, found, values = self.matches(vectors.indices[:, 1])
        asked = tf.gather(rows, tf.gather(vectors.indices[:, 0], entries))
        terms = tf.where(asked == found[:, tf.newaxis], values[:, tf.newaxis], 0.0)
        return tf.math.unsorted_segment_sum(terms, entries, tf.size(vectors.values))


def summed(terms: tf.Tensor, texts: tf.Tensor, rows: tf.Tensor, size: Any, count: int) -> tf.Tensor:
    """Adds up the terms of each pair of a text and a stored row, as `[size, count]`."""
    cells = tf.cast(texts, tf.int32) * count + rows
    return tf.reshape(tf.math.unsorted_segment_sum(terms, cells, size * count), [size, count])
