"""Labels that have no training text, and so are scored by their words alone."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.labels import Label, Labels
from keras_capsmlc.sources.names import Names
from keras_capsmlc.sources.source import Candidates
from keras_capsmlc.text.batch import Batch

# Up to this many are all scored. Of more, a text's best are.
_ALL_SCORED, _SHORTLIST = 256, 96
_FAR = 1e4


class TextlessLabels(keras.layers.Layer):
    """Gives log-odds to labels from their names, apart from the trained labels' blend.

    A logistic regression reads each output of `Names`, the same output relative to a fixed set of
    reference labels, and how common the label is expected to be. No label's score depends on
    another's outside that set, so adding one leaves all others as they were.

    Args:
        first: The number of the first of these labels. They follow the trained ones.
        names: The arguments of their `Names`.
        reference: Those of the reference labels' `Names`.
        reference_labels: Their code, name, synonyms and description, as they were when read.
    """

    def __init__(
        self,
        first: int,
        names: Mapping[str, Any],
        reference: Mapping[str, Any],
        reference_labels: Sequence[Sequence[Any]],
    ) -> None:
        super().__init__(dtype="float32")
        self.first, self.names, self.reference = first, Names(**names), Names(**reference)
        self._reference_labels = json.dumps(reference_labels)  # Keras would wrap a list.
        count, outputs = self.names.num_labels, 1 if self.names.meaning is None else 3
        self.kernel = self.add_weight((2 * outputs + 2,), "zeros", trainable=False)
        self.rates = self.add_weight((count,), "zeros", trainable=False)
        self.in_reference = self.add_weight((count,), "zeros", trainable=False)
        self.built = True

    @classmethod
    def of(
        cls,
        first: int,
        labels: Labels,
        rates: np.ndarray,
        reference: Labels,
        encoder: Encoder | None,
        kernel: Sequence[float],
    ) -> Self:
        """Reads `labels`, each of which is expected in its share, `rates`, of all texts."""
        own = Names.of(labels, reference, encoder)
        common = own if labels == reference else Names.of(reference, reference, encoder)
        words = [dataclasses.astuple(label)[:4] for label in reference]
        layer = cls(first, own.get_config(), common.get_config(), words)
        layer.names.set_weights(own.get_weights())
        layer.reference.set_weights(common.get_weights())
        layer.kernel.assign(np.array(kernel, np.float32))
        layer.rates.assign(rates)
        layer.in_reference.assign([float(code in reference) for code in labels.codes])
        return layer

    @property
    def reference_labels(self) -> Labels:
        return Labels(Label(*words) for words in json.loads(self._reference_labels))

    def rank(self, batch: Batch) -> Candidates:
        """Returns the labels that match best, in the model's numbering, and their log-odds."""
        count = self.names.num_labels
        labels = self.names.best(batch, count if count <= _ALL_SCORED else _SHORTLIST).labels
        logits = tf.reduce_sum(self.terms(batch, labels) * self.kernel, axis=-1)
        return Candidates(labels + self.first, logits)

    def terms(self, batch: Batch, labels: tf.Tensor) -> tf.Tensor:
        """Returns `[batch, k, terms]` for the regression. Here the labels are numbered from 0."""
        count = self.reference.num_labels
        every = tf.broadcast_to(tf.range(count), [batch.size, count])
        own, others = (
            tf.stack(list(names.score(batch, Candidates(which, None)).values()), axis=-1)
            for names, which in ((self.names, labels), (self.reference, every))
        )
        rates, counted = (
            tf.gather(weight.value, labels)[..., tf.newaxis]
            for weight in (self.rates, self.in_reference)
        )
        # The log-softmax over the reference labels and this one, which must be counted once.
        total = tf.reduce_logsumexp(others, axis=1, keepdims=True)
        relative = own - total - tf.nn.softplus(own - _FAR * counted - total)
        return tf.concat([own, relative, tf.math.log(count * rates), tf.ones_like(rates)], axis=-1)

    def evidence(self, batch: Batch, labels: tf.Tensor) -> tf.Tensor:
        """Returns `[words, k]` in log-odds, and 0 for a label that was trained."""
        found = self.names.evidence(batch, tf.maximum(labels - self.first, 0)).values()
        slopes = tf.reduce_sum(tf.reshape(self.kernel[:-2], [2, -1]), axis=0)
        terms = tf.reduce_sum(tf.stack(list(found), axis=-1) * slopes, axis=-1)
        return tf.where(tf.gather(labels >= self.first, batch.texts_of_words), terms, 0.0)

    def get_config(self) -> dict[str, Any]:
        return {
            "first": self.first,
            "names": self.names.get_config(),
            "reference": self.reference.get_config(),
            "reference_labels": json.loads(self._reference_labels),
        }
