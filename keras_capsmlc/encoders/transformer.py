from typing import Any

import keras
from keras import ops

from keras_capsmlc.layers.word_table import WordTable
from keras_capsmlc.poincare import Tensor


class _Block(keras.layers.Layer):
    """Self-attention and a feed-forward layer, each added to its input and then normalised."""

    def __init__(self, width: int, heads: int, inner: int, epsilon: float) -> None:
        super().__init__()
        self.heads = heads
        self.query, self.key, self.value, self.mix = (keras.layers.Dense(width) for _ in range(4))
        self.first_norm = keras.layers.LayerNormalization(epsilon=epsilon)
        self.widen, self.narrow = keras.layers.Dense(inner, "gelu"), keras.layers.Dense(width)
        self.second_norm = keras.layers.LayerNormalization(epsilon=epsilon)
        for layer in self._layers:
            layer.build((None, inner if layer is self.narrow else width))
        self.built = True

    def call(self, states: Tensor, penalty: Tensor) -> Tensor:
        batch, length, width = ops.shape(states)
        size = width // self.heads
        flat = ops.reshape(states, (-1, width))
        query, key, value = (
            ops.transpose(ops.reshape(dense(flat), (batch, length, self.heads, size)), (0, 2, 1, 3))
            for dense in (self.query, self.key, self.value)
        )
        attention = ops.softmax(ops.einsum("bhqd,bhkd->bhqk", query * size**-0.5, key) + penalty)
        read = ops.reshape(ops.transpose(ops.matmul(attention, value), (0, 2, 1, 3)), (-1, width))
        flat = self.first_norm(flat + self.mix(read))
        flat = self.second_norm(flat + self.narrow(self.widen(flat)))
        return ops.reshape(flat, (batch, length, width))


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class Transformer(keras.layers.Layer):
    """The BERT (Devlin et al. 2019) of a format 1 model. New models have a `PackedTransformer`.

    Args:
        pieces: The rows of the pretrained word table. Id `n` reads row `n - 1`, and 0 is padding.
        positions: The longest text.
        width: The size of a state.
        depth: The number of blocks.
        heads: The attention heads in each.
        inner: The width of each feed-forward layer.
        epsilon: For layer normalisation.

    Input shape: `[batch, length]` ids. Output shape: `[batch, length, width]`, masked.
    """

    def __init__(
        self,
        pieces: int,
        positions: int,
        width: int,
        depth: int,
        heads: int,
        inner: int,
        epsilon: float,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.sizes: dict[str, Any] = {"pieces": pieces, "positions": positions, "width": width}
        self.sizes |= {"depth": depth, "heads": heads, "inner": inner}
        self.epsilon = epsilon
        self.places = self.add_weight((positions, width), "zeros", name="places")
        self.table = WordTable(pieces, width, embeddings_initializer="zeros")
        self.norm = keras.layers.LayerNormalization(epsilon=epsilon)
        self.blocks = [_Block(width, heads, inner, epsilon) for _ in range(depth)]
        self.table.build()
        self.norm.build((None, None, width))
        self.built = True

    def call(self, token_ids: Tensor) -> Tensor:
        words = self.table(ops.maximum(token_ids - 1, 0))
        states = self.norm(words + self.places[: ops.shape(token_ids)[1]])
        penalty = -1e4 * ops.cast(ops.equal(token_ids, 0), states.dtype)[:, None, None]
        for block in self.blocks:
            states = block(states, penalty)
        return states

    def compute_mask(self, token_ids: Tensor, mask: Tensor | None = None) -> Tensor:
        return ops.not_equal(token_ids, 0)

    def compute_output_spec(self, token_ids: Tensor) -> Tensor:
        return keras.KerasTensor((*token_ids.shape, self.sizes["width"]), self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.sizes, "epsilon": self.epsilon}
