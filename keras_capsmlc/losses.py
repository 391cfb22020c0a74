"""Losses for capsule networks."""

from typing import Any

import keras
from keras import ops

from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.saveable import saveable


@saveable
class MarginLoss(keras.losses.Loss):
    """The margin loss of Sabour et al. 2017 (equation 4), summed over a text's labels.

    `Σ_j y_j max(0, m⁺ - p_j)² + λ (1 - y_j) max(0, p_j - m⁻)²`

    Args:
        positive_margin: `m⁺`. A true label that scores above it costs nothing.
        negative_margin: `m⁻`. A false label that scores below it costs nothing.
        negative_weight: `λ`, which keeps the many false labels from outweighing the true ones.
        name: The loss's name.

    Input shapes: `[batch, num_labels]` truths and probabilities.

    Example:

    >>> round(float(MarginLoss()(np.array([[1, 0]]), np.array([[0.5, 0.5]]))), 2)
    0.24
    """

    def __init__(
        self,
        positive_margin: float = 0.9,
        negative_margin: float = 0.1,
        negative_weight: float = 0.5,
        name: str = "margin_loss",
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        if not 0 <= negative_margin <= positive_margin <= 1:
            raise ValueError(
                "The margins must satisfy 0 <= `negative_margin` <= `positive_margin` <= 1. "
                f"Received: negative_margin={negative_margin}, positive_margin={positive_margin}"
            )
        if not negative_weight >= 0:
            raise ValueError(
                f"`negative_weight` must be at least 0. Received: negative_weight={negative_weight}"
            )
        self.positive_margin = positive_margin
        self.negative_margin = negative_margin
        self.negative_weight = negative_weight

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        too_low = ops.square(ops.relu(self.positive_margin - y_pred))
        too_high = ops.square(ops.relu(y_pred - self.negative_margin))
        return ops.sum(y_true * too_low + self.negative_weight * (1 - y_true) * too_high, axis=-1)
