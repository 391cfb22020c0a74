import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.encoders.frozen_block import ACTIVATIONS, FrozenBlock, Norm, Pair
from keras_capsmlc.errors import InputError
from keras_capsmlc.support.checks import require_choice, require_counts

PRECISIONS = ("bfloat16", "float32")
MASKED = -1e9
"""Added to the attention that a piece pays to padding."""

_GROUP_PIECES = 4096  # Enough for quick products, and it bounds the memory that attention takes.
_STEP = 16  # Sizes are multiples of this, because oneDNN compiles a kernel for each shape.
_Blocks = Iterable[Mapping[str, Pair]]

SWITCH = "CAPSMLC_BFLOAT16"
"""The environment variable that overrides the choice: 1 is bfloat16, and 0 is float32."""

_CPU_INFO = Path("/proc/cpuinfo")


class PackedTransformer(keras.layers.Layer):
    """A frozen encoder of BERT's shape (Devlin et al. 2019) that spends no product on padding.

    Texts of like length go through it in groups, with their pieces packed into one matrix.

    Args:
        pieces: The rows of the word table. Id `n` reads row `n - 1`, and 0 is padding.
        positions: The longest text.
        width: The size of a state.
        depth: The number of blocks.
        heads: The attention heads in each.
        inner: The width of each feed-forward layer.
        epsilon: For layer normalisation.
        activation: The feed-forward layers': "gelu", "gelu_tanh" or "relu".
        relative: Whether attention has a term for the distance between two pieces.
        precision: "bfloat16" holds the word table in 8 bits a number and the matrices in 16, and
            computes as `arithmetic` chooses. "float32" rounds nothing.

    Input shape: `[batch, length]` ids. Output shape: `[batch, length, width]`, in float32, masked,
    and zero at padding.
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
        activation: str = "gelu",
        relative: bool = False,
        precision: str = "bfloat16",
    ) -> None:
        super().__init__(dtype="float32")
        require_counts(pieces=pieces, positions=positions, width=width, depth=depth)
        require_counts(heads=heads, inner=inner)
        if width % heads:
            raise InputError(f"`heads` must divide the width, {width}. Received: {heads=}")
        self.pieces, self.positions, self.width, self.depth = pieces, positions, width, depth
        self.heads, self.inner, self.epsilon, self.relative = heads, inner, epsilon, relative
        self.activation = require_choice("activation", activation, ACTIVATIONS)
        self.precision = require_choice("precision", precision, PRECISIONS)
        self.arithmetic = arithmetic() if precision == "bfloat16" else "float32"
        held = "int8" if precision == "bfloat16" else "float32"
        self.table = self.add_weight((pieces, width), "zeros", held, trainable=False)
        self.row_scales = self.add_weight((pieces,), "zeros", trainable=False)
        self.places = self.add_weight((positions, width), "zeros", trainable=False)
        if relative:  # By the key's place minus the query's, from the most negative.
            self.distances = self.add_weight((2 * positions - 1, heads), "zeros", trainable=False)
        self.norm = Norm(width, epsilon)
        self.blocks = [
            FrozenBlock(width, inner, epsilon, activation, precision) for _ in range(depth)
        ]
        self.built = True

    def fill(self, table: np.ndarray, places: np.ndarray, norm: Pair, blocks: _Blocks) -> None:
        """Takes float32 weights, and rounds them to this layer's precision.

        Args:
            table: `[pieces, width]`, each piece's embedding.
            places: `[positions, width]`, what is added at each place in a text.
            norm: Normalises their sum.
            blocks: Each block's `BLOCK_PARTS`.
        """
        scales = np.ones(len(table), np.float32)
        if self.precision == "bfloat16":
            # What all rows share moves to the places, and leaves the 8 bits for what differs.
            shared = table.mean(axis=0)
            table, places = table - shared, places + shared
            scales = np.maximum(np.maximum(table.max(axis=1), -table.min(axis=1)), 1e-30) / 127
            table /= scales[:, np.newaxis]
            table = np.rint(table, out=table).astype(np.int8)
        self.table.assign(table)
        self.row_scales.assign(scales)
        self.places.assign(places)
        self.norm.fill(*norm)
        for block, pairs in zip(self.blocks, blocks, strict=True):
            block.fill(pairs)

    def call(self, token_ids: tf.Tensor) -> tf.Tensor:
        return self.states_after(token_ids, self.depth)

    def states_after(self, token_ids: tf.Tensor, depth: int) -> tf.Tensor:
        """Returns the states that leave the first `depth` blocks."""
        ids = tf.cast(token_ids, tf.int32)
        texts, length = tf.unstack(tf.shape(ids), 2)
        ends = tf.reduce_max(tf.where(ids > 0, tf.range(length) + 1, 0), axis=1)
        # A text's span follows from its own length, so its sums do not depend on its neighbours.
        spans, order = tf.math.top_k(_round_up(tf.maximum(ends, 1)), texts)
        padded = tf.pad(ids, [[0, 0], [0, _STEP]])

        def step(done: tf.Tensor, cells: Any, states: Any) -> tuple[Any, Any, Any]:
            span = spans[done]
            alike = tf.reduce_sum(tf.cast(spans[done:] == span, tf.int32))
            members = order[done : done + tf.minimum(alike, tf.maximum(_GROUP_PIECES // span, 1))]
            text, place, rows = self._group(tf.gather(padded, members)[:, :span], depth)
            cell = tf.stack([tf.gather(members, text), place], axis=1)
            count = cells.size()
            return done + tf.size(members), cells.write(count, cell), states.write(count, rows)

        _, cells, states = tf.while_loop(
            lambda done, *_: done < texts,
            step,
            (0, _growing(tf.int32, 2), _growing(self.arithmetic, self.width)),
            parallel_iterations=1,
        )
        states = tf.cast(states.concat(), tf.float32)
        return tf.scatter_nd(cells.concat(), states, [texts, length, self.width])

    def _group(self, ids: tf.Tensor, depth: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Returns the text, the place and the state of each piece of `[texts, span]` ids."""
        cells = tf.cast(tf.where(ids > 0), tf.int32)
        count = tf.shape(cells)[0]
        text, place = tf.unstack(tf.pad(cells, [[0, -count % _STEP], [0, 0]]), 2, axis=1)
        pieces = tf.maximum(tf.gather_nd(ids, tf.stack([text, place], axis=1)) - 1, 0)
        words = tf.cast(tf.gather(self.table.value, pieces), tf.float32)
        words *= tf.gather(self.row_scales.value, pieces)[:, tf.newaxis]
        rows = self.norm.apply(words + tf.gather(self.places.value, place))
        rows = tf.cast(rows, self.arithmetic)
        attention = self._attention(ids > 0, text, place)
        for block in self.blocks[:depth]:
            rows = block.apply(rows, attention)
        return text[:count], place[:count], rows[:count]

    def _attention(
        self, mask: tf.Tensor, text: tf.Tensor, place: tf.Tensor
    ) -> Callable[[tf.Tensor], tf.Tensor]:
        """Returns the map from packed queries, keys and values to what each piece reads."""
        heads, size, span = self.heads, self.width // self.heads, tf.shape(mask)[1]
        head = tf.range(heads)
        # One gather both pads the packed rows and brings each head's together, and one undoes it.
        row = tf.maximum(tf.cumsum(tf.cast(tf.reshape(mask, [-1]), tf.int32)) - 1, 0)
        spread = tf.reshape(row, [-1, 1, span]) * 3 * heads + head[:, tf.newaxis]
        packed = (text[:, tf.newaxis] * heads + head) * span + place[:, tf.newaxis]
        bias = tf.where(mask, 0.0, MASKED)[:, tf.newaxis, tf.newaxis]
        if self.relative:
            bias += distance_bias(self.distances.value, span)
        bias = tf.cast(bias, self.arithmetic)

        def attend(projected: tf.Tensor) -> tf.Tensor:
            parts = tf.reshape(projected, [-1, size])
            query, key, value = (tf.gather(parts, spread + n * heads) for n in range(3))
            scores = tf.matmul(query, key, transpose_b=True) * size**-0.5 + bias
            # oneDNN's softmax is twice as quick on a matrix as on four axes.
            shares = tf.reshape(tf.nn.softmax(tf.reshape(scores, [-1, span])), tf.shape(scores))
            read = tf.gather(tf.reshape(tf.matmul(shares, value), [-1, size]), packed)
            return tf.reshape(read, [-1, self.width])

        return attend

    def compute_mask(self, token_ids: Any, mask: Any = None) -> Any:
        return keras.ops.not_equal(token_ids, 0)

    def compute_output_spec(self, token_ids: Any) -> keras.KerasTensor:
        return keras.KerasTensor((*token_ids.shape, self.width), "float32")

    def get_config(self) -> dict[str, Any]:
        names = ("pieces", "positions", "width", "depth", "heads", "inner", "epsilon")
        return {n: getattr(self, n) for n in (*names, "activation", "relative", "precision")}


def distance_bias(distances: tf.Tensor, length: tf.Tensor) -> tf.Tensor:
    """Returns the `[heads, length, length]` term that distances between pieces add to attention."""
    places, farthest = tf.range(length), distances.shape[0] // 2
    apart = tf.clip_by_value(places - places[:, tf.newaxis], -farthest, farthest)
    return tf.gather(tf.transpose(distances), apart + farthest, axis=1)


def _growing(dtype: Any, *shape: int) -> tf.TensorArray:
    return tf.TensorArray(dtype, 0, True, infer_shape=False, element_shape=[None, *shape])


def _round_up(sizes: tf.Tensor) -> tf.Tensor:
    return sizes + -sizes % _STEP


def arithmetic() -> str:
    """Returns "bfloat16" where oneDNN has the CPU's own instructions for it, else "float32".

    Elsewhere TensorFlow converts each operand to float32 and back, which is slower and less exact.
    """
    if chosen := os.environ.get(SWITCH):
        return "bfloat16" if require_choice(SWITCH, chosen, ("0", "1")) == "1" else "float32"
    if os.environ.get("TF_ENABLE_ONEDNN_OPTS") == "0" or not _CPU_INFO.exists():
        return "float32"
    flags = _CPU_INFO.read_text(errors="replace").split()
    return "bfloat16" if "avx512_bf16" in flags or "amx_bf16" in flags else "float32"
