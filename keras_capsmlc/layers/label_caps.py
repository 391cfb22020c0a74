import math
from typing import Any

import keras
from keras import ops

from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts
from keras_capsmlc.support.saveable import saveable

_MASKED = -1e4


@saveable
class LabelCaps(keras.layers.Layer):
    """Label capsules that start from the labels' own words, and route over a text's capsules.

    An input capsule `u_i` is scaled to unit length, less a `centre`. Label `j` has the vector
    `v_j = gain · name_j + offset_j`, and listens to the capsules that agree with it:

        coupling_ij = softmax over i of (sharpness · u_i · v_j)
        logit_j = scale · Σ_i coupling_ij u_i · v_j + bias_j + bias

    `start_from` sets the names. The offsets start at zero, so a label answers to its name before
    it has a single text. Without names, they learn from zero.

    Args:
        num_labels: The number of labels.
        sharpness: Where the learned sharpness starts. Near 0, routing is mean pooling.
        scale: Turns agreement into log-odds.
        bias: Where the shared bias starts.
        penalty: Times the offsets' sum of squares, is added to the loss.

    Input shapes: `capsules`, `[batch, length, dim]`, which may be masked, and optionally
    `candidates`, `[batch, k]`. Output shape: logits, `[batch, num_labels]` or `[batch, k]`.

    Example:

    >>> layer = LabelCaps(2)
    >>> layer.start_from(np.eye(2, 4))
    >>> text = np.array([[[0, 1, 0, 0], [0, 0, 1, 0]]], "float32")
    >>> layer(text).numpy().round().tolist()
    [[-6.0, 4.0]]
    """

    def __init__(
        self,
        num_labels: int,
        sharpness: float = 8.0,
        scale: float = 10.0,
        bias: float = -6.0,
        penalty: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        require_counts(num_labels=num_labels)
        if not sharpness > 0:
            raise ValueError(f"Expected a sharpness above 0. Received: sharpness={sharpness!r}")
        self.num_labels, self.sharpness, self.scale = num_labels, sharpness, scale
        self.bias, self.penalty = bias, penalty
        self.supports_masking = True

    def build(self, capsules_shape: tuple[int | None, ...]) -> None:
        shape, constant = (self.num_labels, capsules_shape[-1]), keras.initializers.Constant
        penalty = keras.regularizers.L2(self.penalty) if self.penalty else None
        self.names = self.add_weight(shape, "zeros", trainable=False, name="names")
        self.centre = self.add_weight(shape[1:], "zeros", trainable=False, name="centre")
        self.offsets = self.add_weight(shape, "zeros", regularizer=penalty, name="offsets")
        self.gain = self.add_weight((), "ones", name="gain")
        self.log_sharpness = self.add_weight(
            (), constant(math.log(self.sharpness)), name="log_sharpness"
        )
        self.label_biases = self.add_weight(shape[:1], "zeros", name="label_biases")
        self.shared_bias = self.add_weight((), constant(self.bias), name="shared_bias")

    def start_from(self, names: Tensor, centre: Tensor | None = None) -> None:
        """Starts the labels from their names.

        Args:
            names: `[num_labels, dim]` vectors.
            centre: The input capsules' `[dim]` mean.
        """
        if not self.built:
            self.build((None, None, names.shape[-1]))
        self.names.assign(names)
        if centre is not None:
            self.centre.assign(centre)

    def call(
        self, capsules: Tensor, candidates: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        biases = self.label_biases
        biases = biases if candidates is None else ops.take(biases, candidates)
        return ops.sum(self.terms(capsules, candidates, mask), axis=1) + biases + self.shared_bias

    def terms(
        self, capsules: Tensor, candidates: Tensor | None = None, mask: Tensor | None = None
    ) -> Tensor:
        """Finds what each input capsule adds to each label's logit.

        Args:
            capsules: `[batch, length, dim]`.
            candidates: `[batch, k]` labels. By default, all.
            mask: `[batch, length]`, false at padding.

        Returns:
            `[batch, length, k]`.
        """
        squares = ops.sum(ops.square(capsules), axis=-1, keepdims=True)
        units = capsules * ops.rsqrt(squares + 1e-12) - self.centre
        agreement = ops.matmul(units, ops.swapaxes(self.vectors(candidates), -1, -2))
        logits = ops.exp(self.log_sharpness) * agreement
        if mask is not None:
            present = ops.expand_dims(ops.cast(mask, agreement.dtype), -1)
            logits, agreement = logits + _MASKED * (1 - present), agreement * present
        weights = ops.exp(logits - ops.stop_gradient(ops.max(logits, axis=1, keepdims=True)))
        return self.scale * agreement * weights / ops.sum(weights, axis=1, keepdims=True)

    def vectors(self, candidates: Tensor | None = None) -> Tensor:
        """Adds the labels' names and offsets.

        Args:
            candidates: `[batch, k]` labels. By default, all.

        Returns:
            `[batch, k, dim]`, or `[num_labels, dim]`.
        """
        names, offsets = (
            table if candidates is None else ops.take(table, candidates, axis=0)
            for table in (self.names, self.offsets)
        )
        return self.gain * names + offsets

    def compute_mask(self, *_: Any) -> None:
        return None

    def compute_output_spec(self, capsules: Any, candidates: Any = None, mask: Any = None) -> Any:
        width = self.num_labels if candidates is None else candidates.shape[1]
        return keras.KerasTensor((capsules.shape[0], width), self.compute_dtype)
