import dataclasses
from collections.abc import Callable, Iterable
from typing import Any, Self

import keras
import scipy.sparse
import tensorflow as tf


@dataclasses.dataclass(frozen=True)
class Examples:
    """Texts as `[texts, features]` tf-idf rows of norm 1, with `[texts, labels]` 0/1 labels."""

    features: scipy.sparse.csr_array
    labels: scipy.sparse.csr_array


class Ranker(keras.layers.Layer):
    """The base of the models that a solver fits on tf-idf features, with no gradient descent.

    A subclass creates all its weights, not trainable, in a constructor whose arguments JSON can
    hold, so that its config and weights restore it. It uses stock TensorFlow ops alone.
    """

    is_linear = False

    @classmethod
    def fit(
        cls,
        training: Examples,
        validation: Examples,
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
