from collections.abc import Mapping
from typing import Any

import keras
from keras import ops

from keras_capsmlc.encoders.frozen_block import ACTIVATIONS, BLOCK_PARTS, Pair
from keras_capsmlc.encoders.packed_transformer import MASKED, distance_bias
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_choice, require_counts


class _TunedBlock(keras.layers.Layer):
    """A `FrozenBlock` that learns, on padded texts."""

    def __init__(self, sizes: Mapping[str, Any], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        width, inner, policy = sizes["width"], sizes["inner"], self.dtype_policy
        self.width, self.heads, self.activation = width, sizes["heads"], sizes["activation"]

        def dense(inputs: int, outputs: int) -> keras.Layer:
            layer = keras.layers.Dense(outputs, kernel_initializer="zeros", dtype=policy)
            layer.build((None, inputs))
            return layer

        def norm() -> keras.Layer:
            layer = keras.layers.LayerNormalization(epsilon=sizes["epsilon"], dtype=policy)
            layer.build((None, width))
            return layer

        self.attend, self.mix = dense(width, 3 * width), dense(width, width)
        self.widen, self.narrow = dense(width, inner), dense(inner, width)
        self.first_norm, self.second_norm = norm(), norm()
        self.dropout = keras.layers.Dropout(sizes["dropout"], dtype=policy)
        self.built = True

    def call(self, states: Tensor, bias: Tensor, training: bool | None = None) -> Tensor:
        batch, length, _ = ops.shape(states)
        rows, size = ops.reshape(states, (-1, self.width)), self.width // self.heads
        parts = ops.reshape(self.attend(rows), (batch, length, 3, self.heads, size))
        query, key, value = ops.unstack(ops.transpose(parts, (2, 0, 3, 1, 4)), 3)
        scores = ops.matmul(query * size**-0.5, ops.swapaxes(key, 2, 3)) + bias
        shares = ops.reshape(ops.softmax(ops.reshape(scores, (-1, length))), ops.shape(scores))
        read = ops.reshape(ops.swapaxes(ops.matmul(shares, value), 1, 2), (-1, self.width))
        rows = self.first_norm(rows + self.dropout(self.mix(read), training=training))
        change = self.narrow(ACTIVATIONS[self.activation](self.widen(rows)))
        rows = self.second_norm(rows + self.dropout(change, training=training))
        return ops.reshape(rows, (batch, length, self.width))


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class TopLayers(keras.layers.Layer):
    """An encoder's last blocks, to be fine-tuned. `Encoder.top_layers` makes and fills one.

    Its weights are float32, and it computes as its dtype policy says.

    Args:
        depth: The number of blocks.
        width, heads, inner, epsilon, activation, positions, relative: As for `PackedTransformer`.
            The term for distance, which the frozen blocks share, is not trained.
        dropout: The share of each attention's and feed-forward layer's output that is dropped in
            training.

    Input shapes: `states`, `[batch, length, width]`, and `mask`, `[batch, length]`, which is false
    or 0 at padding. Output shape: `[batch, length, width]`, masked, and zero at padding.
    """

    def __init__(
        self,
        depth: int,
        width: int,
        heads: int,
        inner: int,
        epsilon: float,
        activation: str = "gelu",
        positions: int = 512,
        relative: bool = False,
        dropout: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_counts(depth=depth, width=width, heads=heads, inner=inner, positions=positions)
        require_choice("activation", activation, ACTIVATIONS)
        self.sizes: dict[str, Any] = {
            **{"depth": depth, "width": width, "heads": heads, "inner": inner, "epsilon": epsilon},
            **{"activation": activation, "positions": positions, "relative": relative},
            "dropout": dropout,
        }
        if relative:
            shape = (2 * positions - 1, heads)
            self.distances = self.add_weight(shape, "zeros", trainable=False, autocast=False)
        self.blocks = [_TunedBlock(self.sizes, dtype=self.dtype_policy) for _ in range(depth)]
        self.supports_masking = True
        self.built = True

    def call(self, states: Tensor, mask: Tensor | None = None, training: bool | None = None) -> Any:
        real = ops.cast(ops.ones_like(states[..., 0]) if mask is None else mask, "bool")
        bias = ops.where(real, 0.0, MASKED)[:, None, None]
        if self.sizes["relative"]:
            bias += distance_bias(self.distances.value, ops.shape(states)[1])
        bias = ops.cast(bias, self.compute_dtype)
        for block in self.blocks:
            states = block(states, bias, training=training)
        return states * ops.cast(real, states.dtype)[..., None]

    def fill(self, blocks: list[dict[str, Pair]]) -> None:
        """Takes each block's weights, as `pairs` returns them."""
        for block, pairs in zip(self.blocks, blocks, strict=True):
            for name in BLOCK_PARTS:
                getattr(block, name).set_weights(pairs[name])

    def pairs(self) -> list[dict[str, Pair]]:
        """Returns the weights of each part of each block."""
        return [
            {name: tuple(getattr(block, name).get_weights()) for name in BLOCK_PARTS}
            for block in self.blocks
        ]

    def compute_output_spec(self, states: Any, mask: Any = None, training: Any = None) -> Any:
        return keras.KerasTensor(states.shape, self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.sizes}
