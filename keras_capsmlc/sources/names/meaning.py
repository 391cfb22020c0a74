from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.labels import Labels
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.label_states import (
    centred,
    label_meanings,
    name_slots,
    name_states,
    slots_of,
)
from keras_capsmlc.text.states import unit

_MOST_PIECES = 8
# Up to this many pieces, one product with all of them costs less than gathering each text's.
_FEW_PIECES = 2_048
_ABSENT = -4.0
# The power of its number of pieces by which each output divides a name's sum.
_POWERS = {"pieces": 1.0, "summed": 0.5}


class Meaning(keras.layers.Layer):
    """How near a text is to a label's words, by an encoder's states, in three ways.

    `whole` is the cosine of the mean states. In `pieces`, a name's pieces are capsules too: each
    takes the nearest piece of the text, and their cosines are averaged. A mean dilutes a long
    name, of which a text seldom has every piece, so `summed` divides their sum by only the root of
    their number. The best name counts.

    Args:
        num_labels: The number of labels.
        most_names: The most names of a label.
        names: The names of all the labels.
        most_pieces: The most pieces of a name.
        count: The pieces of all the names. With 0, it has only `whole`.
        width: The size of a state.
    """

    def __init__(
        self, num_labels: int, most_names: int, names: int, most_pieces: int, count: int, width: int
    ) -> None:
        super().__init__(dtype="float32")
        self.sizes = (num_labels, most_names, names, most_pieces, count, width)

        def table(shape: tuple[int, ...], dtype: str) -> keras.Variable:
            return self.add_weight(shape, "zeros", dtype, trainable=False, autocast=False)

        self.directions = table((num_labels, width), "float32")
        if count:
            self.names = table((num_labels, most_names), "int32")
            self.slots = table((names, most_pieces), "int32")
            self.shares = table((names, most_pieces), "float32")
            self.states = table((count, width), "float16")
            self.centre = table((width,), "float32")
        self.has_pieces, self.built = count > 0, True

    @classmethod
    def of(cls, labels: Labels, encoder: Encoder, with_pieces: bool) -> Self:
        """Encodes `labels`, less what they have in common."""
        directions = centred(label_meanings(labels, encoder))
        if not with_pieces:
            layer = cls(len(labels), 0, 0, 0, 0, encoder.width)
            layer.set_weights([directions])
            return layer
        encoded, names = name_states(labels, encoder), name_slots(labels)
        rows = (encoded.tokens[row] for row in range(len(encoded.tokens)))
        inner = (row[1:-1][:_MOST_PIECES] if len(row) > 2 else [0] for row in rows)
        pieces = [unit(encoded.table[row]) for row in inner]
        centre = sum(each.mean(axis=0) for each in pieces) / (len(pieces) + 1)
        lengths = np.array([len(each) for each in pieces])[:, np.newaxis]
        slots, states = slots_of(lengths[:, 0]), unit(np.concatenate(pieces) - centre)
        layer = cls(*names.shape, *slots.shape, *states.shape)
        shares = (np.arange(slots.shape[1]) < lengths) / lengths
        layer.set_weights([directions, names, slots, shares, states, centre])
        return layer

    def whole(self, batch: Batch) -> tf.Tensor:
        """Returns `[batch, num_labels]` cosines."""
        return tf.matmul(batch.pooled, self.directions.value, transpose_b=True)

    def pieces(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns `pieces` and `summed` for `[batch, k]` labels."""
        slots, shares = self._pieces_of(labels)
        if self.states.shape[0] <= _FEW_PIECES:
            nearest = tf.reduce_max(self._cosines(batch, self.states.value), axis=1)
            nearest = tf.gather(nearest, slots, batch_dims=1)
        else:
            nearest = tf.reduce_max(self._gathered(batch, slots), axis=1)
        return {
            name: tf.reduce_max(tf.reduce_sum(tf.nn.relu(nearest) * shares**power, -1), -1)
            for name, power in _POWERS.items()
        }

    def whole_evidence(self, batch: Batch, labels: tf.Tensor) -> tf.Tensor:
        """Returns `[words, k]` terms of `whole`."""
        return batch.pooled_to_words(tf.gather(self.directions.value, labels))

    def pieces_evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns `[words, k]` terms of `pieces` and `summed`, each at the nearest word."""
        slots, shares = self._pieces_of(labels)
        cosines = self._gathered(batch, slots)  # [batch, length, k, names, pieces]
        taken = tf.one_hot(tf.argmax(cosines, axis=1), tf.shape(cosines)[1], axis=1)
        matched, found = taken * tf.nn.relu(cosines), {}
        for name, power in _POWERS.items():
            terms = tf.reduce_sum(matched * shares[:, tf.newaxis] ** power, axis=-1)
            terms = tf.transpose(terms, [0, 2, 3, 1])
            best = tf.argmax(tf.reduce_sum(terms, axis=-1), axis=-1)
            found[name] = batch.tokens_to_words(tf.gather(terms, best, batch_dims=2))
        return found

    def _pieces_of(self, labels: tf.Tensor) -> tuple[Any, Any]:
        names = tf.gather(self.names.value, labels)
        return tf.gather(self.slots.value, names), tf.gather(self.shares.value, names)

    def _gathered(self, batch: Batch, slots: tf.Tensor) -> tf.Tensor:
        shape = tf.shape(slots)
        flat = tf.reshape(slots, [shape[0], tf.reduce_prod(shape[1:])])
        cosines = self._cosines(batch, tf.gather(self.states.value, flat))
        return tf.reshape(cosines, tf.concat([tf.shape(cosines)[:2], shape[1:]], 0))

    def _cosines(self, batch: Batch, states: tf.Tensor) -> tf.Tensor:
        units = tf.math.l2_normalize(tf.math.l2_normalize(batch.states, -1) - self.centre.value, -1)
        cosines = tf.matmul(units, tf.cast(states, tf.float32), transpose_b=True)
        return tf.where(batch.inner[..., tf.newaxis], cosines, _ABSENT)
