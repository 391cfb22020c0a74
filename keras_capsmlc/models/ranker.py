import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, Self

import keras
import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.support.options import declared_by


@dataclasses.dataclass(frozen=True)
class Examples:
    """Labelled texts, as a solver reads them.

    Attributes:
        features: `[texts, features]` tf-idf rows of norm 1.
        labels: `[texts, labels]`, 0 or 1.
        weights: `[texts]`: how much each counts, where not all count as one text.
    """

    features: scipy.sparse.csr_array
    labels: scipy.sparse.csr_array
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray | slice) -> "Examples":
        """Returns some of the texts."""
        weights = None if self.weights is None else self.weights[rows]
        return Examples(self.features[rows], self.labels[rows], weights)


class Ranker(keras.layers.Layer):
    """The base of the models that a solver fits on tf-idf features, with no gradient descent.

    A subclass creates all its weights, not trainable, in a constructor whose arguments JSON can
    hold, so that its config and weights restore it. It uses stock TensorFlow ops alone.
    """

    is_linear = False
    given_by_source: tuple[str, ...] = ()
    """The arguments of `fit` that have a default, and yet are no options."""

    @classmethod
    def option_types(cls) -> dict[str, Any]:
        """Returns the type of each argument of `fit` that a user may set."""
        return declared_by(cls.fit, cls.given_by_source)

    @classmethod
    def fit(
        cls,
        training: Examples,
        validation: Examples | None,
        seed: int,
        track: Callable[[list[Any], str], Iterable[Any]],
        **options: Any,
    ) -> Self:
        """Returns the fitted ranker. `track(items, title)` shows a loop's progress."""
        raise NotImplementedError

    def rank(self, features: tf.SparseTensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Scores `[batch, features]`, whose entries may come in any order.

        Returns:
            `[batch, k]` int32 labels, distinct within a row and -1 where there are fewer than
            k, and their `[batch, k]` finite scores, best first. Calibration follows, so the
            scores need only be about linear in the log-odds.
        """
        raise NotImplementedError

    def slopes(self, features: tf.SparseTensor, labels: tf.Tensor) -> tf.Tensor:
        """Returns `[entries, n]`: each feature's weight for its text's `[batch, n]` labels.

        Only a ranker that `is_linear` has them.
        """
        raise NotImplementedError
