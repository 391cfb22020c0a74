from typing import Any

import keras
from keras import ops

from keras_capsmlc.layers.spaces import squash
from keras_capsmlc.layers.text_conv import TextConv
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts
from keras_capsmlc.support.saveable import saveable


@saveable
class PrimaryCaps(keras.layers.Layer):
    """Capsules from a convolution over word vectors (Aly et al. 2019, section 3).

    Channel `c` of the window that starts at token `t` is the capsule

        u = squash(relu(Σ_k x_(t+k) K_kc + b_c))

    at index `t * channels + c`. Masked tokens count as zeros, and the capsules of a window that
    holds no token are zero and masked. `K_kc` starts the same for every offset `k`.

    Args:
        channels: The number of capsules for each window.
        capsule_dim: Their dimension.
        window: The number of tokens that a capsule reads.
        pool: Whether to keep, before squashing, only each feature's largest value over the
            windows. That leaves one capsule for each channel, whatever the text's length.

    Input shape: `[batch, length, embedding_dim]`.

    Output shape: `[batch, (length - window + 1) * channels, capsule_dim]` or, with `pool`,
    `[batch, channels, capsule_dim]`.

    Example:

    >>> tuple(PrimaryCaps(channels=4, capsule_dim=8, window=3)(np.ones((2, 10, 16))).shape)
    (2, 32, 8)
    """

    def __init__(
        self,
        channels: int = 32,
        capsule_dim: int = 8,
        window: int = 3,
        pool: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_counts(channels=channels, capsule_dim=capsule_dim)
        self.channels = channels
        self.capsule_dim = capsule_dim
        self.window = window
        self.pool = pool
        self.supports_masking = True
        self.conv = TextConv(
            channels * capsule_dim,
            window,
            padding="full" if pool else "valid",
            tied_start=True,
            dtype=self.dtype_policy,
            name="conv",
        )

    def build(self, input_shape: tuple[Any, ...]) -> None:
        self.conv.build(input_shape)

    def call(self, tokens: Tensor, mask: Tensor = None) -> Tensor:
        features = self.conv(tokens, mask=mask)
        batch, windows, _ = ops.shape(features)
        if self.pool:  # Masked windows are zeros, and no feature is below that.
            features, windows = ops.max(features, axis=1), 1
        return squash(ops.reshape(features, (batch, windows * self.channels, self.capsule_dim)))

    def compute_mask(self, tokens: Tensor, mask: Tensor = None) -> Tensor:
        if mask is None:
            return None
        if self.pool:
            return ops.repeat(ops.any(mask, axis=1, keepdims=True), self.channels, axis=1)
        return ops.repeat(self.conv.compute_mask(tokens, mask), self.channels, axis=1)

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        windows = 1 if self.pool else self.conv.compute_output_shape(input_shape)[1]
        return (input_shape[0], windows and windows * self.channels, self.capsule_dim)
