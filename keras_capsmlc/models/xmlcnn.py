from collections.abc import Sequence
from typing import Any

import keras

from keras_capsmlc.models.baseline_layers import ChunkMaxPooling, NgramFeatures, PackTokens
from keras_capsmlc.models.dense_head import DenseHeadModel, dense_head
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.models.zoo_model import token_input, word_embedding
from keras_capsmlc.support.checks import require_counts


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class XMLCNN(DenseHeadModel):
    """Convolutions of several widths, max pooling in chunks and a bottleneck (Liu et al. 2017).

    `p = sigmoid(W_o ReLU(W_h [chunk maxima of each filter]))`, trained by binary cross-entropy.

    `docs/baselines.md` lists the departures from the authors' work.

    Args:
        num_labels: The number of labels.
        vocabulary_size: The number of token ids, padding included.
        embedding_dim: The size of a word's embedding.
        filters: The number of filters of each width.
        widths: The filters' widths, in tokens.
        chunks: The number of parts of a text that are pooled apart.
        bottleneck: The size of the layer between the pooled features and the labels.
        dropout: The share of word vectors' values dropped in training.
        head_dropout: The share of the bottleneck's. None is `dropout`.

    Input shape: token ids `[batch, length]`. Output shape: `[batch, num_labels]`.

    Example:

    >>> XMLCNN(num_labels=3, vocabulary_size=10)(np.array([[7, 8, 0]])).shape
    TensorShape([1, 3])
    """

    def __init__(
        self,
        num_labels: int,
        vocabulary_size: int,
        embedding_dim: int = 64,
        filters: int = 32,
        widths: Sequence[int] = (2, 4, 8),
        chunks: int = 2,
        bottleneck: int = 256,
        dropout: float = 0.3,
        head_dropout: float | None = None,
        **kwargs: Any,
    ) -> None:
        arguments = self.arguments_of(locals())
        require_counts(bottleneck=bottleneck)
        inputs = token_input()
        words = PackTokens()(inputs)
        vectors = word_embedding(vocabulary_size, embedding_dim)(words)
        features = NgramFeatures(filters, widths, name="ngrams")(
            keras.layers.Dropout(dropout)(vectors), words
        )
        pooled = ChunkMaxPooling(chunks)(features, words)
        hidden = keras.layers.Dense(bottleneck, activation="relu", name="bottleneck")(pooled)
        outputs = dense_head(hidden, num_labels, dropout if head_dropout is None else head_dropout)
        super().__init__(inputs, outputs, arguments, **kwargs)


RECIPES = {
    "default": Recipe.of_network(
        XMLCNN,
        bottleneck=512,
        dropout=0.25,
        head_dropout=0.5,
        max_length=128,
        epochs=9,
        learning_rate=5e-3,
        word_dropout=0.1,
    )
}
