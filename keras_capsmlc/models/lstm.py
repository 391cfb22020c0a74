from typing import Any

import keras
import numpy as np

from keras_capsmlc.models.aly_recipe import ALY_OPTIONS
from keras_capsmlc.models.baseline_layers import MaxOverTime
from keras_capsmlc.models.dense_head import DenseHeadModel, dense_head
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.models.zoo_model import token_input, word_embedding
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts, require_memory

_LONGEST_MEMORY = 100


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class LSTM(DenseHeadModel):
    """An LSTM with recurrent dropout (Gal and Ghahramani 2016), a baseline in Aly et al. 2019.

    `p = sigmoid(W h + b)`, where `h` is the state after the last token, or `max(0, max_t h_t)`.

    Args:
        num_labels: The number of labels.
        vocabulary_size: The number of token ids, with 0 for padding.
        embedding_dim: The size of a word vector.
        units: The size of the state.
        dropout: The rate on the state, from one token to the next.
        pool: Whether to read each unit's largest value. Otherwise the last state is read.
        head_dropout: The rate before the last layer. None is `dropout`. Aly et al.'s code has 0.

    Input shape: `[batch, length]` token ids. Output shape: `[batch, num_labels]` probabilities.

    Example:

    >>> tuple(LSTM(num_labels=5, vocabulary_size=100)(np.array([[4, 17, 9, 0]])).shape)
    (1, 5)
    """

    starts_at_cooccurrence = True

    def __init__(
        self,
        num_labels: int,
        vocabulary_size: int,
        embedding_dim: int = 64,
        units: int = 128,
        dropout: float = 0.2,
        pool: bool = True,
        head_dropout: float | None = None,
        **kwargs: Any,
    ) -> None:
        arguments = self.arguments_of(locals())
        require_counts(num_labels=num_labels, units=units)
        require_memory(4 * units * (units + embedding_dim), "The LSTM", "Lower `units`.")
        token_ids = token_input()
        words = word_embedding(vocabulary_size, embedding_dim, mask_zero=True)(token_ids)
        # A plain RNN layer never takes the cuDNN path, whose ops a CPU server cannot run.
        cell = TiedDropoutCell(
            units, recurrent_dropout=dropout, unit_forget_bias=False, bias_initializer=_long_memory
        )
        recurrence = keras.layers.RNN(cell, return_sequences=pool, name="lstm")
        recurrence.supports_masking = True  # Keras' base RNN reads a mask, but says it does not.
        states = recurrence(words)
        rate = dropout if head_dropout is None else head_dropout
        outputs = dense_head(MaxOverTime()(states) if pool else states, num_labels, rate)
        super().__init__(token_ids, outputs, arguments, **kwargs)


@keras.saving.register_keras_serializable(package="keras_capsmlc")
def _long_memory(shape: tuple[int], dtype: str | None = None) -> Tensor:
    """Returns gate biases under which each unit starts as a running mean, over 2 to 100 tokens.

    With Keras' forget bias of 1, the last state starts blind to all but the last few tokens.
    """
    forget = np.log(np.linspace(1, _LONGEST_MEMORY - 1, shape[0] // 4))
    return keras.ops.cast(np.concatenate([-forget, forget, 0 * forget, 0 * forget]), dtype)


RECIPES = {
    "default": Recipe.of_network(LSTM, max_length=128, epochs=5, min_steps=600, learning_rate=8e-3),
    "paper": Recipe.of_network(
        LSTM,
        **ALY_OPTIONS,
        embedding_dim=300,
        units=1000,
        dropout=0.5,
        head_dropout=0.0,
        pool=False,
        epochs=25,
        min_steps=80,
        learning_rate=1e-3,
        decay=1.0,
    ),
}

BGC_OPTIONS = {"units": 1500, "learning_rate": 5e-3, "epochs": 15}
"""Turns the paper recipe's Web of Science settings into those for BlurbGenreCollection."""


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class TiedDropoutCell(keras.layers.LSTMCell):
    """An LSTM cell whose four gates share their dropout masks (Gal and Ghahramani 2016).

    `(i, f, g, o) = (x ∘ z_x) W + (h ∘ z_h) U + b`, with `z_x` and `z_h` drawn once for a text.

    Keras' own cell draws a recurrent mask for each gate, and so slices both kernels at every
    token, which costs more than the products do. Its fused path ignores `recurrent_dropout`.

    Args:
        units: The size of the state. The other arguments are those of `keras.layers.LSTMCell`.

    Input shape: `[batch, features]`. Output shape: `[batch, units]`.

    Example:

    >>> lstm = keras.layers.RNN(TiedDropoutCell(6, recurrent_dropout=0.5))
    >>> tuple(lstm(np.ones((2, 10, 4))).shape)
    (2, 6)
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(units, **kwargs)
        self.implementation = 2
        self.dropout_mask_count = None

    def call(self, inputs: Tensor, states: list[Tensor], training: bool = False) -> Tensor:
        hidden, carry = states
        if training and self.recurrent_dropout:
            hidden = hidden * self.get_recurrent_dropout_mask(hidden)
        return super().call(inputs, [hidden, carry], training=training)
