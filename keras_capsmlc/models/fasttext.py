from typing import Any

import keras
from keras import ops

from keras_capsmlc.layers.word_table import WordTable
from keras_capsmlc.models.baseline_layers import PackTokens, TokenMean
from keras_capsmlc.models.dense_head import DenseHeadModel, dense_head
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.models.zoo_model import token_input, word_embedding
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts, require_memory

_BUCKETS_PER_WORD = 5
# A prime, and small enough that its product with any int32 fits an int64.
_MULTIPLIER = 2_654_435_761


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class FastText(DenseHeadModel):
    """The mean of word and hashed bigram embeddings, then a linear layer (Joulin et al. 2017).

    `p = sigmoid(W mean(x_1, …, x_n, x_12, …, x_(n-1)n) + b)`

    The bigram table starts at zero, so a row that training never read adds no noise.
    `docs/baselines.md` lists the departures from the authors' work.

    Args:
        num_labels: The number of labels.
        vocabulary_size: The number of token ids, padding included.
        embedding_dim: The size of a word's or a bigram's embedding.
        buckets: The rows of the bigram table. None gives five for each word.

    Input shape: token ids `[batch, length]`. Output shape: `[batch, num_labels]`.

    Example:

    >>> FastText(num_labels=3, vocabulary_size=10)(np.array([[7, 8, 0]])).shape
    TensorShape([1, 3])
    """

    def __init__(
        self,
        num_labels: int,
        vocabulary_size: int,
        embedding_dim: int = 64,
        buckets: int | None = None,
        **kwargs: Any,
    ) -> None:
        arguments = self.arguments_of(locals())
        hashing = HashedBigrams(_BUCKETS_PER_WORD * vocabulary_size if buckets is None else buckets)
        require_memory(hashing.buckets * embedding_dim, "The bigram table", "Lower `buckets`.")
        bigram_embedding = WordTable(
            hashing.buckets + 1, embedding_dim, embeddings_initializer="zeros", name="bigrams"
        )

        inputs = token_input()
        words = PackTokens()(inputs)
        bigrams = hashing(words)
        vectors = [word_embedding(vocabulary_size, embedding_dim)(words), bigram_embedding(bigrams)]
        mean = TokenMean()(ops.concatenate(vectors, 1), ops.concatenate([words, bigrams], 1))
        super().__init__(inputs, dense_head(mean, num_labels, dropout=0.0), arguments, **kwargs)


RECIPES = {"default": Recipe.of_network(FastText, epochs=8, learning_rate=0.02, word_dropout=0.2)}


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class HashedBigrams(keras.layers.Layer):
    """Gives the pair of each token and the next an id, by the hashing trick.

    `id(a, b) = 1 + (2654435761 a + b) mod buckets`, and 0 where either token is padding.

    Args:
        buckets: The number of ids, besides 0.

    Input shape: `[batch, length]`. Output shape: `[batch, length]`.

    Example:

    >>> HashedBigrams(100)(np.array([[1, 2, 1, 2, 0]])).numpy().tolist()
    [[64, 24, 64, 0, 0]]
    """

    def __init__(self, buckets: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        require_counts(buckets=buckets)
        self.buckets = buckets

    def call(self, token_ids: Tensor) -> Tensor:
        # The length is kept: TensorFlow can crash in training on a batch with no columns.
        wide = ops.pad(ops.cast(token_ids, "int32"), [[0, 0], [0, 1]])
        first, second = wide[:, :-1], wide[:, 1:]
        product, rest = 0 * first, first % self.buckets
        # Bit by bit, since JAX has no 64-bit integers.
        for bit in f"{_MULTIPLIER % self.buckets:b}":
            product = (2 * product % self.buckets + int(bit) * rest) % self.buckets
        hashed = 1 + (product + second % self.buckets) % self.buckets
        return ops.where(ops.minimum(first, second) > 0, hashed, 0)
