import keras
from keras import ops

from keras_capsmlc.poincare import Tensor


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class ReverseTokens(keras.layers.Layer):
    """Reverses the vectors of each text's tokens, and leaves the padding after them.

    An RNN between two of these reads backwards with no mask, which would slow every step.

    Input shapes: vectors `[batch, length, dim]` and token ids `[batch, length]`, padded at the
    end alone. Output shape: `[batch, length, dim]`.

    Example:

    >>> ReverseTokens()(np.array([[[1.0], [2.0], [3.0]]]), np.array([[7, 8, 0]])).numpy().tolist()
    [[[2.0], [1.0], [3.0]]]
    """

    def call(self, vectors: Tensor, token_ids: Tensor) -> Tensor:
        lengths = ops.sum(ops.cast(ops.not_equal(token_ids, 0), "int32"), axis=1, keepdims=True)
        places = ops.arange(ops.shape(token_ids)[1], dtype="int32")
        places = ops.where(places < lengths, lengths - 1 - places, places)
        reversed_vectors = ops.take_along_axis(vectors, places[:, :, None], axis=1)
        return ops.reshape(reversed_vectors, ops.shape(vectors))

    def compute_output_shape(self, vectors_shape: tuple[int, ...]) -> tuple[int, ...]:
        return vectors_shape
