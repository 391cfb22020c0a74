import keras
from keras import ops

from keras_capsmlc.poincare import Tensor

_BINARY_SHARE = 0.3


class ShortlistLoss(keras.losses.Loss):
    """The loss of `ShortlistCaps`: softmax cross-entropy, and a little of the binary one.

    The softmax term trains the ranking, and the binary term keeps the logits on one scale.

    `y_true` is `[batch, k, 2]`: whether each candidate is true, and its offset. A candidate from
    outside the linear layer's shortlist stands for the many that were not drawn, and its offset
    is the log of how many. The words' logit gets that offset, as in sampled softmax. The
    labels' logit skips such a candidate, since it has no linear logit to add to.
    """

    def __init__(self) -> None:
        super().__init__(dtype="float32")

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        truth, offsets = ops.unstack(y_true, 2, axis=-1)
        from_words, from_labels = ops.unstack(y_pred, 2, axis=-1)
        listed = ops.cast(offsets == 0, "float32")
        return _both(truth, from_words + offsets) + _both(
            truth * listed, from_labels + (listed - 1) * 1e4
        )


def _both(truth: Tensor, logits: Tensor) -> Tensor:
    binary = ops.softplus(logits) - truth * logits
    return ops.sum(_BINARY_SHARE * binary - truth * ops.log_softmax(logits), axis=1)
