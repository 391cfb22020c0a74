"""A transformer's block, written in the patterns that oneDNN fuses into one op.

It is frozen in a `PackedTransformer`, and learns in `TopLayers`.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf

ACTIVATIONS: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
    # oneDNN fuses this spelling of GELU into the product before it.
    "gelu": lambda x: 0.5 * x * (1.0 + tf.math.erf(x * 0.5**0.5)),
    "gelu_tanh": functools.partial(tf.nn.gelu, approximate=True),
    "relu": tf.nn.relu,
}

BLOCK_PARTS = ("attend", "mix", "first_norm", "widen", "narrow", "second_norm")
"""A block's parts. `attend` makes the queries, keys and values, side by side."""

Pair = tuple[np.ndarray, np.ndarray]
"""A kernel and its bias, or a normalisation's scale and offset, in float32."""


class Projection(keras.layers.Layer):
    """`x @ kernel + bias`. A bfloat16 kernel is held as its bits, since NumPy cannot save it."""

    def __init__(self, inputs: int, outputs: int, precision: str, learns: bool) -> None:
        super().__init__(dtype="float32")
        self.precision = precision
        held = "uint16" if precision == "bfloat16" else "float32"
        self.kernel = self.add_weight((inputs, outputs), "zeros", held, trainable=learns)
        self.bias = self.add_weight((outputs,), "zeros", trainable=learns)
        self.built = True

    def apply(self, rows: tf.Tensor) -> tf.Tensor:
        kernel = self.kernel.value
        if self.precision == "bfloat16":  # No gradient passes a cast of bits.
            kernel = tf.bitcast(kernel, self.precision)
        kernel = tf.cast(kernel, rows.dtype)
        return tf.nn.bias_add(tf.matmul(rows, kernel), tf.cast(self.bias.value, rows.dtype))

    def fill(self, kernel: np.ndarray, bias: np.ndarray) -> None:
        self.kernel.assign(tf.bitcast(tf.cast(kernel, self.precision), self.kernel.dtype))
        self.bias.assign(bias)

    def pair(self) -> Pair:
        kernel = tf.cast(tf.bitcast(self.kernel.value, self.precision), tf.float32)
        return kernel.numpy(), self.bias.numpy()


class Norm(keras.layers.Layer):
    """Layer normalisation, whose sums are in float32 whatever the rows' precision."""

    def __init__(self, width: int, epsilon: float, learns: bool = False) -> None:
        super().__init__(dtype="float32")
        self.width, self.epsilon = width, epsilon
        self.scale = self.add_weight((width,), "zeros", trainable=learns)
        self.offset = self.add_weight((width,), "zeros", trainable=learns)
        self.built = True

    def apply(self, rows: tf.Tensor) -> tf.Tensor:
        if self.scale.trainable:
            normal = keras.ops.layer_normalization(rows, self.scale, self.offset, -1, self.epsilon)
            return tf.cast(normal, rows.dtype)
        # TensorFlow has no such op, but turns batch normalisation of this shape into oneDNN's.
        shape = tf.shape(rows)
        normal = tf.raw_ops.FusedBatchNormV3(
            x=tf.reshape(rows, [1, -1, self.width, 1]),
            scale=tf.fill(shape[:1], 1.0),
            offset=tf.fill(shape[:1], 0.0),
            mean=tf.constant([]),
            variance=tf.constant([]),
            epsilon=self.epsilon,
            data_format="NCHW",
        ).y
        scale, offset = (tf.cast(w.value, rows.dtype) for w in (self.scale, self.offset))
        return tf.reshape(normal, [-1, self.width]) * scale + offset

    def fill(self, scale: np.ndarray, offset: np.ndarray) -> None:
        self.set_weights([scale, offset])

    def pair(self) -> Pair:
        return self.scale.numpy(), self.offset.numpy()


class FrozenBlock(keras.layers.Layer):
    """Self-attention and a feed-forward layer, each added to its input and then normalised."""

    def __init__(
        self,
        width: int,
        inner: int,
        epsilon: float,
        activation: str,
        precision: str,
        learns: bool = False,
    ) -> None:
        super().__init__(dtype="float32")
        self.activation = activation
        self.attend = Projection(width, 3 * width, precision, learns)
        self.mix = Projection(width, width, precision, learns)
        self.first_norm = Norm(width, epsilon, learns)
        self.widen = Projection(width, inner, precision, learns)
        self.narrow = Projection(inner, width, precision, learns)
        self.second_norm = Norm(width, epsilon, learns)
        self.built = True

    def apply(
        self, rows: tf.Tensor, attention: Callable, dropout: Callable = lambda x: x
    ) -> tf.Tensor:
        """Transforms `[pieces, width]` states. Only `attention` knows which text each is from."""
        read = attention(self.attend.apply(rows))
        rows = self.first_norm.apply(dropout(self.mix.apply(read)) + rows)
        inner = ACTIVATIONS[self.activation](self.widen.apply(rows))
        return self.second_norm.apply(dropout(self.narrow.apply(inner)) + rows)

    def fill(self, pairs: Mapping[str, Pair]) -> None:
        for name in BLOCK_PARTS:
            getattr(self, name).fill(*pairs[name])
        # The keys' bias adds the same to all of a query's scores, which softmax ignores. In some
        # models it is so large that the scores' few bits would go on it.
        query, key, value = np.split(pairs["attend"][1], 3)
        self.attend.bias.assign(np.concatenate([query, 0 * key, value]))

    def pairs(self) -> dict[str, Any]:
        return {name: getattr(self, name).pair() for name in BLOCK_PARTS}
