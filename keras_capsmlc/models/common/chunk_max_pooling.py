import keras
from keras import ops

from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts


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

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "chunks": self.chunks}
