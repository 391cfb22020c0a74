"""The small layers that several baselines share. They are not public."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_capsmlc.errors import InputError
from keras_capsmlc.layers.text_conv import convolve
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class PackTokens(keras.layers.Layer):
    """Moves each text's tokens to the front, and drops the columns that hold only padding.

    Later layers then find padding at the end alone, and spend no time on a length that no text
    has. One column always stays, because convolutions and RNNs cannot read zero positions.

    Input shape: `[batch, length]`. Output shape: `[batch, longest text or 1]`.

    Example:

    >>> PackTokens()(np.array([[0, 7, 0, 8], [9, 0, 0, 0]])).numpy().tolist()
    [[7, 8], [9, 0]]
    """

    def call(self, token_ids: Tensor) -> Tensor:
        token_ids = ops.pad(token_ids, [[0, 0], [0, 1]])
        length = ops.shape(token_ids)[1]
        padding = ops.cast(ops.equal(token_ids, 0), "int32")
        order = ops.argsort(ops.arange(length, dtype="int32") + length * padding, axis=1)
        if keras.backend.backend() == "jax":  # It compiles for fixed shapes alone.
            return ops.take_along_axis(token_ids, order, axis=1)
        longest = ops.max(length - ops.sum(padding, axis=1), initial=1)
        return ops.take_along_axis(token_ids, order, axis=1)[:, :longest]

    def compute_output_spec(self, token_ids: Tensor) -> keras.KerasTensor:
        return keras.KerasTensor((token_ids.shape[0], None), dtype=token_ids.dtype)


def zero_padding(vectors: Tensor, token_ids: Tensor) -> Tensor:
    """Returns `[batch, length, dim]` vectors with zeros where `token_ids` has padding."""
    return vectors * ops.cast(ops.not_equal(token_ids, 0), vectors.dtype)[:, :, None]


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class TokenMean(keras.layers.Layer):
    """Averages vectors over a text's tokens. A text with no token gives zeros, not 0 / 0.

    Input shapes: vectors `[batch, length, dim]` and token ids `[batch, length]`.
    Output shape: `[batch, dim]`.

    Example:

    >>> TokenMean()(np.array([[[1.0], [3.0], [9.0]]]), np.array([[7, 8, 0]])).numpy().tolist()
    [[2.0]]
    """

    def call(self, vectors: Tensor, token_ids: Tensor) -> Tensor:
        present = ops.cast(ops.not_equal(token_ids, 0), vectors.dtype)
        shares = ops.divide_no_nan(present, ops.sum(present, axis=1, keepdims=True))
        return ops.matmul(shares[:, None, :], vectors)[:, 0]


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class NgramFeatures(keras.layers.Layer):
    """Convolves word vectors at several widths, with one window around each token.

    `f_t = ReLU(W x_{window around t} + b)`. A window reads zeros beyond the text, and `f_t` is
    zero at padding, so the amount of padding changes nothing.

    Args:
        filters: The number of filters of each width.
        widths: The windows' sizes, in tokens.

    Input shapes: vectors `[batch, length, dim]` and token ids `[batch, length]`.
    Output shape: `[batch, length, filters * len(widths)]`.

    Example:

    >>> NgramFeatures(4, (2, 3))(np.ones((1, 3, 5)), np.array([[7, 8, 0]])).shape
    TensorShape([1, 3, 8])
    """

    def __init__(self, filters: int, widths: Sequence[int], **kwargs: object) -> None:
        super().__init__(**kwargs)
        if not isinstance(widths, Sequence) or not widths:
            raise InputError(
                f"`widths` must be a list of window sizes. Received: widths={widths!r}"
            )
        for width in widths:
            require_counts(filters=filters, widths=width)
        self.convolutions = [
            keras.layers.Conv1D(filters, width, padding="same", dtype=self.dtype_policy)
            for width in widths
        ]

    def build(self, vectors_shape: tuple[int, ...]) -> None:
        for convolution in self.convolutions:
            convolution.build(vectors_shape)

    def call(self, vectors: Tensor, token_ids: Tensor) -> Tensor:
        vectors = zero_padding(vectors, token_ids)
        features = [
            convolve(vectors, convolution.kernel, "same") + convolution.bias
            for convolution in self.convolutions
        ]
        return zero_padding(ops.relu(ops.concatenate(features, axis=-1)), token_ids)


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class MaxOverTime(keras.layers.Layer):
    """Each feature's largest value over the unmasked positions: `max(0, max_t x_t)`.

    The floor of zero gives a text with no token an answer.

    Input shape: `[batch, length, features]`. Output shape: `[batch, features]`.

    Example:

    >>> MaxOverTime()(np.array([[[1.0, -2.0], [3.0, -1.0]]])).numpy().tolist()
    [[3.0, 0.0]]
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.supports_masking = True

    def call(self, features: Tensor, mask: Tensor = None) -> Tensor:
        if mask is not None:
            features = features * ops.cast(mask, features.dtype)[..., None]
        return ops.relu(ops.max(features, axis=1))

    def compute_mask(self, features: Tensor, mask: Tensor = None) -> None:
        return None

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return (input_shape[0], input_shape[2])


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class ChunkMaxPooling(keras.layers.Layer):
    """Cuts each text into equal chunks and keeps each feature's maximum in each (Liu et al. 2017).

    Token `t` of a text's `n` falls in chunk `⌊t · chunks / n⌋`, counting from 0. The features
    must not be negative. A chunk with no token gives zeros.

    Args:
        chunks: The number of chunks. 1 is max pooling over time.

    Input shapes: features `[batch, length, dim]` and token ids `[batch, length]`.
    Output shape: `[batch, chunks * dim]`.

    Example:

    >>> features = np.array([[[1.0], [4.0], [3.0], [2.0], [9.0]]])
    >>> ChunkMaxPooling(2)(features, np.array([[5, 6, 7, 8, 0]])).numpy().tolist()
    [[4.0, 3.0]]
    """

    def __init__(self, chunks: int, **kwargs: object) -> None:
        super().__init__(**kwargs)
        require_counts(chunks=chunks)
        self.chunks = chunks

    def call(self, features: Tensor, token_ids: Tensor) -> Tensor:
        batch, dim = ops.shape(features)[0], features.shape[-1]
        present = ops.cast(ops.not_equal(token_ids, 0), "int32")
        lengths = ops.maximum(ops.sum(present, axis=1, keepdims=True), 1)
        chunk = (ops.cumsum(present, axis=1) - 1) * self.chunks // lengths
        segments = chunk + self.chunks * ops.arange(batch, dtype="int32")[:, None]
        # Padding gathers in one last segment, which is dropped.
        spare = batch * self.chunks
        segments = ops.reshape(ops.where(present > 0, segments, spare), (-1,))
        maxima = ops.segment_max(ops.reshape(features, (-1, dim)), segments, spare + 1)
        return ops.reshape(ops.relu(maxima[:-1]), (-1, self.chunks * dim))

    def compute_output_shape(self, features_shape: tuple[int, ...]) -> tuple[int, ...]:
        return features_shape[0], self.chunks * features_shape[-1]


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class GatedMix(keras.layers.Layer):
    """Mixes two vectors, element by element, in shares that depend on both.

    `g = sigmoid(W [a; b] + bias)`, and the output is `(1 - g) a + g b`.

    Input shapes: two of `[..., dim]`. Output shape: `[..., dim]`.

    Example:

    >>> GatedMix()(np.zeros((2, 8)), np.ones((2, 8))).shape
    TensorShape([2, 8])
    """

    def build(self, first_shape: tuple[int, ...]) -> None:
        dim = first_shape[-1]
        self.kernel = self.add_weight(name="kernel", shape=(2 * dim, dim))
        self.bias = self.add_weight(name="bias", shape=(dim,), initializer="zeros")

    def call(self, first: Tensor, second: Tensor) -> Tensor:
        both = ops.concatenate([first, second], axis=-1)
        gate = ops.sigmoid(ops.matmul(both, self.kernel) + self.bias)
        return (1.0 - gate) * first + gate * second
