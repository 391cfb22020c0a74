"""Shows a training step's labels to the layers that sample from them.

Negative sampling and teacher forcing need the labels inside the forward pass, which Keras does
not give them. `ZooModel.train_step` passes them here, so no model has labels among its inputs.
"""

import contextlib
import contextvars
from collections.abc import Iterator

from keras_capsmlc.poincare import Tensor

# A context variable, because MirroredStrategy traces each replica in a thread of its own.
_LABELS: contextvars.ContextVar[Tensor | None] = contextvars.ContextVar("labels", default=None)


def true_labels() -> Tensor | None:
    """Returns the `[batch, num_labels]` labels inside a training step, and None elsewhere."""
    return _LABELS.get()


@contextlib.contextmanager
def showing_labels(labels: Tensor) -> Iterator[None]:
    """Shows a batch's `[batch, num_labels]` labels to the layers that are called within the block.

    A model of your own needs this if it holds `AdaptiveRouting`, or a zoo model that has one.

    Example:

    >>> class Mine(keras.Model):
    ...     def train_step(self, data):
    ...         with showing_labels(data[1]):
    ...             return super().train_step(data)
    """
    token = _LABELS.set(labels)
    try:
        yield
    finally:
        _LABELS.reset(token)
