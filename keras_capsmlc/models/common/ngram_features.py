from collections.abc import Sequence

import keras
from keras import ops

from keras_capsmlc.errors import InputError
from keras_capsmlc.layers.convolution import convolve
from keras_capsmlc.models.common.token_mean import zero_padding
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts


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
        self.filters = filters
        self.widths = list(widths)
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

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "filters": self.filters, "widths": list(self.widths)}
