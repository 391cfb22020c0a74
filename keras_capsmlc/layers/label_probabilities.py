import math
from typing import Any

import keras
from keras import ops

from keras_capsmlc.layers.memory import require_memory
from keras_capsmlc.layers.settings import require_counts
from keras_capsmlc.poincare import Tensor


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class LabelProbabilities(keras.layers.Layer):
    """An output layer, `sigmoid(W x + b)`, in float32 whatever the global precision.

    The bias starts where a text has about one label. From a bias of zero, the first steps would
    spend the features on lowering every label at once.

    Args:
        num_labels: The number of labels.

    Input shape: `[batch, dim]`. Output shape: `[batch, num_labels]`.

    Example:

    >>> LabelProbabilities(3)(np.zeros((1, 8))).numpy().astype(float).round(2).tolist()
    [[0.25, 0.25, 0.25]]
    """

    def __init__(self, num_labels: int, **kwargs: Any) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        require_counts(num_labels=num_labels)
        self.num_labels = num_labels

    def build(self, input_shape: tuple[int, ...]) -> None:
        shape = input_shape[-1], self.num_labels
        require_memory(math.prod(shape), "The output layer", "Make the layer before it narrower.")
        start = keras.initializers.Constant(-math.log(self.num_labels))
        self.kernel = self.add_weight(name="kernel", shape=shape)
        self.bias = self.add_weight(name="bias", shape=shape[1:], initializer=start)

    def call(self, inputs: Tensor) -> Tensor:
        return keras.activations.sigmoid(ops.matmul(inputs, self.kernel) + self.bias)

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "num_labels": self.num_labels}
