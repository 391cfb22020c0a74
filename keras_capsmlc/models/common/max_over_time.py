from typing import Any

import keras
from keras import ops

from keras_capsmlc.poincare import Tensor


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class MaxOverTime(keras.layers.Layer):
    """Each feature's largest value over the unmasked positions: `max(0, max_t x_t)`.

    The floor of zero gives a text with no token an answer.

    Input shape: `[batch, length, features]`. Output shape: `[batch, features]`.

    Example:

    >>> MaxOverTime()(np.array([[[1.0, -2.0], [3.0, -1.0]]])).numpy().tolist()
    [[3.0, 0.0]]
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def call(self, features: Tensor, mask: Tensor = None) -> Tensor:
        if mask is not None:
            features = features * ops.cast(mask, features.dtype)[..., None]
        return ops.relu(ops.max(features, axis=1))

    def compute_mask(self, features: Tensor, mask: Tensor = None) -> None:
        return None

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return (input_shape[0], input_shape[2])
