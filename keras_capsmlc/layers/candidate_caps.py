from typing import Any

import keras
from keras import ops

from keras_capsmlc.layers.word_table import take_rows
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.saveable import saveable


@saveable
class CandidateCaps(keras.layers.Layer):
    """Makes input capsules of a text's likeliest labels, so that labels can vote for each other.

    A label's tangent vector is `σ(logit) e_j`, with a learned `e_j`: the more doubtful the
    label, the nearer its capsule lies to the origin.

    Args:
        num_labels: The number of labels.
        capsule_dim: `d`.
        count: How many of the likeliest candidates become capsules.

    Input shapes: candidates and their logits, each `[batch, k]`, with `k` at least `count`.
    Output shape: `[batch, count, d]`.

    Example:

    >>> CandidateCaps(9, 8, 2)(np.array([[4, 0, 7]]), np.zeros((1, 3))).shape.as_list()
    [1, 2, 8]
    """

    def __init__(self, num_labels: int, capsule_dim: int, count: int, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.num_labels, self.capsule_dim, self.count = num_labels, capsule_dim, count

    def build(self, candidates_shape: tuple[int, ...]) -> None:
        start = keras.initializers.RandomNormal(stddev=0.05)
        self.vectors = self.add_weight((self.num_labels, self.capsule_dim), start, name="vectors")

    def call(self, candidates: Tensor, logits: Tensor) -> Tensor:
        best, places = ops.top_k(logits, self.count)
        vectors = take_rows(self.vectors, ops.take_along_axis(candidates, places, axis=1))
        return vectors * ops.expand_dims(ops.sigmoid(best), -1)

    def compute_output_spec(self, candidates: Tensor, logits: Tensor) -> Tensor:
        return keras.KerasTensor((candidates.shape[0], self.count, self.capsule_dim))
