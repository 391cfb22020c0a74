from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_capsmlc.poincare import Tensor


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class JoinCapsules(keras.layers.Layer):
    """Joins sets of capsules and their masks. `Concatenate` widens each mask to `d` to do so.

    Input shapes: a list of `[batch, n_i, d]`. Output shape: `[batch, Σ n_i, d]`.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})

    def call(self, sets: Sequence[Tensor]) -> Tensor:
        return ops.concatenate(sets, axis=1)

    def compute_mask(self, sets: Sequence[Tensor], mask: Any = None) -> Tensor | None:
        return None if mask is None or mask[0] is None else ops.concatenate(mask, axis=1)
