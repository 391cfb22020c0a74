import math
from typing import Any

import keras
from keras import ops

from keras_capsmlc import poincare
from keras_capsmlc.layers.spaces import label_rows
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_choice
from keras_capsmlc.support.saveable import saveable


@saveable
class LabelReadout(keras.layers.Layer):
    """Turns label capsules into logits.

    Args:
        num_labels: The number of labels.
        method: "projection" is `√d w_j · v_j + b_j`. "distance" is `a d(v_j, 0) + b_j`: Chen et
            al.'s equation 18, with the scale and bias that let a probability fall below a half.
            "length" is `a logit(|v_j|) + b_j`, for a squashed capsule, whose length is a chance.

    Call arguments:
        capsules: `[batch, k, d]`.
        candidates: The `[batch, k]` labels that they stand for. By default, all in order.

    Output shape: `[batch, k]`.

    Example:

    >>> LabelReadout(5)(np.zeros((1, 5, 8), "float32")).shape.as_list()
    [1, 5]
    """

    def __init__(self, num_labels: int, method: str = "projection", **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.num_labels = num_labels
        self.method = require_choice("method", method, ("projection", "distance", "length"))

    def build(self, capsules_shape: tuple[int, ...]) -> None:
        one_label = keras.initializers.Constant(-math.log(self.num_labels))
        self.bias = self.add_weight((self.num_labels,), one_label, name="bias")
        if self.method == "projection":
            start = keras.initializers.RandomNormal(stddev=0.02)
            self.kernel = self.add_weight(
                (self.num_labels, capsules_shape[-1]), start, name="kernel"
            )
        else:
            slope = keras.initializers.Constant(4.0 if self.method == "distance" else 1.0)
            self.scale = self.add_weight((), slope, name="scale")

    def call(self, capsules: Tensor, candidates: Tensor | None = None) -> Tensor:
        if self.method == "projection":
            products = ops.sum(capsules * label_rows(self.kernel, candidates), axis=-1)
            logits = products * capsules.shape[-1] ** 0.5
        elif self.method == "distance":
            logits = self.scale * poincare.distance(capsules, ops.zeros_like(capsules))
        else:
            length = ops.minimum(poincare.norm(capsules)[..., 0], poincare.MAX_NORM)
            logits = self.scale * ops.log(length / (1 - length))
        return logits + label_rows(self.bias, candidates)

    def compute_output_shape(self, capsules_shape: tuple[int, ...]) -> tuple[int, ...]:
        return capsules_shape[:2]
