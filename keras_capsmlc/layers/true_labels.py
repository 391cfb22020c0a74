"""Shows a training step's labels to the layers that sample from them.

Negative sampling and teacher forcing need the labels inside the forward pass, which Keras does
not give them. `TextModel.train_step` passes them here, so no model has labels among its inputs.
"""

import contextlib
import contextvars
from collections.abc import Iterator

from keras import ops

from keras_capsmlc.poincare import Tensor
from keras_capsmlc.targets import multi_hot

# A context variable, because MirroredStrategy traces each replica in a thread of its own.
_SHOWN: contextvars.ContextVar[tuple[Tensor, Tensor]] = contextvars.ContextVar(
    "labels", default=(None, None)
)


def true_labels(num_labels: int) -> Tensor | None:
    """Returns the `[batch, num_labels]` labels inside a training step, and None elsewhere."""
    labels = _SHOWN.get()[0]
    return None if labels is None else multi_hot(labels, num_labels)


def batch_loss(losses: Tensor, sample_weight: Tensor | None = None) -> Tensor:
    """Returns the mean of a layer's `[batch]` losses, each times its text's weight in this step."""
    weights = _SHOWN.get()[1] if sample_weight is None else sample_weight
    if weights is not None:
        losses *= ops.reshape(ops.cast(weights, losses.dtype), (-1,))
    texts = ops.cast(ops.shape(losses)[0], losses.dtype)  # A replica may have none.
    return ops.sum(losses) / ops.maximum(texts, 1)


@contextlib.contextmanager
def showing_labels(labels: Tensor, sample_weight: Tensor | None = None) -> Iterator[None]:
    """Shows a batch's labels to the layers that are called within the block.

    A `TextModel` does so itself. Any other model needs this if it holds `AdaptiveRouting`, or a
    zoo model that has one.

    Args:
        labels: `[batch, num_labels]`, dense or sparse, or label ids with -1 for padding.
        sample_weight: `[batch]`: how much each text counts in the layers' own losses.

    Yields:
        Nothing: it is for `with`.

    Example:

    >>> class Mine(keras.Model):
    ...     def train_step(self, data):
    ...         with showing_labels(*data[1:]):
    ...             return super().train_step(data)
    """
    token = _SHOWN.set((labels, sample_weight))
    try:
        yield
    finally:
        _SHOWN.reset(token)
