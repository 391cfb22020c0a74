import keras
from keras import ops

from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts

# A prime, and small enough that its product with any int32 fits an int64.
_MULTIPLIER = 2_654_435_761


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class HashedBigrams(keras.layers.Layer):
    """Gives the pair of each token and the next an id, by the hashing trick.

    `id(a, b) = 1 + (2654435761 a + b) mod buckets`, and 0 where either token is padding.

    Args:
        buckets: The number of ids, besides 0.

    Input shape: `[batch, length]`. Output shape: `[batch, length]`.

    Example:

    >>> HashedBigrams(100)(np.array([[1, 2, 1, 2, 0]])).numpy().tolist()
    [[64, 24, 64, 0, 0]]
    """

    def __init__(self, buckets: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        require_counts(buckets=buckets)
        self.buckets = buckets

    def call(self, token_ids: Tensor) -> Tensor:
        # The length is kept: TensorFlow can crash in training on a batch with no columns.
        wide = ops.pad(ops.cast(token_ids, "int64"), [[0, 0], [0, 1]])
        first, second = wide[:, :-1], wide[:, 1:]
        hashed = ops.cast(1 + (first * _MULTIPLIER + second) % self.buckets, "int32")
        return ops.where(ops.minimum(first, second) > 0, hashed, 0)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "buckets": self.buckets}
