from typing import Any

import keras
import numpy as np
from keras import ops

from keras_capsmlc.errors import InputError
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_choice, require_counts, require_memory
from keras_capsmlc.support.saveable import saveable

# From this window up, and at a known length, the frequency domain is the cheaper way.
_WIDE_WINDOW = 16
_MAX_SPECTRAL_LENGTH = 256


@saveable
class TextConv(keras.layers.Layer):
    """A masked convolution over tokens: `y_t = relu(Σ_k x_(t+k) K_k + b)`.

    Masked tokens count as zeros. A window that holds no token is masked, and gives zeros.

    Args:
        filters: The number of output features.
        window: The number of tokens that each output reads.
        padding: `"valid"` keeps the windows that lie inside the input. `"full"` keeps every
            window that overlaps it, so a text's windows do not depend on the padding around it.
        tied_start: Whether every `K_k` starts as the same matrix, so that a window starts as a
            bag of words. Otherwise a wide window must learn each word at each offset.

    Input shape: `[batch, length, features]`.

    Output shape: `[batch, length - window + 1, filters]` for `"valid"`, and
    `[batch, length + window - 1, filters]` for `"full"`.

    Example:

    >>> tuple(TextConv(6, window=3)(np.ones((2, 10, 4))).shape)
    (2, 12, 6)
    """

    def __init__(
        self,
        filters: int,
        window: int,
        padding: str = "full",
        tied_start: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_counts(filters=filters, window=window)
        self.filters = filters
        self.window = window
        self.padding = require_choice("padding", padding, ("full", "valid"))
        self.tied_start = tied_start
        self.supports_masking = True
        self._margin = window - 1 if padding == "full" else 0

    def build(self, input_shape: tuple[Any, ...]) -> None:
        _, length, features = input_shape
        if self.padding == "valid" and length is not None and length < self.window:
            raise InputError(
                f"`window` must be at most the {length} tokens that are read. "
                f"Received: window={self.window}"
            )
        require_memory(
            self.window * features * self.filters,
            "The convolution",
            "Lower `window`, `embedding_dim` or the number of filters or channels.",
        )
        self.kernel = self.add_weight(
            shape=(self.window, features, self.filters),
            initializer=_tied_glorot if self.tied_start else "glorot_uniform",
            name="kernel",
        )
        self.bias = self.add_weight(shape=(self.filters,), initializer="zeros", name="bias")

    def call(self, tokens: Tensor, mask: Tensor = None) -> Tensor:
        if mask is not None:
            tokens = tokens * ops.cast(mask, tokens.dtype)[..., None]
        tokens = self._pad(tokens)
        length = tokens.shape[1]
        if self.window >= _WIDE_WINDOW and length is not None and length <= _MAX_SPECTRAL_LENGTH:
            outputs = _spectral_conv(tokens, self.kernel)
        else:
            outputs = convolve(tokens, self.kernel)
        outputs = ops.relu(outputs + self.bias)
        if mask is None:
            return outputs
        return outputs * ops.cast(self.compute_mask(tokens, mask), outputs.dtype)[..., None]

    def compute_mask(self, tokens: Tensor, mask: Tensor = None) -> Tensor:
        if mask is None:
            return None
        present = self._pad(ops.expand_dims(ops.cast(mask, "float32"), -1))
        found = ops.max_pool(present, self.window, strides=1, data_format="channels_last")
        return ops.greater(ops.squeeze(found, -1), 0)

    def _pad(self, x: Tensor) -> Tensor:
        return ops.pad(x, [[0, 0], [self._margin] * 2, [0, 0]]) if self._margin else x

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        batch, length, _ = input_shape
        windows = None if length is None else length + 2 * self._margin - self.window + 1
        return (batch, windows, self.filters)


def _tied_glorot(shape: tuple[int, ...], dtype: str | None = None) -> Tensor:
    return ops.stack([keras.initializers.GlorotUniform()(shape[1:], dtype)] * shape[0])


def _spectral_conv(tokens: Tensor, kernel: Tensor) -> Tensor:
    """Returns the valid convolution as `IDFT(DFT(tokens) · conj(DFT(kernel)))`.

    The transform is circular, but the valid windows are those that do not wrap. For a window of
    50 over 100 tokens it takes an eighth of the multiplications. The transforms are matrix
    products, which every runtime has and which are fast at these lengths.
    """
    window, features, filters = kernel.shape
    batch, length = ops.shape(tokens)[0], tokens.shape[1]
    bins, windows = length // 2 + 1, length - window + 1
    angles = 2 * np.pi / length * np.outer(np.arange(bins), np.arange(length))
    waves = np.stack([np.cos(angles), np.sin(angles)], axis=1)  # [bins, 2, length]
    # Each bin stands for its mirror image too, unless it is its own.
    shares = np.where(2 * np.arange(bins) % length == 0, 1, 2)[:, None, None] / length

    def transform(matrix: np.ndarray, x: Tensor) -> Tensor:
        return ops.tensordot(ops.convert_to_tensor(matrix, tokens.dtype), x, axes=1)

    cos, sin = ops.unstack(transform(waves, ops.transpose(tokens, (1, 0, 2))), 2, axis=1)
    # A complex product as a real one: [cos, sin; sin, -cos] times the kernel's [cos; sin].
    blocks = ops.concatenate(
        [ops.concatenate([cos, sin], axis=2), ops.concatenate([sin, -cos], axis=2)], axis=1
    )
    spectrum = ops.reshape(transform(waves[..., :window], kernel), (bins, 2 * features, filters))
    product = ops.reshape(ops.matmul(blocks, spectrum), (2 * bins, batch, filters))
    inverse = (shares * waves)[..., :windows].reshape(2 * bins, windows).T
    return ops.transpose(transform(inverse, product), (1, 0, 2))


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
