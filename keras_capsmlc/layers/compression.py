from typing import Any

import keras
from keras import ops

from keras_capsmlc.layers.mobius_sums import sums_of_shared_terms
from keras_capsmlc.layers.spaces import mask_or_ones, squash
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_choice
from keras_capsmlc.support.saveable import saveable

_GAIN = 4.0


@saveable
class Compression(keras.layers.Layer):
    """Merges many capsules into few (Chen et al. 2020, equation 9): `u_l = ⊕_k r_lk ⊗ u_k`.

    Args:
        num_capsules: The capsules made.
        max_inputs: The input positions that have weights. Later ones are ignored.
        space: "ball", or "euclidean" for a squashed ordinary sum.

    Input shape: `[batch, inputs, d]`. Output shape: `[batch, num_capsules, d]`.

    Example:

    >>> Compression(4, max_inputs=100)(np.zeros((1, 30, 8), "float32")).shape.as_list()
    [1, 4, 8]
    """

    def __init__(
        self, num_capsules: int, max_inputs: int, space: str = "ball", **kwargs: Any
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.num_capsules, self.max_inputs = num_capsules, max_inputs
        self.space = require_choice("space", space, ("ball", "euclidean"))

    def build(self, input_shape: tuple[int, ...]) -> None:
        # Each sum starts near a mean. Ratios of random sign would hide a word behind its position.
        start = keras.initializers.RandomNormal(mean=1.0, stddev=0.5)
        self.ratios = self.add_weight((self.num_capsules, self.max_inputs), start, name="ratios")

    def call(self, capsules: Tensor, mask: Tensor | None = None) -> Tensor:
        present = ops.expand_dims(mask_or_ones(mask, capsules), -1)
        capsules = (capsules * present)[:, : self.max_inputs]
        # Scaled so that a full text's sum stays off the ball's edge, where gradients vanish.
        ratios = self.ratios[:, : ops.shape(capsules)[1]] * (_GAIN / self.max_inputs)
        if self.space == "euclidean":
            return squash(ops.einsum("lk,bkd->bld", ratios, capsules))
        return sums_of_shared_terms(capsules, ratios, self.max_inputs)

    def compute_mask(self, capsules: Tensor, mask: Tensor | None = None) -> None:
        return None

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (input_shape[0], self.num_capsules, input_shape[-1])
