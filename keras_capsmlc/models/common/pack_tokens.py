import keras
from keras import ops

from keras_capsmlc.poincare import Tensor


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class PackTokens(keras.layers.Layer):
    """Moves each text's tokens to the front, and drops the columns that hold only padding.

    Later layers then find padding at the end alone, and spend no time on a length that no text
    has. One column always stays, because convolutions and RNNs cannot read zero positions.

    Input shape: `[batch, length]`. Output shape: `[batch, longest text or 1]`.

    Example:

    >>> PackTokens()(np.array([[0, 7, 0, 8], [9, 0, 0, 0]])).numpy().tolist()
    [[7, 8], [9, 0]]
    """

    def call(self, token_ids: Tensor) -> Tensor:
        token_ids = ops.pad(token_ids, [[0, 0], [0, 1]])
        length = ops.shape(token_ids)[1]
        padding = ops.cast(ops.equal(token_ids, 0), "int32")
        order = ops.argsort(ops.arange(length, dtype="int32") + length * padding, axis=1)
        longest = ops.max(length - ops.sum(padding, axis=1), initial=1)
        return ops.take_along_axis(token_ids, order, axis=1)[:, :longest]

    def compute_output_spec(self, token_ids: Tensor) -> keras.KerasTensor:
        return keras.KerasTensor((token_ids.shape[0], None), dtype=token_ids.dtype)
