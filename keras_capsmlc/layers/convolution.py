from keras import ops

from keras_capsmlc.poincare import Tensor


def convolve(tokens: Tensor, kernel: Tensor, padding: str = "valid") -> Tensor:
    """Convolves `[batch, length, features]` tokens with a `[window, features, filters]` kernel."""
    found = ops.conv(_never_empty(tokens), kernel, padding=padding, data_format="channels_last")
    return found[: ops.shape(tokens)[0]]


def convolve_channels(tokens: Tensor, kernel: Tensor) -> Tensor:
    """Convolves each channel alone with its column of a centred `[window, channels]` kernel."""
    found = ops.depthwise_conv(
        _never_empty(tokens), kernel[..., None], padding="same", data_format="channels_last"
    )
    return found[: ops.shape(tokens)[0]]


def _never_empty(tokens: Tensor) -> Tensor:
    """Gives an empty batch a blank text.

    A replica's share of a batch may be empty, and oneDNN then returns the shape of the input.
    """
    blanks = 1 // (ops.shape(tokens)[0] + 1)  # One or none, be the size a number or a tensor.
    return ops.pad(tokens, [[0, blanks], [0, 0], [0, 0]])
