import dataclasses
from typing import Any, Self

import keras
import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.look_up import look_up

_LEVELS = 127


@dataclasses.dataclass(frozen=True)
class Block:
    """One group's linear models: `[features, outputs]` weights and `[outputs]` bias."""

    weights: scipy.sparse.coo_array
    bias: np.ndarray


class SparseBlocks(keras.layers.Layer):
    """Sparse `[features, width]` weight matrices, one for each block, at 2 or 3 bytes a weight.

    A weight is stored as the int8 `q`, and stands for `q · |q| · scale`: small weights, which are
    most of them, get the finest steps.

    Args:
        blocks: The number of matrices.
        features: The rows of each.
        width: The columns of each.
        rows: The rows that hold any weight, over all blocks.
        entries: The weights held.
    """

    def __init__(
        self, blocks: int, features: int, width: int, rows: int, entries: int, **kwargs: Any
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.blocks, self.features, self.width = blocks, features, width

        def weight(name: str, shape: tuple[int, ...], dtype: str) -> keras.Variable:
            return self.add_weight(shape, "zeros", dtype, trainable=False, name=name)

        self.keys = weight("keys", (rows,), "int32" if blocks * features < 2**31 else "int64")
        self.starts = weight("starts", (rows + 1,), "int32")
        self.columns = weight("columns", (entries,), "uint8" if width <= 256 else "int16")
        self.levels = weight("levels", (entries,), "int8")
        self.scale = weight("scale", (), "float32")
        self.bias = weight("bias", (blocks, width), "float32")
        self.built = True

    @classmethod
    def of(cls, blocks: list[Block]) -> Self:
        """Packs blocks whose entries are in the order of their rows."""
        features, width = blocks[0].weights.shape[0], max(len(block.bias) for block in blocks)
        scale = max(np.abs(block.weights.data).max(initial=1e-6) for block in blocks) / _LEVELS**2
        # A last row that no key reaches keeps every array from being empty.
        last = ([len(blocks) * features], [1], [0], [0])
        keys, counts, columns, levels = (
            np.concatenate(parts)
            for parts in zip(
                *(_pack(block, place * features, scale) for place, block in enumerate(blocks)),
                map(np.array, last, (np.int64, np.int32, np.int16, np.int8)),
                strict=True,
            )
        )
        layer = cls(len(blocks), features, width, len(keys), len(levels))
        bias = np.stack([np.pad(block.bias, (0, width - len(block.bias))) for block in blocks])
        starts = np.concatenate([[0], np.cumsum(counts)])
        layer.set_weights([keys, starts, columns, levels, np.array(scale), bias])
        return layer

    def unpack(self, block: int) -> Block:
        """Returns one block's weights."""
        keys, starts, columns, levels, scale, bias = self.get_weights()
        blocks, rows = np.divmod(np.repeat(keys, np.diff(starts)), self.features)
        own = blocks == block
        values = levels[own] * np.abs(levels[own].astype(np.float32)) * scale
        shape = (self.features, self.width)
        return Block(
            scipy.sparse.coo_array((values, (rows[own], columns[own])), shape), bias[block]
        )

    def margins(self, features: tf.SparseTensor, blocks: tf.Tensor) -> tf.Tensor:
        """Returns `[batch, n, width]`: each text's scores in its `[batch, n]` blocks."""
        texts = features.indices[:, 0]
        found, row_of, table = self._rows(features, tf.gather(blocks, texts))
        batch, count = tf.unstack(tf.shape(blocks, tf.int64))
        outputs = tf.gather(texts, found[:, 0]) * count + found[:, 1]
        products = tf.raw_ops.SparseTensorDenseMatMul(
            a_indices=tf.stack([outputs, row_of], axis=1),
            a_values=tf.gather(features.values, found[:, 0]),
            a_shape=tf.stack([batch * count, tf.shape(table, tf.int64)[0]]),
            b=table,
        )
        return tf.reshape(products, [batch, count, self.width]) + tf.gather(self.bias.value, blocks)

    def weights_at(
        self, features: tf.SparseTensor, blocks: tf.Tensor, columns: tf.Tensor
    ) -> tf.Tensor:
        """Returns `[entries, n]`: each entry's weight in its text's `[batch, n]` outputs."""
        texts = features.indices[:, 0]
        blocks, columns = tf.gather(blocks, texts), tf.gather(columns, texts)
        found, row_of, table = self._rows(features, blocks)
        cells = tf.stack([row_of, tf.cast(tf.gather_nd(columns, found), tf.int64)], axis=1)
        return tf.tensor_scatter_nd_update(
            tf.zeros_like(blocks, tf.float32), found, tf.gather_nd(table, cells)
        )

    def _rows(
        self, features: tf.SparseTensor, blocks: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Unpacks each distinct row that the entries need in their `[entries, n]` blocks.

        Returns:
            The `[found, 2]` places in `blocks` that have a row, the row of each, and the rows.
        """
        wanted = tf.cast(blocks, tf.int64) * self.features + features.indices[:, 1:]
        places = tf.reshape(look_up(self.keys.value, tf.reshape(wanted, [-1])), tf.shape(wanted))
        found = tf.where(places >= 0)
        rows, row_of = tf.unique(tf.gather_nd(places, found), out_idx=tf.int64)
        splits, entries = tf.raw_ops.RaggedRange(
            starts=tf.gather(self.starts.value, rows),
            limits=tf.gather(self.starts.value, rows + 1),
            deltas=1,
            Tsplits=tf.int32,
        )
        # No row is empty, so a running sum of steps at the rows' starts numbers the entries' rows.
        steps = tf.scatter_nd(splits[:-1, tf.newaxis], tf.ones_like(rows), tf.shape(entries))
        columns = tf.cast(tf.gather(self.columns.value, entries), tf.int32)
        levels = tf.cast(tf.gather(self.levels.value, entries), tf.float32)
        table = tf.scatter_nd(
            ((tf.cumsum(steps) - 1) * self.width + columns)[:, tf.newaxis],
            levels * tf.abs(levels) * self.scale,
            [tf.size(rows) * self.width],
        )
        return found, row_of, tf.reshape(table, [-1, self.width])

    def get_config(self) -> dict[str, Any]:
        sizes = {"blocks": self.blocks, "features": self.features, "width": self.width}
        return {**sizes, "rows": self.keys.shape[0], "entries": self.levels.shape[0]}


def _pack(block: Block, first_key: int, scale: float) -> tuple[np.ndarray, ...]:
    rows, counts = np.unique(block.weights.row, return_counts=True)
    values = block.weights.data
    levels = np.rint(np.sign(values) * np.sqrt(np.abs(values) / scale)).astype(np.int8)
    keys = rows.astype(np.int64) + first_key
    return keys, counts.astype(np.int32), block.weights.col.astype(np.int16), levels
