from collections.abc import Sequence
from typing import Any, Self

import keras
import numpy as np
import scipy.sparse
from keras import ops

from keras_capsmlc.layers.true_labels import batch_loss, true_labels
from keras_capsmlc.models.baseline_layers import (
    ChunkMaxPooling,
    GatedMix,
    NgramFeatures,
    PackTokens,
    TokenMean,
)
from keras_capsmlc.models.dense_head import DenseHeadModel, dense_head
from keras_capsmlc.models.recipe import Recipe, Task
from keras_capsmlc.models.zoo_model import token_input, word_embedding
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts, require_non_negative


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


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class CooccurrencePenalty(keras.layers.Layer):
    """Adds a loss that draws together the probabilities of labels that occur together.

    `strength · Σ_i y_i Σ_j P(j | i) (p_i - p_j)²`, averaged over texts. `y` is the truth, `j`
    runs over the labels most often seen with `i`, and `P(j | i)` is the share of the training
    texts with `i` that also have `j`. The loss is zero until `adapt` has counted those.

    Args:
        num_labels: The number of labels.
        strength: The loss's weight.
        partners: The most labels `j` kept for each `i`, so that memory is linear in the labels.

    Input shape: probabilities `[batch, num_labels]`, which are also the output.

    Example:

    >>> penalty = CooccurrencePenalty(2)
    >>> penalty.adapt(np.array([[1, 1], [1, 0]]))
    >>> penalty.shares.numpy()[:, 0].tolist()
    [0.5, 1.0]
    """

    def __init__(
        self, num_labels: int, strength: float = 0.1, partners: int = 16, **kwargs: Any
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        require_counts(num_labels=num_labels, partners=partners)
        require_non_negative(strength=strength)
        self.strength = strength
        self.partners = partners
        table = {"shape": (num_labels, partners), "initializer": "zeros", "trainable": False}
        self.partner_ids = self.add_weight(name="partner_ids", dtype="int64", **table)
        self.shares = self.add_weight(name="shares", **table)

    def adapt(self, labels: Any) -> None:
        """Counts co-occurrences in dense or sparse `[texts, num_labels]` 0/1 training labels."""
        labels = scipy.sparse.csr_array(labels, dtype=np.float64)
        counts = scipy.sparse.csr_array(labels.T @ labels)
        ids, shares = np.zeros(self.shares.shape, np.int64), np.zeros(self.shares.shape)
        for label, texts in enumerate(counts.diagonal()):
            row = slice(*counts.indptr[label : label + 2])
            is_other = counts.indices[row] != label
            others, together = counts.indices[row][is_other], counts.data[row][is_other]
            best = np.lexsort((others, -together))[: self.partners]
            ids[label, : len(best)] = others[best]
            shares[label, : len(best)] = together[best] / texts
        self.partner_ids.assign(ids)
        self.shares.assign(shares)

    def call(self, probabilities: Tensor) -> Tensor:
        labels = true_labels(probabilities.shape[-1])
        if labels is not None:
            gaps = probabilities[:, :, None] - ops.take(probabilities, self.partner_ids, axis=1)
            by_label = ops.sum(ops.square(gaps) * self.shares, axis=-1)
            by_text = ops.sum(ops.cast(labels, by_label.dtype) * by_label, axis=1)
            self.add_loss(self.strength * batch_loss(by_text))
        return probabilities

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape
