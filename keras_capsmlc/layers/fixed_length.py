import keras
from keras import ops

from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts
from keras_capsmlc.support.saveable import saveable


@saveable
class FixedLength(keras.layers.Layer):
    """Cuts or zero-pads token ids to one length, for layers with a weight for each position.

    Args:
        length: The length of the output.

    Input shape: `[batch, any length]`. Output shape: `[batch, length]`.

    Example:

    >>> FixedLength(4)(np.array([[7, 8]])).numpy().tolist()
    [[7, 8, 0, 0]]
    """

    def __init__(self, length: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        require_counts(length=length)
        self.length = length

    def call(self, token_ids: Tensor) -> Tensor:
        padded = ops.pad(token_ids, [[0, 0], [0, self.length]])
        return ops.reshape(padded[:, : self.length], (-1, self.length))

    def compute_output_spec(self, token_ids: Tensor) -> keras.KerasTensor:
        return keras.KerasTensor((token_ids.shape[0], self.length), dtype=token_ids.dtype)
