import keras
from keras import ops

from keras_capsmlc.poincare import Tensor


def zero_padding(vectors: Tensor, token_ids: Tensor) -> Tensor:
    """Returns `[batch, length, dim]` vectors with zeros where `token_ids` has padding."""
    return vectors * ops.cast(ops.not_equal(token_ids, 0), vectors.dtype)[:, :, None]


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class TokenMean(keras.layers.Layer):
    """Averages vectors over a text's tokens. A text with no token gives zeros, not 0 / 0.

    Input shapes: vectors `[batch, length, dim]` and token ids `[batch, length]`.
    Output shape: `[batch, dim]`.

    Example:

    >>> TokenMean()(np.array([[[1.0], [3.0], [9.0]]]), np.array([[7, 8, 0]])).numpy().tolist()
    [[2.0]]
    """

    def call(self, vectors: Tensor, token_ids: Tensor) -> Tensor:
        present = ops.cast(ops.not_equal(token_ids, 0), vectors.dtype)
        shares = ops.divide_no_nan(present, ops.sum(present, axis=1, keepdims=True))
        return ops.matmul(shares[:, None, :], vectors)[:, 0]
