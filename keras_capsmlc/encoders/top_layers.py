import functools
from typing import Any

import keras
from keras import ops

from keras_capsmlc.encoders.frozen_block import FrozenBlock, Pair
from keras_capsmlc.encoders.packed_transformer import MASKED, distance_bias
from keras_capsmlc.poincare import Tensor


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class TopLayers(keras.layers.Layer):
    """An encoder's last blocks, to be fine-tuned. `Encoder.top_layers` makes and fills one.

    Its weights are float32, and it computes as its dtype policy says.

    Args:
        dropout: The share of each attention's and feed-forward layer's output that is dropped in
            training.
        **kwargs: `depth`, `width`, `heads`, `inner`, `epsilon`, `activation`, `positions` and
            `relative`, as for `PackedTransformer`, and any layer's arguments. The term for
            distance, which the frozen blocks share, is not trained.

    Input shapes: `states`, `[batch, length, width]`, and `mask`, `[batch, length]`, which is false
    or 0 at padding. Output shape: `[batch, length, width]`, masked, and zero at padding.
    """

    def __init__(self, dropout: float = 0.1, **kwargs: Any) -> None:
        of_block = {x: kwargs.pop(x) for x in ("width", "inner", "epsilon", "activation")}
        sizes = {x: kwargs.pop(x) for x in ("depth", "heads", "positions", "relative")}
        super().__init__(**kwargs)
        self.sizes: dict[str, Any] = {**of_block, **sizes, "dropout": dropout}
        if sizes["relative"]:
            shape = (2 * sizes["positions"] - 1, sizes["heads"])
            self.distances = self.add_weight(shape, "zeros", trainable=False, autocast=False)
        depths = range(sizes["depth"])
        self.blocks = [FrozenBlock(**of_block, precision="float32", learns=True) for _ in depths]
        self.dropouts = [keras.layers.Dropout(dropout, dtype=self.dtype_policy) for _ in depths]
        self.supports_masking = self.built = True

    def call(self, states: Tensor, mask: Tensor | None = None, training: bool | None = None) -> Any:
        (batch, length, width), heads = ops.shape(states), self.sizes["heads"]
        real = ops.cast(ops.ones_like(states[..., 0]) if mask is None else mask, "bool")
        bias = ops.where(real, 0.0, MASKED)[:, None, None]
        if self.sizes["relative"]:
            bias += distance_bias(self.distances.value, length)
        bias, size = ops.cast(bias, self.compute_dtype), width // heads

        def attention(projected: Tensor) -> Tensor:
            parts = ops.reshape(projected, (batch, length, 3, heads, size))
            query, key, value = ops.unstack(ops.transpose(parts, (2, 0, 3, 1, 4)), 3)
            scores = ops.matmul(query * size**-0.5, ops.swapaxes(key, 2, 3)) + bias
            shares = ops.reshape(ops.softmax(ops.reshape(scores, (-1, length))), ops.shape(scores))
            return ops.reshape(ops.swapaxes(ops.matmul(shares, value), 1, 2), (-1, width))

        rows = ops.reshape(states, (-1, width))
        for block, dropout in zip(self.blocks, self.dropouts, strict=True):
            rows = block.apply(rows, attention, functools.partial(dropout, training=training))
        return ops.reshape(rows, (batch, length, width)) * ops.cast(real, rows.dtype)[..., None]

    def fill(self, blocks: list[dict[str, Pair]]) -> None:
        """Takes each block's weights, as `pairs` returns them."""
        for block, pairs in zip(self.blocks, blocks, strict=True):
            block.fill(pairs)

    def pairs(self) -> list[dict[str, Pair]]:
        """Returns the weights of each part of each block."""
        return [block.pairs() for block in self.blocks]

    def compute_output_spec(self, states: Any, mask: Any = None, training: Any = None) -> Any:
        return keras.KerasTensor(states.shape, self.compute_dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), **self.sizes}
