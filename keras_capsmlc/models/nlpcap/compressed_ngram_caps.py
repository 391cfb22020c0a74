import math

import keras
from keras import ops

from keras_capsmlc.models.nlpcap.steep_squash import require_offset, steep_squash
from keras_capsmlc.poincare import Tensor, norm
from keras_capsmlc.support.checks import require_counts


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

    def get_config(self) -> dict[str, object]:
        return {
            **super().get_config(),
            "num_capsules": self.num_capsules,
            "channels": self.channels,
            "capsule_dim": self.capsule_dim,
            "squash_offset": self.squash_offset,
        }
