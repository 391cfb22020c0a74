import functools
from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_capsmlc.models.baseline_layers import PackTokens
from keras_capsmlc.models.recipe import Recipe, Task
from keras_capsmlc.models.sgm_decoder import LabelSequence
from keras_capsmlc.models.zoo_model import ZooModel, token_input, word_embedding
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class SGM(ZooModel):
    """A bidirectional LSTM and a decoder that emits labels in sequence (Yang et al. 2018).

    `p(labels) = Π_t p(label t | text, earlier labels)`, from frequent to rare, with no repeats.
    `LabelDecoderCell` gives the attention and the global embedding, and `LabelSequence` the loss
    and the beam search. The model learns from that loss alone: the loss given to `compile`, and
    any sample weights, change only the figure that is reported.

    The order needs the training labels: build the model with `for_task`, or call
    `model.get_layer("decoder").adapt(labels)`. Without them it is the order of the columns.

    `docs/baselines.md` lists the departures from the authors' work.

    Args:
        num_labels: The number of labels.
        vocabulary_size: The number of token ids, padding included.
        embedding_dim: The size of a word's embedding.
        encoder_units: The size of the encoder in each direction.
        units: The size of the decoder.
        beams: The number of sequences that the search keeps for each text.
        max_labels: The most labels in a sequence.
        dropout: The share of word vectors' values dropped in training.
        temperature: Divides the logits of the distribution that the global embedding reads.
            The authors' code has 0.1.

    Input shape: token ids `[batch, length]`. Output shape: `[batch, num_labels]`.

    Example:

    >>> SGM(num_labels=3, vocabulary_size=10)(np.array([[7, 8, 0]])).shape
    TensorShape([1, 3])
    """

    def __init__(
        self,
        num_labels: int,
        vocabulary_size: int,
        embedding_dim: int = 64,
        encoder_units: int = 48,
        units: int = 64,
        beams: int = 5,
        max_labels: int = 32,
        dropout: float = 0.3,
        temperature: float = 1.0,
        **kwargs: Any,
    ) -> None:
        arguments = self.arguments_of(locals())
        require_counts(encoder_units=encoder_units)
        lstm = functools.partial(
            keras.layers.LSTM, encoder_units, return_sequences=True, use_cudnn=False
        )
        decoder = LabelSequence(num_labels, units, beams, max_labels, temperature, name="decoder")

        inputs = token_input()
        words = PackTokens()(inputs)
        vectors = keras.layers.Dropout(dropout)(
            word_embedding(vocabulary_size, embedding_dim)(words)
        )
        backward = ReverseTokens()(lstm(name="backward")(ReverseTokens()(vectors, words)), words)
        states = ops.concatenate([lstm(name="forward")(vectors), backward], axis=-1)
        super().__init__(inputs, decoder(states, words), arguments, **kwargs)

    @classmethod
    def for_task(cls, task: Task, **options: Any) -> Self:
        model = super().for_task(task, **options)
        decoder = model.get_layer("decoder")
        decoder.adapt(task.labels)
        # From equal biases, the decoder saturates to learn how common each label is, and stays so.
        counts = np.append(task.labels.sum(axis=0), task.labels.shape[0]) + 0.5
        decoder.cell.logits.bias.assign(np.log(counts / counts.sum()))
        return model


RECIPES = {
    "default": Recipe.of_network(
        SGM, temperature=0.1, max_length=96, epochs=7, learning_rate=0.01, word_dropout=0.1
    )
}


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class ReverseTokens(keras.layers.Layer):
    """Reverses the vectors of each text's tokens, and leaves the padding after them.

    An RNN between two of these reads backwards with no mask, which would slow every step.

    Input shapes: vectors `[batch, length, dim]` and token ids `[batch, length]`, padded at the
    end alone. Output shape: `[batch, length, dim]`.

    Example:

    >>> ReverseTokens()(np.array([[[1.0], [2.0], [3.0]]]), np.array([[7, 8, 0]])).numpy().tolist()
    [[[2.0], [1.0], [3.0]]]
    """

    def call(self, vectors: Tensor, token_ids: Tensor) -> Tensor:
        lengths = ops.sum(ops.cast(ops.not_equal(token_ids, 0), "int32"), axis=1, keepdims=True)
        places = ops.arange(ops.shape(token_ids)[1], dtype="int32")
        places = ops.where(places < lengths, lengths - 1 - places, places)
        reversed_vectors = ops.take_along_axis(vectors, places[:, :, None], axis=1)
        return ops.reshape(reversed_vectors, ops.shape(vectors))

    def compute_output_shape(self, vectors_shape: tuple[int, ...]) -> tuple[int, ...]:
        return vectors_shape
