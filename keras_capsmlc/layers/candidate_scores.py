from typing import Any

import keras
from keras import ops

from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.saveable import saveable


@saveable
class CandidateScores(keras.layers.Layer):
    """Spreads the candidates' logits over all labels, as probabilities.

    Args:
        join: If true, a candidate's logit is added to the routing layer's, which other labels
            keep. If false, as in the paper, other labels get a probability of 0.

    Input shapes: the routing layer's logits `[batch, num_labels]`; the candidates and their
    capsules' logits, each `[batch, k]`. Output shape: `[batch, num_labels]`.

    Example:

    >>> CandidateScores(False)(np.ones((1, 3)), np.array([[2]]), np.zeros((1, 1))).numpy().tolist()
    [[0.0, 0.0, 0.5]]
    """

    def __init__(self, join: bool, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.join = join

    def call(self, routing_logits: Tensor, candidates: Tensor, logits: Tensor) -> Tensor:
        candidates = ops.cast(candidates, "int32")
        texts = ops.expand_dims(ops.arange(ops.shape(candidates)[0]), 1) + 0 * candidates
        places = ops.reshape(ops.stack([texts, candidates], axis=-1), (-1, 2))
        values = ops.reshape(logits if self.join else ops.sigmoid(logits), (-1,))
        spread = ops.scatter(places, values, ops.shape(routing_logits))
        return keras.activations.sigmoid(routing_logits + spread) if self.join else spread

    def compute_output_spec(self, routing_logits: Tensor, *_: Tensor) -> Tensor:
        return keras.KerasTensor(routing_logits.shape)
