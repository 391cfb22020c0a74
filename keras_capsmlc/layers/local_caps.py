from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_capsmlc.layers.spaces import SPACES, mask_or_ones
from keras_capsmlc.layers.text_conv import convolve, convolve_channels
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_choice
from keras_capsmlc.support.saveable import saveable


@saveable
class LocalCaps(keras.layers.Layer):
    """One capsule for each window of words (Chen et al. 2020, equations 6 and 7).

    `l_t = exp_0(relu(K ∘ E[t : t + k]) / √d)`. The `√d` keeps capsules off the ball's edge.

    Args:
        capsule_dim: `d`, the number of channels.
        windows: The window sizes `k`. Each word starts one window of each size.
        depthwise: The fast form. Channel `c` reads only channel `c` of the embeddings, which
            must have `capsule_dim` channels; the window is centred, and there is no ReLU.
        space: "ball", "tangent" (before `exp_0`) or "euclidean" (squashed).

    Input shape: `[batch, length, embedding_dim]`.
    Output shape: `[batch, length * len(windows), capsule_dim]`, in the order of the words.

    Example:

    >>> LocalCaps(32, windows=(2, 4, 8))(np.ones((1, 10, 300), "float32")).shape.as_list()
    [1, 30, 32]
    """

    def __init__(
        self,
        capsule_dim: int,
        windows: Sequence[int] = (2, 4, 8),
        depthwise: bool = False,
        space: str = "ball",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if not windows or min(windows) < 1:
            raise ValueError(f"`windows` must be sizes of 1 or more. Received: windows={windows}")
        self.capsule_dim, self.windows, self.depthwise = capsule_dim, tuple(windows), depthwise
        self.space = require_choice("space", space, SPACES)

    def build(self, input_shape: tuple[int, ...]) -> None:
        channels = input_shape[-1]
        if self.depthwise and channels != self.capsule_dim:
            raise ValueError(
                f"Depthwise capsules need embeddings of {self.capsule_dim} channels. "
                f"Received: input_shape={input_shape}"
            )
        self.kernels = [
            self.add_weight((size, channels), keras.initializers.RandomNormal(stddev=0.1))
            if self.depthwise
            else self.add_weight((size, channels, self.capsule_dim), "he_normal")
            for size in self.windows
        ]

    def call(self, embeddings: Tensor, mask: Tensor | None = None) -> Tensor:
        present = ops.expand_dims(mask_or_ones(mask, embeddings), -1)
        words = embeddings * (present * self.capsule_dim**-0.5)
        window = self._by_channel if self.depthwise else self._convolve
        features = [window(words, kernel) for kernel in self.kernels]
        if len(features) > 1:
            shape = (ops.shape(words)[0], ops.shape(words)[1] * len(features), self.capsule_dim)
            features = [ops.reshape(ops.stack(features, axis=2), shape)]
        return SPACES[self.space](ops.cast(features[0], "float32"))

    def _convolve(self, words: Tensor, kernel: Tensor) -> Tensor:
        return ops.relu(
            convolve(ops.pad(words, [[0, 0], [0, kernel.shape[0] - 1], [0, 0]]), kernel)
        )

    def _by_channel(self, words: Tensor, kernel: Tensor) -> Tensor:
        if kernel.shape[0] == 1:
            return words * (kernel + 1)
        # A capsule starts as its middle word.
        middle = np.arange(kernel.shape[0])[:, None] == (kernel.shape[0] - 1) // 2
        return convolve_channels(words, kernel + ops.cast(middle, words.dtype))

    def compute_mask(self, embeddings: Tensor, mask: Tensor | None = None) -> Tensor | None:
        if mask is None or len(self.windows) == 1:
            return mask
        return ops.repeat(mask, len(self.windows), axis=1)

    def compute_output_spec(self, embeddings: Tensor, **_: Any) -> Tensor:
        batch, length, _ = embeddings.shape
        return keras.KerasTensor((batch, length and length * len(self.windows), self.capsule_dim))
