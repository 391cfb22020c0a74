from typing import Any

import keras
import numpy as np
import scipy.optimize
import scipy.special
import tensorflow as tf

# How firmly the weights are held to their start, in validation labels' worth of evidence.
_PRIOR_STRENGTH = 10.0
_MOST_ROWS = 500_000
# A rival that leads by much more than this counts as one whole place.
_RANK_SOFTNESS = 0.25


class Calibration(keras.layers.Layer):
    """A logistic regression from a candidate's raw scores to its log-odds.

    Plain, it is Platt scaling. Rich, it also reads each score's log-softmax over the text's
    candidates, which tells a clear winner from one of many, and the label's frequency, alone
    and times each score, since the sources are not equally good on rare labels.

    Args:
        num_labels: The number of labels.
        sources: The raw scores that a candidate has.
        rich: See above.
        rivals: If rich, it also reads each score's log rank among this many of the text's best.
            The rank is soft, so that a near tie cannot make a probability jump.
    """

    def __init__(self, num_labels: int, sources: int, rich: bool, rivals: int = 0) -> None:
        super().__init__(dtype="float32")
        self.num_labels, self.sources, self.rich = num_labels, sources, rich
        self.rivals = rivals
        size = (4 if rivals else 3) * sources + 2 if rich else sources + 1
        self.kernel = self.add_weight((size,), "zeros", trainable=False)
        self.frequency = self.add_weight((num_labels,), "zeros", trainable=False)
        self.built = True

    def logits(self, labels: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        """Maps `[batch, k]` labels and their `[batch, k, sources]` scores to `[batch, k]`."""
        return tf.reduce_sum(self._terms(labels, scores) * self.kernel, axis=-1)

    def slopes(self, labels: tf.Tensor) -> tf.Tensor:
        """Returns `[batch, k, sources]`: each score's effect, with rivals and rank held fixed."""
        own = self.kernel[: self.sources] * tf.ones_like(labels, tf.float32)[..., tf.newaxis]
        if not self.rich:
            return own
        _, relative, by_frequency = tf.split(self.kernel[: 3 * self.sources], 3)
        return own + relative + by_frequency * self._frequency_of(labels)

    def fit(
        self, labels: np.ndarray, scores: np.ndarray, hits: np.ndarray, train_counts: np.ndarray
    ) -> None:
        """Fits on validation candidates. `hits` marks those that are right."""
        counts = np.log(train_counts + 1.0)
        self.frequency.assign((counts - np.average(counts, weights=train_counts + 1e-9)) / 4)
        texts = slice(_MOST_ROWS // labels.shape[1])
        present = labels[texts] >= 0
        terms = self._terms(labels[texts], scores[texts]).numpy()[present].astype(np.float64)
        start = np.zeros(terms.shape[1])
        start[: self.sources] = 1 / self.sources
        kernel = _logistic_regression(terms, hits[texts][present], start)
        # A few unlucky validation texts must not turn the ranking upside down.
        logits = terms @ kernel
        rising = (logits - logits.mean()) @ (terms @ start) > 0
        self.kernel.assign(kernel if rising else start)

    def _terms(self, labels: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        terms = [scores]
        if self.rich:
            frequency = self._frequency_of(labels)
            relative = scores - tf.reduce_logsumexp(scores, axis=1, keepdims=True)
            terms += [relative, scores * frequency, frequency]
            terms += [self._log_ranks(scores)] if self.rivals else []
        return tf.concat([*terms, tf.ones_like(scores[..., :1])], axis=-1)

    def _log_ranks(self, scores: tf.Tensor) -> tf.Tensor:
        scaled = tf.transpose(scores, [0, 2, 1]) / _RANK_SOFTNESS
        best, _ = tf.math.top_k(scaled, tf.minimum(self.rivals, tf.shape(scores)[1]))
        ahead = tf.sigmoid(best[..., tf.newaxis] - scaled[:, :, tf.newaxis])
        return tf.transpose(tf.math.log(0.5 + tf.reduce_sum(ahead, axis=2)), [0, 2, 1])

    def _frequency_of(self, labels: tf.Tensor) -> tf.Tensor:
        return tf.gather(self.frequency.value, tf.maximum(labels, 0))[..., tf.newaxis]

    def get_config(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("num_labels", "sources", "rich", "rivals")}


def _logistic_regression(terms: np.ndarray, hits: np.ndarray, start: np.ndarray) -> np.ndarray:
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
