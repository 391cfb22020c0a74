"""Shows a training step's labels to the layers that sample from them.

Negative sampling and teacher forcing need the labels inside the forward pass, which Keras does
not give them. `TextModel.train_step` passes them here, so no model has labels among its inputs.
"""

import contextlib
import contextvars
from collections.abc import Iterator

from keras import ops

from keras_capsmlc.poincare import Tensor

# A context variable, because MirroredStrategy traces each replica in a thread of its own.
_SHOWN: contextvars.ContextVar[tuple[Tensor, Tensor]] = contextvars.ContextVar(
    "labels", default=(None, None)
)


def multi_hot(targets: Tensor, num_labels: int) -> Tensor:
    """Returns one batch's targets as `[batch, num_labels]` float32.

    Args:
        targets: A dense or a sparse `[batch, num_labels]` of 0 to 1. Or else label ids: `[batch]`,
            ragged, or `[batch, any]` with -1 for padding.
        num_labels: The number of labels.

    Example:

    >>> np.array(multi_hot([[2, 0], [1, -1]], 3)).tolist()
    [[1.0, 0.0, 1.0], [0.0, 1.0, 0.0]]
    """
    if hasattr(targets, "to_tensor"):  # It is ragged. One more -1 tells its ids from marks.
        targets = ops.pad(targets.to_tensor(-1), [[0, 0], [0, 1]], constant_values=-1)
    targets = ops.cast(ops.convert_to_tensor(targets, sparse=False), "float32")
    if len(targets.shape) == 1:
        targets = ops.expand_dims(targets, 1)

    def from_ids() -> Tensor:
        ids = ops.cast(targets, "int32")
        texts = ops.expand_dims(ops.arange(ops.shape(ids)[0]), 1) + 0 * ids
        places = ops.reshape(ops.stack([texts, ops.maximum(ids, 0)], axis=-1), (-1, 2))
        marks = ops.reshape(ops.cast(ids >= 0, "float32"), (-1,))
        return ops.minimum(ops.scatter(places, marks, (ops.shape(ids)[0], num_labels)), 1.0)

    if targets.shape[1] not in (None, num_labels):
        return from_ids()
    has_marks = ops.all(ops.logical_and(targets >= 0, targets <= 1))
    is_multi_hot = ops.logical_and(ops.equal(ops.shape(targets)[1], num_labels), has_marks)
    return ops.cond(is_multi_hot, lambda: ops.reshape(targets, (-1, num_labels)), from_ids)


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
