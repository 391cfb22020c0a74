"""Ranking metrics for `compile`. They follow the conventions of `evaluation.rank_metrics`."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_capsmlc.poincare import Tensor
from keras_capsmlc.targets import multi_hot


class _RankMetric(keras.metrics.Mean):
    """The mean, over the texts that have a label, of a figure of their best `k` labels.

    The state is a total and a count, so batches and replicas of any size add up exactly.
    """

    def __init__(self, k: int, name: str, dtype: str | None) -> None:
        if not isinstance(k, int | np.integer) or k < 1:
            raise ValueError(f"`k` must be an integer of at least 1. Received: k={k!r}")
        super().__init__(name=name, dtype=dtype)
        self.k = int(k)
        self._direction = "up"  # Read by the callbacks' `mode="auto"`.

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        y_pred = ops.convert_to_tensor(y_pred)
        y_true = ops.cast(multi_hot(y_true, y_pred.shape[-1]), self.dtype)
        _, best = ops.top_k(y_pred, min(self.k, y_pred.shape[-1]))
        sizes = ops.sum(y_true, axis=-1)
        weights = ops.cast(sizes > 0, self.dtype)
        if sample_weight is not None:
            weights *= ops.reshape(ops.cast(sample_weight, self.dtype), (-1,))
        hits = ops.take_along_axis(y_true, best, axis=-1)
        super().update_state(self._score(hits, sizes), weights)

    def _score(self, hits: Tensor, sizes: Tensor) -> Tensor:
        """Returns `[batch]` figures from `[batch, places]` hits and the numbers of true labels."""
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "k": self.k}


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class PrecisionAtK(_RankMetric):
    """P@k: `(true labels among the best k) / k`, averaged over texts.

    A text with no true label is left out. With fewer than `k` labels the divisor is still `k`.
    Of two equal scores, the label with the lower index ranks first.

    Args:
        k: How many places count.
        name: Its name in the logs. The default is `precision_at_{k}`.
        dtype: The result's type.

    Input shapes: `[batch, num_labels]` scores, and truths in any form of `TextModel`'s.

    Example:

    >>> float(PrecisionAtK(2)(np.array([[1, 0, 1]]), np.array([[0.9, 0.8, 0.1]])))
    0.5
    """

    def __init__(self, k: int = 1, name: str | None = None, dtype: str | None = None) -> None:
        super().__init__(k, name or f"precision_at_{k}", dtype)

    def _score(self, hits: Tensor, sizes: Tensor) -> Tensor:
        return ops.sum(hits, axis=-1) / self.k


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class NDCGAtK(_RankMetric):
    """nDCG@k: `Σ_r hit_r / log2(r + 1)` over ranks 1 to `k`, as a share of its best possible value.

    A perfect ranking scores 1 however few labels there are. A text with no true label is left
    out. Of two equal scores, the label with the lower index ranks first.

    Args:
        k: How many places count.
        name: Its name in the logs. The default is `ndcg_at_{k}`.
        dtype: The result's type.

    Input shapes: `[batch, num_labels]` scores, and truths in any form of `TextModel`'s.

    Example:

    >>> round(float(NDCGAtK(3)(np.array([[0, 0, 1]]), np.array([[0.9, 0.8, 0.1]]))), 2)
    0.5
    """

    def __init__(self, k: int = 5, name: str | None = None, dtype: str | None = None) -> None:
        super().__init__(k, name or f"ndcg_at_{k}", dtype)

    def _score(self, hits: Tensor, sizes: Tensor) -> Tensor:
        ranks = ops.arange(1, hits.shape[-1] + 1, dtype=self.dtype)
        discounts = 1 / ops.log2(ranks + 1)
        ideal = ops.cast(ranks <= sizes[:, None], self.dtype)
        return ops.divide_no_nan(
            ops.sum(hits * discounts, axis=-1), ops.sum(ideal * discounts, axis=-1)
        )
