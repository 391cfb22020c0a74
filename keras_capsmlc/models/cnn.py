from collections.abc import Sequence
from typing import Any

import keras

from keras_capsmlc.errors import InputError
from keras_capsmlc.layers.text_conv import TextConv
from keras_capsmlc.models.aly_recipe import ALY_OPTIONS, limit_norm
from keras_capsmlc.models.baseline_layers import MaxOverTime
from keras_capsmlc.models.dense_head import DenseHeadModel, dense_head
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.models.zoo_model import token_input, word_embedding
from keras_capsmlc.support.checks import require_counts


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class CNN(DenseHeadModel):
    """Kim's (2014) convolutional network, a baseline in Aly et al. 2019.

    `p = sigmoid(W [max_t relu(conv_w(x)_t) for each window w] + b)`

    Args:
        num_labels: The number of labels.
        vocabulary_size: The number of token ids, with 0 for padding.
        embedding_dim: The size of a word vector.
        filters: The number of filters for each window.
        windows: The windows' widths, in tokens.
        dropout: The rate on the pooled features.
        max_norm: Training keeps each of the convolution's weights, as a vector along the window,
            within this length. Aly et al.'s code has 3.

    Input shape: `[batch, length]` token ids. Output shape: `[batch, num_labels]` probabilities.

    Example:

    >>> tuple(CNN(num_labels=5, vocabulary_size=100)(np.array([[4, 17, 9, 0]])).shape)
    (1, 5)
    """

    starts_at_cooccurrence = True

    def __init__(
        self,
        num_labels: int,
        vocabulary_size: int,
        embedding_dim: int = 64,
        filters: int = 128,
        windows: Sequence[int] = (1, 2, 3),
        dropout: float = 0.3,
        max_norm: float | None = None,
        **kwargs: Any,
    ) -> None:
        arguments = self.arguments_of(locals())
        require_counts(num_labels=num_labels)
        if not isinstance(windows, Sequence) or not windows:
            raise InputError(f"`windows` must list one width or more. Received: windows={windows}")
        token_ids = token_input()
        words = word_embedding(vocabulary_size, embedding_dim, mask_zero=True)(token_ids)
        pooled = []
        for place, window in enumerate(windows):
            convolution = TextConv(filters, window, name=f"convolution_{place}")
            pooled.append(MaxOverTime()(convolution(words)))
            limit_norm(convolution.kernel, max_norm)
        outputs = dense_head(keras.ops.concatenate(pooled, axis=-1), num_labels, dropout)
        super().__init__(token_ids, outputs, arguments, **kwargs)


RECIPES = {
    "default": Recipe.of_network(CNN, max_length=160, epochs=10, min_steps=600, learning_rate=4e-3),
    "paper": Recipe.of_network(
        CNN,
        **ALY_OPTIONS,
        embedding_dim=300,
        filters=1000,
        windows=[3, 4, 5],
        dropout=0.5,
        max_norm=3.0,
        epochs=20,
        min_steps=60,
        learning_rate=1e-3,
        decay=1.0,
    ),
}

BGC_OPTIONS = {"filters": 1500, "learning_rate": 5e-4, "decay": 0.9, "epochs": 30}
"""Turns the paper recipe's Web of Science settings into those for BlurbGenreCollection."""
