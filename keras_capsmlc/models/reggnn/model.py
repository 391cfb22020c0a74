from collections.abc import Sequence
from typing import Any, Self

import keras

from keras_capsmlc.models.common.chunk_max_pooling import ChunkMaxPooling
from keras_capsmlc.models.common.dense_head import DenseHeadModel, dense_head
from keras_capsmlc.models.common.gated_mix import GatedMix
from keras_capsmlc.models.common.ngram_features import NgramFeatures
from keras_capsmlc.models.common.pack_tokens import PackTokens
from keras_capsmlc.models.common.token_mean import TokenMean
from keras_capsmlc.models.recipe import Recipe, Task
from keras_capsmlc.models.reggnn.cooccurrence_penalty import CooccurrencePenalty
from keras_capsmlc.models.zoo_model import token_input, word_embedding
from keras_capsmlc.support.checks import require_counts


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class RegGNN(DenseHeadModel):
    """A CNN and an LSTM joined by a gate, with label co-occurrence in the loss (Xu et al. 2019).

    The CNN's maxima keep a text's most telling phrases, and the LSTM's mean state keeps its
    context. Each is projected to one size, and `p = sigmoid(W ((1 - g) local + g context) + b)`.

    The penalty needs the training labels: build the model with `for_task`, or call
    `model.get_layer("cooccurrence").adapt(labels)`.

    `docs/baselines.md` lists the departures from the authors' work.

    Args:
        num_labels: The number of labels.
        vocabulary_size: The number of token ids, padding included.
        embedding_dim: The size of a word's embedding.
        filters: The number of the CNN's filters of each width.
        widths: The filters' widths, in tokens.
        units: The size of the LSTM.
        hidden_dim: The size of the two vectors that the gate mixes.
        dropout: The share of word vectors' and of the mixture's values dropped in training.
        strength: The penalty's weight, beside a cross-entropy that is summed over labels.

    Input shape: token ids `[batch, length]`. Output shape: `[batch, num_labels]`.

    Example:

    >>> RegGNN(num_labels=3, vocabulary_size=10)(np.array([[7, 8, 0]])).shape
    TensorShape([1, 3])
    """

    def __init__(
        self,
        num_labels: int,
        vocabulary_size: int,
        embedding_dim: int = 64,
        filters: int = 48,
        widths: Sequence[int] = (1, 3, 5),
        units: int = 48,
        hidden_dim: int = 128,
        dropout: float = 0.3,
        strength: float = 0.1,
        **kwargs: Any,
    ) -> None:
        arguments = self.arguments_of(locals())
        require_counts(units=units, hidden_dim=hidden_dim)
        inputs = token_input()
        words = PackTokens()(inputs)
        vectors = word_embedding(vocabulary_size, embedding_dim)(words)
        vectors = keras.layers.Dropout(dropout)(vectors)
        local = ChunkMaxPooling(1)(
            NgramFeatures(filters, widths, name="ngrams")(vectors, words), words
        )
        # Padding comes last and the mean skips it, so the LSTM is spared the cost of a mask.
        states = keras.layers.LSTM(units, return_sequences=True, use_cudnn=False, name="lstm")(
            vectors
        )
        context = TokenMean()(states, words)
        local = keras.layers.Dense(hidden_dim, name="local")(local)
        context = keras.layers.Dense(hidden_dim, name="context")(context)
        mixed = GatedMix(name="gate")(local, context)
        outputs = dense_head(mixed, num_labels, dropout)
        outputs = CooccurrencePenalty(num_labels, strength, name="cooccurrence")(outputs)
        super().__init__(inputs, outputs, arguments, **kwargs)

    @classmethod
    def for_task(cls, task: Task, cooccurrence: bool | None = None, **options: Any) -> Self:
        model = super().for_task(task, cooccurrence, **options)
        model.get_layer("cooccurrence").adapt(task.labels)
        return model


RECIPES = {
    "default": Recipe.of_network(
        RegGNN, max_length=128, epochs=7, learning_rate=5e-3, word_dropout=0.1
    )
}
