import math
from typing import Any

import keras
from keras import ops

from keras_capsmlc import poincare
from keras_capsmlc.layers.spaces import label_rows
from keras_capsmlc.layers.true_labels import batch_loss, true_labels
from keras_capsmlc.losses import cross_entropies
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
        loss_weight: If given, the layer adds its own cross-entropy within a `TextModel`. Capsules
            whose logits are added to another layer's then learn to stand alone.
        softmax_share: Of that loss, as in `losses.CrossEntropy`.

    Call arguments:
        capsules: `[batch, k, d]`.
        candidates: The `[batch, k]` labels that they stand for. By default, all in order.

    Output shape: `[batch, k]`.

    Example:

    >>> LabelReadout(5)(np.zeros((1, 5, 8), "float32")).shape.as_list()
    [1, 5]
    """

    def __init__(
        self,
        num_labels: int,
        method: str = "projection",
        loss_weight: float = 0.0,
        softmax_share: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.num_labels = num_labels
        self.loss_weight, self.softmax_share = loss_weight, softmax_share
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

    def call(
        self, capsules: Tensor, candidates: Tensor | None = None, training: bool = False
    ) -> Tensor:
        if self.method == "projection":
            products = ops.sum(capsules * label_rows(self.kernel, candidates), axis=-1)
            logits = products * capsules.shape[-1] ** 0.5
        elif self.method == "distance":
            logits = self.scale * poincare.distance(capsules, ops.zeros_like(capsules))
        else:
            length = ops.minimum(poincare.norm(capsules)[..., 0], poincare.MAX_NORM)
            logits = self.scale * ops.log(length / (1 - length))
        logits += label_rows(self.bias, candidates)
        if training and self.loss_weight and (labels := true_labels(self.num_labels)) is not None:
            if candidates is not None:
                labels = ops.take_along_axis(labels, candidates, axis=1)
            losses = ops.sum(cross_entropies(labels, logits, self.softmax_share), axis=1)
            self.add_loss(self.loss_weight * batch_loss(losses))
        return logits

    def compute_output_shape(self, capsules_shape: tuple[int, ...]) -> tuple[int, ...]:
        return capsules_shape[:2]
