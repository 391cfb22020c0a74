from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf
from scipy.special import expit

from keras_capsmlc.pipeline.calibration import logistic_regression

BEST = "blend/best"
"""The measure that is the log-odds of a text's best label."""

_KNOWN = "/known_words"
# A text can be sure by its common words alone. So one that knows fewer of its words than nearly
# all the training texts do is unfamiliar too, unless it knows this share.
_ENOUGH_KNOWN = 0.7
# With examples, the cut stops this share of them, if that rejects at most twice the usual share.
_STOPPED = 0.95
# A label with no texts is taken to be rare, so only words that speak for it raise it this far.
# Beside a likelier label, it would vouch for a text that the other may have taken wrongly.
_NAMED, _NEAR_THE_BEST = 0.4, 0.9
_LIKELY, _LEAST_TERM = 0.7, 2.0


class Gate(keras.layers.Layer):
    """Out-of-distribution rejection: a weighted sum of a familiar text's measures reaches a cut.

    Args:
        inputs: The names of the measures.
    """

    def __init__(self, inputs: Sequence[str]) -> None:
        super().__init__(dtype="float32")
        self.names = tuple(inputs)
        self.kernel = self.add_weight((len(inputs),), "zeros", trainable=False)
        self.cut = self.add_weight((), "zeros", trainable=False)
        self.floors = self.add_weight((len(inputs),), "zeros", trainable=False)
        self.built = True

    @classmethod
    def fit(
        cls,
        own: Mapping[str, np.ndarray],
        learned: Mapping[str, np.ndarray],
        share: float,
        off_topic: Mapping[str, np.ndarray] | None,
    ) -> Self:
        """Rejects the least familiar `share` of a model's `own` held-out texts.

        Each measure counts by its spread among those. `off_topic` texts then move the weights.
        `learned` has the first source's measures of some training texts.
        """
        gate = cls(list(own))
        measures = np.hstack([own[name] for name in gate.names]).astype(float)
        centre, scale = measures.mean(axis=0), 1 / (measures.std(axis=0) + 0.02)
        weights = np.array([0.5 if name.endswith(_KNOWN) else 1.0 for name in gate.names])
        if off_topic is not None:
            others = np.hstack([off_topic[name] for name in gate.names])
            terms = (np.vstack([measures, others]) - centre) * scale
            terms = np.column_stack([terms, np.ones(len(terms))])
            start = np.append(weights, 4 + np.log(len(measures) / len(others)))
            is_own = np.arange(len(terms)) < len(measures)
            weights = logistic_regression(terms, is_own, start)[:-1].clip(0)
        kernel = weights * scale
        # The doubtful texts go to review anyway, so the share is mostly of the sure ones.
        sureness = expit(own[BEST][:, 0].astype(float)) ** 2
        shares = [share, 2 * share]
        cut, most = np.quantile(measures @ kernel, shares, method="inverted_cdf", weights=sureness)
        if off_topic is not None:
            cut = np.clip(np.quantile(others @ kernel, _STOPPED), cut, most)
        floors = np.full(len(gate.names), -1e9)
        for name in set(learned) & set(gate.names):
            if name.endswith(_KNOWN):
                lowest = min(np.quantile(learned[name], share / 5), _ENOUGH_KNOWN)
                floors[gate.names.index(name)] = lowest - 1e-3
        gate.set_weights([kernel, np.array(cut - 1e-3), floors])
        return gate

    def is_familiar(self, measures: Mapping[str, tf.Tensor]) -> tf.Tensor:
        """Maps `[batch, 1]` measures to `[batch]`."""
        terms = tf.concat([measures[name] for name in self.names], axis=1)
        is_enough = tf.reduce_sum(terms * self.kernel, axis=1) >= self.cut
        return is_enough & tf.reduce_all(terms >= self.floors, axis=1)

    def get_config(self) -> dict[str, Any]:
        return {"inputs": list(self.names)}


def is_later_topic(chances: tf.Tensor, is_new: tf.Tensor, term: tf.Tensor | None) -> tf.Tensor:
    """Returns whether each text is on a topic that a name or `update` brought, which no gate knows.

    Args:
        chances: `[batch, k]`, best first.
        is_new: `[batch, k]`: whether each of those labels had no training text.
        term: `[batch, n]`: what incremental updates add to the candidates' log-odds, if any.
    """
    least = tf.maximum(_NEAR_THE_BEST * chances[:, :1], _NAMED)
    is_named = tf.reduce_any(is_new & (chances > least), axis=1)
    if term is None:
        return is_named
    return is_named | ((tf.reduce_max(term, axis=1) > _LEAST_TERM) & (chances[:, 0] > _LIKELY))
