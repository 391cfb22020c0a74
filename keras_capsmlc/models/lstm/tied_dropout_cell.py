from typing import Any

import keras

from keras_capsmlc.poincare import Tensor


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class TiedDropoutCell(keras.layers.LSTMCell):
    """An LSTM cell whose four gates share their dropout masks (Gal and Ghahramani 2016).

    `(i, f, g, o) = (x ∘ z_x) W + (h ∘ z_h) U + b`, with `z_x` and `z_h` drawn once for a text.

    Keras' own cell draws a recurrent mask for each gate, and so slices both kernels at every
    token, which costs more than the products do. Its fused path ignores `recurrent_dropout`.

    Args:
        units: The size of the state. The other arguments are those of `keras.layers.LSTMCell`.

    Input shape: `[batch, features]`. Output shape: `[batch, units]`.

    Example:

    >>> lstm = keras.layers.RNN(TiedDropoutCell(6, recurrent_dropout=0.5))
    >>> tuple(lstm(np.ones((2, 10, 4))).shape)
    (2, 6)
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.implementation = 2
        self.dropout_mask_count = None

    def call(self, inputs: Tensor, states: list[Tensor], training: bool = False) -> Tensor:
        hidden, carry = states
        if training and self.recurrent_dropout:
            hidden = hidden * self.get_recurrent_dropout_mask(hidden)
        return super().call(inputs, [hidden, carry], training=training)
