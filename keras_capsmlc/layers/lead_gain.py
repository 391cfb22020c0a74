from typing import Any

import keras
from keras import ops

from keras_capsmlc.layers.spaces import by_place
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts
from keras_capsmlc.support.saveable import saveable

# A gain is one number that must move far, so it learns this many times faster than the rest.
_PACE = 4.0


@saveable
class LeadGain(keras.layers.Layer):
    """Learns how much more each of a text's first words counts: they are often its title.

    Args:
        words: How many places have a gain. Later words are left as they are.

    Input and output shape: `[batch, length, dim]`.

    Example:

    >>> LeadGain(16)(np.ones((1, 30, 8), "float32")).shape.as_list()
    [1, 30, 8]
    """

    def __init__(self, words: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        require_counts(words=words)
        self.words, self.supports_masking = words, True

    def build(self, input_shape: tuple[int, ...]) -> None:
        self.gains = self.add_weight((self.words,), "zeros", name="gains")

    def call(self, embeddings: Tensor) -> Tensor:
        gains = ops.exp(_PACE * by_place(self.gains, ops.shape(embeddings)[1]))
        return embeddings * gains[:, None]

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape
