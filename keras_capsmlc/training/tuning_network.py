"""The network that fine-tunes an encoder's top blocks, and its batches. Neither is ever saved."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.encoders.top_layers import TopLayers
from keras_capsmlc.models.zoo_model import ZooModel
from keras_capsmlc.sources.job import hits
from keras_capsmlc.sources.network.batches import Batches

CANDIDATES = 256
"""The most labels that a training text is scored on."""

GAIN = 30.0
"""Multiplies the head's weights, so that under Adam it learns this much faster than the blocks."""


class Head(keras.layers.Layer):
    """A linear classifier of a text's mean state, which is first centred and scaled.

    Input shapes: `[batch, width]` means and `[batch, k]` labels. Output: `[batch, k]` logits.
    """

    def __init__(self, num_labels: int, width: int) -> None:
        super().__init__(dtype="float32", name="head")
        self.centre = self.add_weight((width,), "zeros", trainable=False)
        self.spread = self.add_weight((), "ones", trainable=False)
        self.rows = self.add_weight((num_labels, width + 1), "zeros")  # The bias is last.
        self.built = True

    def start(self, means: np.ndarray, counts: np.ndarray) -> None:
        """Starts from the training texts' means, and from how many of them have each label."""
        self.centre.assign(means.mean(axis=0))
        self.spread.assign(max(np.sqrt(means.var(axis=0).sum()), 1e-3))
        odds = (counts + 0.5) / (len(means) - counts + 0.5) * max(len(counts) / CANDIDATES, 1)
        self.rows.assign(np.pad(np.log(odds)[:, np.newaxis] / GAIN, [(0, 0), (means.shape[1], 0)]))

    def call(self, means: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        rows = tf.gather(self.rows.value, labels)
        return tf.reduce_sum(rows * self._features(means)[:, tf.newaxis], axis=-1)

    def of_every_label(self, means: tf.Tensor) -> tf.Tensor:
        """Returns `[batch, num_labels]` logits."""
        return tf.matmul(self._features(means), self.rows.value, transpose_b=True)

    def _features(self, means: tf.Tensor) -> tf.Tensor:
        scaled = (means - self.centre.value) / self.spread.value
        return GAIN * tf.pad(scaled, [[0, 0], [0, 1]], constant_values=1.0)


class TuningNetwork(ZooModel):
    """Maps states, which are zero at padding, and `[batch, k]` labels to those labels' logits.

    Args:
        num_labels: The head's.
        width: The size of a state.
        top: The arguments of `TopLayers`. With none, the head reads the states as they come.
    """

    def __init__(
        self, num_labels: int, width: int, top: Mapping[str, Any] | None = None, **kwargs: Any
    ) -> None:
        arguments = self.arguments_of(locals())
        inputs = [keras.Input((None, width)), keras.Input((None,), dtype="int32")]
        states, mask = inputs[0], keras.ops.any(keras.ops.not_equal(inputs[0], 0), axis=-1)
        if top is not None:
            states = TopLayers(**top, name="top")(states, mask=mask)
        pool = keras.layers.GlobalAveragePooling1D(dtype="float32", name="pool")
        logits = Head(num_labels, width)(pool(states, mask=mask), inputs[1])
        super().__init__(inputs, logits, arguments, **kwargs)

    @property
    def head(self) -> Head:
        return self.get_layer("head")

    def means(self, states: tf.Tensor) -> tf.Tensor:
        """Returns what the head reads, `[batch, width]`."""
        mask = tf.reduce_any(states != 0, axis=-1)
        if self.arguments["top"] is not None:
            states = self.get_layer("top")(states, mask=mask, training=False)
        return self.get_layer("pool")(states, mask=mask)

    def scored(self, states: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns every label for each text, and its logit."""
        logits = self.head.of_every_label(self.means(states))
        return tf.broadcast_to(tf.range(logits.shape[1]), tf.shape(logits)), logits


@dataclasses.dataclass(frozen=True)
class TuningBatches(Batches):
    """Each text comes with all the labels if they are few, or else its own and random ones."""

    def _signature(self) -> tuple[Any, Any]:
        labels = tf.TensorSpec([None, None], tf.int32)
        return (self.inputs.spec, labels), tf.TensorSpec([None, None])

    def _batch(self, rows: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
        truth = self.split.labels[rows]
        if truth.shape[1] <= CANDIDATES:
            labels = np.tile(np.arange(truth.shape[1]), (len(rows), 1))
        else:
            labels = random.integers(truth.shape[1], size=(len(rows), CANDIDATES))
            for drawn, own in zip(labels, np.split(truth.indices, truth.indptr[1:-1]), strict=True):
                own = random.permutation(own)[: CANDIDATES // 2]
                drawn[: len(own)] = own
        targets = hits(truth, labels).astype(np.float32)
        return [self._text(rows, random), labels.astype(np.int32), targets]
