from typing import Any

import keras
from keras import ops

from keras_capsmlc.poincare import Tensor, norm


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class CapsuleLength(keras.layers.Layer):
    """Reads squashed capsules as probabilities: `p_j = |v_j|`, in float32 under mixed precision.

    Input shape: `[batch, capsules, capsule_dim]`. Output shape: `[batch, capsules]`.

    Example:

    >>> CapsuleLength()(np.array([[[0.0, -0.5]]])).numpy().tolist()
    [[0.5]]
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dtype_policy = self.variable_dtype
        self.supports_masking = True

    def call(self, capsules: Tensor) -> Tensor:
        # Rounding can take the length of a saturated capsule just past 1.
        return ops.minimum(norm(capsules)[..., 0], 1.0)

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return input_shape[:-1]
