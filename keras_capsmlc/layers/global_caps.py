from typing import Any

import keras
from keras import ops

from keras_capsmlc.layers.bidirectional_gru import run_both_directions
from keras_capsmlc.layers.spaces import SPACES, mask_or_ones
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_choice
from keras_capsmlc.support.saveable import saveable


@saveable
class GlobalCaps(keras.layers.Layer):
    """Each state of a bidirectional GRU as a capsule (Chen et al. 2020, equation 8).

    `g_t = exp_0(h_t / √d)`, for the forward and the backward state at each step.

    Args:
        capsule_dim: `d`.
        stride: The words summed into one step of the GRU. The paper's is 1.
        joined: Whether the two directions, of `d / 2` units each, make one capsule.
        space: "ball", "tangent" (before `exp_0`) or "euclidean" (squashed).

    Input shape: `[batch, length, embedding_dim]`.
    Output shape: `[batch, 2 * steps, capsule_dim]`, in the order of the words, where `steps` is
    `length / stride` rounded up; `[batch, steps, capsule_dim]` if `joined`.

    Example:

    >>> GlobalCaps(32)(np.ones((1, 10, 300), "float32")).shape.as_list()
    [1, 20, 32]
    """

    def __init__(
        self,
        capsule_dim: int,
        stride: int = 1,
        joined: bool = False,
        space: str = "ball",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if stride < 1 or (joined and capsule_dim % 2):
            raise ValueError(
                "`stride` must be at least 1, and a joined `capsule_dim` must be even. "
                f"Received: stride={stride}, capsule_dim={capsule_dim}"
            )
        self.capsule_dim, self.stride, self.joined = capsule_dim, stride, joined
        self.space = require_choice("space", space, SPACES)
        self._per_step = 1 if joined else 2
        units = capsule_dim * self._per_step // 2
        gru = keras.layers.GRU(units, return_sequences=True, dtype=self.dtype_policy)
        self.gru = keras.layers.Bidirectional(gru, dtype=self.dtype_policy)

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.gru.build((input_shape[0], None, input_shape[-1]))

    def call(self, embeddings: Tensor, mask: Tensor | None = None) -> Tensor:
        present = mask_or_ones(mask, embeddings)
        steps, used = embeddings, present > 0
        if self.stride > 1:
            runs = self._runs(present)
            steps, used = ops.matmul(runs * self.stride**-0.5, embeddings), ops.any(runs, axis=-1)
        states = run_both_directions(self.gru, steps, used)
        shape = (ops.shape(steps)[0], ops.shape(steps)[1] * self._per_step, self.capsule_dim)
        features = ops.cast(ops.reshape(states, shape), "float32") * self.capsule_dim**-0.5
        return SPACES[self.space](features)

    def _runs(self, present: Tensor) -> Tensor:
        """Returns `[batch, steps, length]`: 1 where a word belongs to a step."""
        length = ops.shape(present)[1]
        steps = ops.arange((length + self.stride - 1) // self.stride)
        members = ops.equal(ops.arange(length) // self.stride, steps[:, None])
        return ops.cast(members, present.dtype) * present[:, None]

    def compute_mask(self, embeddings: Tensor, mask: Tensor | None = None) -> Tensor | None:
        if mask is None:
            return None
        if isinstance(mask, keras.KerasTensor):
            return keras.KerasTensor(self.compute_output_spec(embeddings).shape[:2], "bool")
        steps = mask if self.stride == 1 else ops.any(self._runs(ops.cast(mask, "int32")), axis=-1)
        return steps if self.joined else ops.repeat(steps, 2, axis=1)

    def compute_output_spec(self, embeddings: Tensor, mask: Tensor | None = None) -> Tensor:
        batch, length, _ = embeddings.shape
        count = length and -(-length // self.stride) * self._per_step
        return keras.KerasTensor((batch, count, self.capsule_dim))
