import dataclasses
from collections.abc import Iterator
from typing import Any, Self

import keras
import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.models.linear.packed_rows import LEVELS, FullRows, SparseRows, to_levels
from keras_capsmlc.support.look_up import look_up, marked, sorted_product, spans, take

# A row with weights in this share of its columns is stored whole, which reads far faster.
_FULL_SHARE = 0.25
# Up to this many, a grid of a batch's features by the blocks is quicker than hashing the pairs.
_FEW_BLOCKS = 128


@dataclasses.dataclass(frozen=True)
class Block:
    """One group's linear models: `[features, outputs]` weights and `[outputs]` bias."""

    weights: scipy.sparse.coo_array
    bias: np.ndarray


class SparseBlocks(keras.layers.Layer):
    """Sparse `[features, width]` weight matrices, one for each block.

    A row's key is `feature · blocks + block`, so the rows that one feature needs lie together.

    Args:
        blocks: The number of matrices.
        features: The rows of each.
        width: The columns of each.
        full_rows: The rows that are stored whole, over all blocks.
        sparse_rows: The other rows that hold any weight.
        entries: The weights in those.
    """

    def __init__(
        self, blocks: int, features: int, width: int, full_rows: int, sparse_rows: int, entries: int
    ) -> None:
        super().__init__(dtype="float32")
        self.blocks, self.features, self.width = blocks, features, width
        self.scale = self.add_weight((), "zeros", trainable=False)
        self.bias = self.add_weight((blocks, width), "zeros", trainable=False)
        key_type = "int32" if blocks * features < 2**31 else "int64"
        self.full = FullRows(full_rows, width, key_type)
        self.sparse = SparseRows(sparse_rows, width, key_type, entries)
        self.built = True

    @classmethod
    def of(cls, blocks: list[Block]) -> Self:
        """Rounds and packs blocks."""
        features, width = blocks[0].weights.shape[0], max(len(block.bias) for block in blocks)
        scale = max(np.abs(block.weights.data).max(initial=1e-6) for block in blocks) / LEVELS**2
        all_keys, levels = _stacked(blocks, width, scale)
        order = np.argsort(all_keys, kind="stable")
        all_keys, levels = all_keys[order], levels[order]
        full = np.diff(levels.indptr) >= _FULL_SHARE * width
        full[-2:] = True, False

        sparse, levels = levels[~full], levels[full]
        layer = cls(len(blocks), features, width, int(full.sum()), sparse.shape[0], sparse.nnz)
        layer.scale.assign(scale)
        layer.bias.assign(np.stack([np.pad(b.bias, (0, width - len(b.bias))) for b in blocks]))
        layer.full.fill(all_keys[full], levels)
        layer.sparse.fill(all_keys[~full], sparse)
        return layer

    def margins(self, features: tf.SparseTensor, blocks: tf.Tensor) -> tf.Tensor:
        """Returns `[batch, n, width]`: each text's scores in its `[batch, n]` blocks."""
        texts = features.indices[:, 0]
        batch, count = tf.unstack(tf.shape(blocks, tf.int64))
        # The product takes its rows in order. So each run of a text's entries is a row, for each
        # of the text's blocks in turn.
        run_of = tf.cumsum(tf.cast(texts != tf.concat([[-1], texts], 0)[:-1], tf.int64))
        runs = tf.reduce_max(tf.concat([[0], run_of], 0)) + 1  # The first is empty.
        products = 0.0
        for row_of, table in self._rows(features, tf.gather(blocks, texts)):
            row_of = tf.transpose(row_of)
            slots, entries = tf.unstack(found := tf.where(row_of >= 0), axis=1)
            outputs = slots * runs + take(run_of, entries)
            cells = tf.stack([outputs, tf.cast(tf.gather_nd(row_of, found), tf.int64)], axis=1)
            products += sorted_product(cells, take(features.values, entries), count * runs, table)
        products = tf.transpose(tf.reshape(products, [count, runs, self.width]), [1, 0, 2])
        owners = tf.math.unsorted_segment_max(texts, run_of, runs)
        summed = tf.math.unsorted_segment_sum(products, owners, batch)
        return summed * self.scale + tf.gather(self.bias.value, blocks)

    def weights_at(
        self, features: tf.SparseTensor, blocks: tf.Tensor, columns: tf.Tensor
    ) -> tf.Tensor:
        """Returns `[entries, n]`: each entry's weight in its text's `[batch, n]` outputs."""
        texts = features.indices[:, 0]
        blocks, columns = tf.gather(blocks, texts), tf.gather(columns, texts)
        weights = tf.zeros_like(blocks, tf.float32)
        for row_of, table in self._rows(features, blocks):
            cells = tf.cast(row_of, tf.int64) * self.width + tf.cast(columns, tf.int64)
            found = tf.where(row_of >= 0)
            values = tf.gather(tf.reshape(table, [-1]), tf.gather_nd(cells, found))
            weights = tf.tensor_scatter_nd_update(weights, found, values)
        return weights * self.scale

    def _rows(
        self, features: tf.SparseTensor, blocks: tf.Tensor
    ) -> Iterator[tuple[tf.Tensor, tf.Tensor]]:
        """Unpacks each distinct row that the entries need in their `[entries, n]` blocks.

        Yields:
            For each store: the `[entries, n]` places of their rows, or -1, and the rows.
        """
        columns = tf.cast(features.indices[:, 1], self.full.keys.dtype)
        find = self._find_in_grid if 1 < self.blocks <= _FEW_BLOCKS else self._find_by_key
        stores = self.full, self.sparse
        found = find(columns, tf.cast(blocks, columns.dtype), [x.keys.value for x in stores])
        for store, (row_of, rows) in zip(stores, found, strict=True):
            yield row_of, store.read(rows)

    def _find_by_key(
        self, columns: tf.Tensor, blocks: tf.Tensor, stores: list[tf.Tensor]
    ) -> Iterator[tuple[tf.Tensor, tf.Tensor]]:
        """Searches each store's keys once for each distinct pair of a feature and a block."""
        wanted = columns[:, tf.newaxis] * self.blocks + blocks
        keys, key_of = tf.unique(tf.reshape(wanted, [-1]))
        for stored in stores:
            rows = look_up(stored, keys)
            numbers = tf.where(rows >= 0, tf.cumsum(tf.cast(rows >= 0, tf.int64)) - 1, -1)
            yield take(numbers, tf.reshape(key_of, tf.shape(wanted))), rows[rows >= 0]

    def _find_in_grid(
        self, columns: tf.Tensor, blocks: tf.Tensor, stores: list[tf.Tensor]
    ) -> Iterator[tuple[tf.Tensor, tf.Tensor]]:
        """Searches only for each distinct feature, and lays its rows out by their blocks."""
        used, place_of = tf.unique(columns)
        order = tf.argsort(used)  # In order, the searches and the rows' reads stay in the cache.
        used, place_of = (
            tf.gather(used, order),
            tf.gather(tf.math.invert_permutation(order), place_of),
        )
        cells = place_of[:, tf.newaxis] * self.blocks + tf.cast(blocks, tf.int32)
        size = tf.size(used) * self.blocks
        is_wanted = marked(tf.reshape(cells, [-1]), size)
        bounds = tf.reshape(tf.stack([used, used + 1], axis=1), [-1]) * self.blocks
        for stored in map(tf.convert_to_tensor, stores):
            ends = tf.searchsorted(stored, bounds)
            feature_of, rows = spans(ends[::2], ends[1::2])
            block_of = tf.cast(take(stored, rows) % self.blocks, tf.int32)
            cell_of = tf.cast(feature_of, tf.int32) * self.blocks + block_of
            kept = tf.where(take(is_wanted, cell_of))[:, 0]
            numbers = tf.range(1, tf.size(kept) + 1)
            grid = tf.math.unsorted_segment_sum(numbers, take(cell_of, kept), size)
            yield take(grid, cells) - 1, take(rows, kept)

    def get_config(self) -> dict[str, Any]:
        return {
            "blocks": self.blocks,
            "features": self.features,
            "width": self.width,
            "full_rows": self.full.keys.shape[0],
            "sparse_rows": self.sparse.keys.shape[0],
            "entries": self.sparse.levels.shape[0],
        }


def _stacked(blocks: list[Block], width: int, scale: float) -> tuple[np.ndarray, Any]:
    """Returns the keys and the rounded weights of the rows that hold any, block after block."""
    keys, rows = [], []
    for place, block in enumerate(blocks):
        used, row_of = np.unique(block.weights.row, return_inverse=True)
        places = (row_of.astype(np.int32), block.weights.col.astype(np.int32))
        entries = (to_levels(block.weights.data, scale), places)
        keys.append(used.astype(np.int64) * len(blocks) + place)
        rows.append(scipy.sparse.csr_array(entries, shape=(len(used), width)))
    # A last row in each store, which no key reaches, keeps its arrays from being empty.
    keys.append(np.full(2, len(blocks) * blocks[0].weights.shape[0]))
    rows.append(scipy.sparse.csr_array(np.eye(1, width, dtype=np.int8).repeat(2, axis=0)))
    return np.concatenate(keys), scipy.sparse.vstack(rows, format="csr")
