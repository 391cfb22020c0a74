from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import scipy.optimize
import scipy.special
import tensorflow as tf

from keras_capsmlc.pipeline.label_counts import FREQUENCY

# How firmly the weights are held to their start, in validation labels' worth of evidence.
_PRIOR_STRENGTH = 10.0
_MOST_ROWS = 500_000
# A label that leads by much more than this counts as one whole place.
_RANK_SOFTNESS = 0.25
_NO_RIVAL = -100.0


class Calibration(keras.layers.Layer):
    """A logistic regression from a candidate's scores, which it reads by name, to its log-odds.

    With no context it is Platt scaling. In context, it also reads each score's log-softmax over
    the text's rivals, which tells a clear winner from one of many, and the label's frequency.

    Args:
        inputs: The names of the scores.
        in_context: See above.
        ranked_among: In context, it also reads each score's log rank among this many of the
            text's best.
        by_frequency: In context, it also reads each score times the frequency, since the sources
            are not equally good on rare labels.
    """

    def __init__(
        self,
        inputs: Sequence[str],
        in_context: bool,
        ranked_among: int = 0,
        by_frequency: bool = True,
    ) -> None:
        super().__init__(dtype="float32")
        self.names, self.in_context = tuple(inputs), in_context
        self.ranked_among, self.by_frequency = ranked_among, by_frequency
        count = len(self.names)
        size = (2 + by_frequency + bool(ranked_among)) * count + 2 if in_context else count + 1
        self.kernel = self.add_weight((size,), "zeros", trainable=False)
        self.kernel.assign((np.arange(size) < count) / count)
        self.built = True

    def logits(self, named: Mapping[str, tf.Tensor], rivals: Any = True) -> tf.Tensor:
        """Maps `[batch, k]` scores to `[batch, k]`. `rivals` marks those that are the context."""
        return tf.reduce_sum(self.terms(named, rivals) * self.kernel, axis=-1)

    def slopes(self, frequency: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns each score's `[batch, k]` effect, with its rank and the others held fixed."""
        count, frequency = len(self.names), frequency[..., tf.newaxis]
        slopes = self.kernel[:count] * tf.ones_like(frequency)
        if self.in_context:
            slopes += self.kernel[count : 2 * count]
            if self.by_frequency:
                slopes += self.kernel[2 * count : 3 * count] * frequency
        return dict(zip(self.names, tf.unstack(slopes, count, axis=-1), strict=True))

    def fit(
        self, named: Mapping[str, Any], hits: np.ndarray, counted: np.ndarray, rivals: Any = True
    ) -> None:
        """Fits on the `counted` candidates of texts that no source has seen, near where it stands.

        `hits` marks the right ones.
        """
        texts = slice(None, None, hits.size // _MOST_ROWS + 1)
        rivals = np.broadcast_to(rivals, hits.shape)[texts]
        terms = self.terms({name: each[texts] for name, each in named.items()}, rivals)
        terms = terms.numpy()[counted[texts]].astype(np.float64)
        start = self.kernel.numpy().astype(np.float64)
        kernel = logistic_regression(terms, hits[texts][counted[texts]], start)
        # A few unlucky validation texts must not turn the ranking upside down.
        logits = terms @ kernel
        if (logits - logits.mean()) @ (terms @ start) > 0:
            self.kernel.assign(kernel)

    def terms(self, named: Mapping[str, tf.Tensor], rivals: Any) -> tf.Tensor:
        """Returns `[batch, k, terms]`."""
        scores = tf.stack([named[name] for name in self.names], axis=-1)
        terms = [scores]
        if self.in_context:
            frequency = tf.expand_dims(named[FREQUENCY], -1)
            context = tf.where(tf.expand_dims(rivals, -1), scores, _NO_RIVAL)
            terms += [scores - tf.reduce_logsumexp(context, axis=1, keepdims=True)]
            terms += [scores * frequency, frequency] if self.by_frequency else [frequency]
            terms += [log_ranks(scores, context, self.ranked_among)] if self.ranked_among else []
        return tf.concat([*terms, tf.ones_like(scores[..., :1])], axis=-1)

    def get_config(self) -> dict[str, Any]:
        names = ("in_context", "ranked_among", "by_frequency")
        return {"inputs": list(self.names), **{name: getattr(self, name) for name in names}}


def log_ranks(scores: tf.Tensor, rivals: tf.Tensor, among: int) -> tf.Tensor:
    """Returns the log rank of each of `[batch, k, n]` scores `among` the best of their `rivals`.

    The rank is soft, so that a near tie cannot make a probability jump.
    """
    scores, rivals = (tf.transpose(x, [0, 2, 1]) / _RANK_SOFTNESS for x in (scores, rivals))
    best, _ = tf.math.top_k(rivals, tf.minimum(among, tf.shape(rivals)[2]))
    ahead = tf.sigmoid(best[..., tf.newaxis] - scores[:, :, tf.newaxis])
    return tf.transpose(tf.math.log(0.5 + tf.reduce_sum(ahead, axis=2)), [0, 2, 1])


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
