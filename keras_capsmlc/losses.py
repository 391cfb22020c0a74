"""Losses for capsule networks."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.saveable import saveable
from keras_capsmlc.targets import multi_hot


class _LabelLoss(keras.losses.Loss):
    def __call__(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> Tensor:
        labels = ops.convert_to_tensor(y_pred).shape[-1]
        return super().__call__(
            y_true if labels is None else multi_hot(y_true, labels), y_pred, sample_weight
        )


@saveable
class CrossEntropy(_LabelLoss):
    """Binary cross-entropy, summed over a text's labels, and mixed with the softmax one.

    `Σ_j w_j [(1 - s) bce(y_j, p_j) - s y_j log softmax(logit p)_j]`. The softmax term trains the
    ranking, and the binary term keeps the scores probabilities.

    Args:
        softmax_share: `s`, from 0 to 1.
        label_weights: `w`, one for each label. By default they are all 1.
        name: The loss's name.

    Input shapes: `[batch, num_labels]` probabilities, and truths in any form of `TextModel`'s.

    Example:

    >>> round(float(CrossEntropy()(np.array([[1, 0]]), np.array([[0.5, 0.5]]))), 2)
    1.39
    """

    def __init__(
        self,
        softmax_share: float = 0.0,
        label_weights: Sequence[float] | None = None,
        name: str = "cross_entropy",
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **{"dtype": "float32", **kwargs})
        if not 0 <= softmax_share <= 1:
            raise ValueError(f"`softmax_share` must be from 0 to 1. Received: {softmax_share=}")
        self.softmax_share = softmax_share
        self.label_weights = None if label_weights is None else list(map(float, label_weights))

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        logits = getattr(y_pred, "_keras_logits", None)  # Keras' sigmoid keeps its input.
        if logits is None:
            chances = ops.clip(y_pred, 1e-7, 1 - 1e-7)
            logits = ops.log(chances / (1 - chances))
        terms = cross_entropies(y_true, ops.cast(logits, self.dtype), self.softmax_share)
        if self.label_weights is not None:
            terms *= ops.convert_to_tensor(self.label_weights, self.dtype)
        return ops.sum(terms, axis=-1)


def cross_entropies(truth: Tensor, logits: Tensor, softmax_share: float = 0.0) -> Tensor:
    """Returns the `[batch, labels]` terms of `CrossEntropy`, from logits."""
    terms = (1 - softmax_share) * ops.softplus(logits)
    if not softmax_share:
        return terms - truth * logits
    return terms - truth * (logits - softmax_share * ops.logsumexp(logits, axis=-1, keepdims=True))


@saveable
class MarginLoss(_LabelLoss):
    """The margin loss of Sabour et al. 2017 (equation 4), summed over a text's labels.

    `Σ_j y_j max(0, m⁺ - p_j)² + λ (1 - y_j) max(0, p_j - m⁻)²`

    Args:
        positive_margin: `m⁺`. A true label that scores above it costs nothing.
        negative_margin: `m⁻`. A false label that scores below it costs nothing.
        negative_weight: `λ`, which keeps the many false labels from outweighing the true ones.
        name: The loss's name.

    Input shapes: `[batch, num_labels]` probabilities, and truths in any form of `TextModel`'s.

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
