"""The forms in which a batch's true labels may come."""

from keras import ops

from keras_capsmlc.poincare import Tensor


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
