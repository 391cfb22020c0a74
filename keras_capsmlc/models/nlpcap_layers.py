"""The layers that only NLP-Cap uses."""

import math
from typing import Any

import keras
from keras import ops

from keras_capsmlc.errors import InputError
from keras_capsmlc.layers.spaces import squash
from keras_capsmlc.layers.true_labels import true_labels
from keras_capsmlc.layers.word_table import take_rows
from keras_capsmlc.poincare import Tensor, norm
from keras_capsmlc.support.checks import require_counts, require_memory, require_non_negative

# A layer cannot know the batch size, so its memory check assumes the votes of this many texts.
_TEXTS_IN_MEMORY = 128
_LABELS_OF_A_TEXT = 8  # On JAX, a training step has room for so many, on average.
_TINY = 1e-12


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class KDERouting(keras.layers.Layer):
    """Routes capsules to labels by kernel density, for as long as each text needs.

    This is the adaptive and partial routing of Zhao et al. 2019. With votes `û_ji = W_ji u_i`
    and logits `b` that start at zero, one round is

    - `c` = the softmax of `b` over labels, scaled so that `Σ_i c_ji = 1`
    - `v_j = squash(Σ_i c_ji û_ji)`
    - `k_ji = max(0, 1 - |squash(û_ji) - v_j|²)`, the Epanechnikov kernel, and `b += k`.

    A text stops when its agreement, `log Σ_ji c_ji k_ji`, moves by less than `tolerance`. The
    output is `|v_j|`. Gradients pass through the last round's sum, and not through `c`.

    A training step routes to its batch's true labels and to `negatives` random others. The
    remaining labels score 0 and so cost nothing. Prediction routes to every label. On JAX, whose
    shapes are fixed, a step routes to `negatives` and 8 for each text, the true ones first.

    Args:
        num_labels: The number of labels.
        max_rounds: The most rounds for one text.
        tolerance: The change of agreement under which a text stops.
        negatives: The number of false labels that a training step routes to.
        seed: For the choice of those.
        leak: Whether the softmax has one more label, with a logit of zero, for capsules that
            suit no real one.
        squash_offset: `squash` gives the length `|x|² / (squash_offset + |x|²)`.

    Input shape: `[batch, capsules, dim]`. Output shape: `[batch, num_labels]`.

    Example:

    >>> KDERouting(5)(np.ones((2, 3, 4))).shape
    TensorShape([2, 5])
    """

    def __init__(
        self,
        num_labels: int,
        max_rounds: int = 5,
        tolerance: float = 0.01,
        negatives: int = 128,
        seed: int | None = None,
        leak: bool = True,
        squash_offset: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        require_counts(num_labels=num_labels, max_rounds=max_rounds, negatives=negatives)
        require_non_negative(tolerance=tolerance)
        require_offset(squash_offset)
        self.num_labels = num_labels
        self.max_rounds = max_rounds
        self.tolerance = tolerance
        self.negatives = negatives
        self.leak = leak
        self.squash_offset = squash_offset
        self.seed_generator = keras.random.SeedGenerator(seed)

    def build(self, input_shape: tuple[int, ...]) -> None:
        _, capsules, dim = input_shape
        votes = self.num_labels * capsules * dim
        require_memory(
            votes * dim,
            "The routing layer",
            "Lower `num_capsules` or `capsule_dim`.",
            activations=votes * _TEXTS_IN_MEMORY,
        )
        self.kernel = self.add_weight(
            name="kernel",
            shape=(self.num_labels, capsules, dim, dim),
            initializer=keras.initializers.RandomNormal(stddev=1 / math.sqrt(dim)),
        )

    def call(self, capsules: Tensor) -> Tensor:
        labels = true_labels(self.num_labels)
        if labels is None or self.num_labels <= self.negatives:
            return self._route(capsules, self.kernel)
        chosen = self._sample(labels)
        lengths = self._route(capsules, take_rows(self.kernel, chosen))
        return ops.transpose(ops.segment_sum(ops.transpose(lengths), chosen, self.num_labels))

    def _sample(self, labels: Tensor) -> Tensor:
        is_true = ops.cast(ops.any(ops.cast(labels, "bool"), axis=0), "float32")
        lots = keras.random.uniform((self.num_labels,), seed=self.seed_generator)
        count = ops.cast(ops.sum(is_true), "int32")
        if keras.backend.backend() == "jax":  # It compiles for fixed shapes alone.
            count = _LABELS_OF_A_TEXT * labels.shape[0]
        return ops.argsort(lots - 2.0 * is_true)[: count + self.negatives]

    def _route(self, capsules: Tensor, kernel: Tensor) -> Tensor:
        votes = ops.einsum("bid,jide->bjie", capsules, kernel)
        coupling = self._coupling(self._settle(ops.stop_gradient(votes)))
        return norm(self._centres(coupling, votes))[..., 0]

    def _settle(self, votes: Tensor) -> Tensor:
        """Returns the `[batch, labels, capsules]` logits of each text's last round."""
        points = steep_squash(votes, self.squash_offset)
        squares = ops.sum(ops.square(points), axis=-1)

        def one_round(logits: Tensor, before: Tensor, moving: Tensor) -> tuple[Tensor, ...]:
            coupling = self._coupling(logits)
            centres = self._centres(coupling, votes)
            products = ops.matmul(points, centres[..., None])[..., 0]
            distances = squares - 2.0 * products + ops.square(norm(centres))
            density = ops.relu(1.0 - distances)
            agreement = ops.log(ops.sum(coupling * density, axis=(1, 2)) + _TINY)
            moving = ops.logical_and(moving, ops.abs(agreement - before) >= self.tolerance)
            return ops.where(moving[:, None, None], logits + density, logits), agreement, moving

        never = ops.sum(squares, axis=(1, 2)) + math.inf
        return ops.while_loop(
            lambda logits, before, moving: ops.any(moving),
            one_round,
            (ops.zeros_like(squares), never, never > 0),
            maximum_iterations=self.max_rounds - 1,
        )[0]

    def _coupling(self, logits: Tensor) -> Tensor:
        rivals = ops.pad(logits, [[0, 0], [0, 1], [0, 0]]) if self.leak else logits
        return ops.softmax(logits - ops.logsumexp(rivals, axis=1, keepdims=True), axis=-1)

    def _centres(self, coupling: Tensor, votes: Tensor) -> Tensor:
        sums = ops.matmul(coupling[:, :, None, :], votes)[:, :, 0]
        return steep_squash(sums, self.squash_offset)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape[0], self.num_labels


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class CompressedNgramCaps(keras.layers.Layer):
    """Makes capsules at each position, and compresses them to a fixed few (Zhao et al. 2019).

    Channel `c` has the primary capsule `p_tc = squash(W_c f_t)` at position `t`. Output capsule
    `k` is `Σ_tc a_tk b_ck p_tc`. The weight of a position, `a`, starts at 1, so what is learned
    about a word at one position holds at the others. Zero features add nothing.

    A text's outputs are scaled together to a mean squared length of 1. Each `squash` squares a
    small length, so short texts would otherwise start with scores too near zero to learn from.

    Args:
        num_capsules: The number of output capsules.
        channels: The number of primary capsules at each position.
        capsule_dim: The size of a capsule.
        squash_offset: `squash` gives the length `|x|² / (squash_offset + |x|²)`.

    Input shape: `[batch, length, dim]`, with a known length.
    Output shape: `[batch, num_capsules, capsule_dim]`.

    Example:

    >>> CompressedNgramCaps(3, 2, 4)(np.ones((1, 10, 6))).shape
    TensorShape([1, 3, 4])
    """

    def __init__(
        self,
        num_capsules: int,
        channels: int,
        capsule_dim: int,
        squash_offset: float = 1.0,
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        require_counts(num_capsules=num_capsules, channels=channels, capsule_dim=capsule_dim)
        require_offset(squash_offset)
        self.num_capsules = num_capsules
        self.channels = channels
        self.capsule_dim = capsule_dim
        self.squash_offset = squash_offset

    def build(self, input_shape: tuple[int, ...]) -> None:
        _, length, dim = input_shape
        self.kernel = self.add_weight(name="kernel", shape=(dim, self.channels * self.capsule_dim))
        self.by_position = self.add_weight(
            name="by_position", shape=(length, self.num_capsules), initializer="ones"
        )
        self.by_channel = self.add_weight(
            name="by_channel", shape=(self.channels, self.num_capsules)
        )

    def call(self, features: Tensor) -> Tensor:
        count = self.by_position.shape[0] * self.channels
        primary = ops.reshape(ops.matmul(features, self.kernel), (-1, count, self.capsule_dim))
        weights = ops.reshape(self.by_position[:, None, :] * self.by_channel, (count, -1))
        sums = ops.einsum("ik,bid->bkd", weights, steep_squash(primary, self.squash_offset))
        size = norm(ops.reshape(sums, (-1, 1, self.num_capsules * self.capsule_dim)))
        return sums * (math.sqrt(self.num_capsules) / size)


def steep_squash(x: Tensor, offset: float) -> Tensor:
    """Returns `|x|² / (offset + |x|²) · x / |x|`. Sabour et al. have 1, and Zhao et al. 0.5."""
    return squash(x * offset**-0.5)


def require_offset(offset: float) -> None:
    """Raises `InputError` unless `steep_squash` is defined for it."""
    if not offset > 0:
        raise InputError(f"`squash_offset` must be above 0. Received: squash_offset={offset}")
