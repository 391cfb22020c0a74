from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import scipy.optimize
import scipy.special
import tensorflow as tf

# How firmly the weights are held to their start, in validation labels' worth of evidence.
_PRIOR_STRENGTH = 10.0
_MOST_ROWS = 500_000
# A label that leads by much more than this counts as one whole place.
_RANK_SOFTNESS = 0.25


class Calibration(keras.layers.Layer):
    """A logistic regression from a candidate's scores, which it reads by name, to its log-odds.

    With no context it is Platt scaling. In context, it also reads each score's log-softmax over
    the text's candidates, which tells a clear winner from one of many, and the label's frequency,
    alone and times each score, since the sources are not equally good on rare labels.

    Args:
        num_labels: The number of labels.
        inputs: The names of the scores.
        in_context: See above.
        ranked_among: In context, it also reads each score's log rank among this many of the
            text's best. The rank is soft, so that a near tie cannot make a probability jump.
    """

    def __init__(
        self, num_labels: int, inputs: Sequence[str], in_context: bool, ranked_among: int = 0
    ) -> None:
        super().__init__(dtype="float32")
        self.num_labels, self.names = num_labels, tuple(inputs)
        self.in_context, self.ranked_among = in_context, ranked_among
        count = len(self.names)
        size = (4 if ranked_among else 3) * count + 2 if in_context else count + 1
        self.kernel = self.add_weight((size,), "zeros", trainable=False)
        self.frequency = self.add_weight((num_labels,), "zeros", trainable=False)
        self.built = True

    def logits(self, labels: tf.Tensor, scores: Mapping[str, tf.Tensor]) -> tf.Tensor:
        """Maps `[batch, k]` labels and their `[batch, k]` scores to `[batch, k]`."""
        return tf.reduce_sum(self._terms(labels, scores) * self.kernel, axis=-1)

    def slopes(self, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns each score's `[batch, k]` effect, with its rank and the others held fixed."""
        count = len(self.names)
        slopes = self.kernel[:count] * tf.ones_like(labels, tf.float32)[..., tf.newaxis]
        if self.in_context:
            _, relative, by_frequency = tf.split(self.kernel[: 3 * count], 3)
            slopes += relative + by_frequency * self._frequency_of(labels)
        return dict(zip(self.names, tf.unstack(slopes, count, axis=-1), strict=True))

    def fit(
        self,
        labels: np.ndarray,
        scores: Mapping[str, np.ndarray],
        hits: np.ndarray,
        train_counts: np.ndarray,
    ) -> None:
        """Fits on the candidates of texts that no source has seen. `hits` marks the right ones."""
        counts = np.log(train_counts + 1.0)
        self.frequency.assign((counts - np.average(counts, weights=train_counts + 1e-9)) / 4)
        texts = slice(_MOST_ROWS // labels.shape[1])
        present = labels[texts] >= 0
        terms = self._terms(labels[texts], {name: scores[name][texts] for name in self.names})
        terms = terms.numpy()[present].astype(np.float64)
        start = np.zeros(terms.shape[1])
        start[: len(self.names)] = 1 / len(self.names)
        kernel = logistic_regression(terms, hits[texts][present], start)
        # A few unlucky validation texts must not turn the ranking upside down.
        logits = terms @ kernel
        rising = (logits - logits.mean()) @ (terms @ start) > 0
        self.kernel.assign(kernel if rising else start)

    def _terms(self, labels: tf.Tensor, named: Mapping[str, tf.Tensor]) -> tf.Tensor:
        scores = tf.stack([named[name] for name in self.names], axis=-1)
        terms = [scores]
        if self.in_context:
            frequency = self._frequency_of(labels)
            relative = scores - tf.reduce_logsumexp(scores, axis=1, keepdims=True)
            terms += [relative, scores * frequency, frequency]
            terms += [self._log_ranks(scores)] if self.ranked_among else []
        return tf.concat([*terms, tf.ones_like(scores[..., :1])], axis=-1)

    def _log_ranks(self, scores: tf.Tensor) -> tf.Tensor:
        scaled = tf.transpose(scores, [0, 2, 1]) / _RANK_SOFTNESS
        best, _ = tf.math.top_k(scaled, tf.minimum(self.ranked_among, tf.shape(scores)[1]))
        ahead = tf.sigmoid(best[..., tf.newaxis] - scaled[:, :, tf.newaxis])
        return tf.transpose(tf.math.log(0.5 + tf.reduce_sum(ahead, axis=2)), [0, 2, 1])

    def _frequency_of(self, labels: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.frequency.value, tf.maximum(labels, 0))[..., tf.newaxis]

    def get_config(self) -> dict[str, Any]:
        names = ("num_labels", "in_context", "ranked_among")
        return {"inputs": list(self.names), **{name: getattr(self, name) for name in names}}


def logistic_regression(terms: np.ndarray, hits: np.ndarray, start: np.ndarray) -> np.ndarray:
    """Fits with a Gaussian prior around `start`, which scikit-learn cannot centre."""

    def loss(kernel: np.ndarray) -> tuple[float, np.ndarray]:
        logits, gap = terms @ kernel, kernel - start
        value = np.logaddexp(0, logits).sum() - logits[hits].sum()
        slope = (scipy.special.expit(logits) - hits) @ terms
        return value + _PRIOR_STRENGTH * gap @ gap / 2, slope + _PRIOR_STRENGTH * gap

    def curvature(kernel: np.ndarray) -> np.ndarray:
        chances = scipy.special.expit(terms @ kernel)
        spread = (terms.T * (chances * (1 - chances))) @ terms
        return spread + _PRIOR_STRENGTH * np.eye(len(start))

    return scipy.optimize.minimize(loss, start, jac=True, hess=curvature, method="trust-exact").x
