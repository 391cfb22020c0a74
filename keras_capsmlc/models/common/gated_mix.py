import keras
from keras import ops

from keras_capsmlc.poincare import Tensor


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class GatedMix(keras.layers.Layer):
    """Mixes two vectors, element by element, in shares that depend on both.

    `g = sigmoid(W [a; b] + bias)`, and the output is `(1 - g) a + g b`.

    Input shapes: two of `[..., dim]`. Output shape: `[..., dim]`.

    Example:

    >>> GatedMix()(np.zeros((2, 8)), np.ones((2, 8))).shape
    TensorShape([2, 8])
    """

    def build(self, first_shape: tuple[int, ...]) -> None:
        dim = first_shape[-1]
        self.kernel = self.add_weight(name="kernel", shape=(2 * dim, dim))
        self.bias = self.add_weight(name="bias", shape=(dim,), initializer="zeros")

    def call(self, first: Tensor, second: Tensor) -> Tensor:
        both = ops.concatenate([first, second], axis=-1)
        gate = ops.sigmoid(ops.matmul(both, self.kernel) + self.bias)
        return (1.0 - gate) * first + gate * second
