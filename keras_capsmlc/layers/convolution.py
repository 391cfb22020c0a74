from keras import ops

from keras_capsmlc.poincare import Tensor


def convolve(tokens: Tensor, kernel: Tensor, padding: str = "valid") -> Tensor:
    """Convolves `[batch, length, features]` tokens with a `[window, features, filters]` kernel.

    A replica's share of a batch may be empty, and oneDNN then returns the shape of the input. So
    an empty batch is given a blank text.
    """
    batch = ops.shape(tokens)[0]
    blanks = 1 // (batch + 1)  # One or none, whether the size is a number or a tensor.
    filled = ops.pad(tokens, [[0, blanks], [0, 0], [0, 0]])
    return ops.conv(filled, kernel, padding=padding, data_format="channels_last")[:batch]
