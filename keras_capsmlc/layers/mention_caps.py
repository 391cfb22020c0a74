from typing import Any

import keras
from keras import ops

from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.saveable import saveable


@saveable
class MentionCaps(keras.layers.Layer):
    """Routes each mention of a label's name to the label, however many there are.

    A mention `i` is an input capsule, made of features such as how well it matches and where it
    stands. For each of a label's `heads` it casts a vote `v_i` and has a routing logit `b_i`.
    Each round takes the couplings `c = softmax(b)` over the label's mentions, forms
    `s = Σ c_i v_i`, and adds the agreement `v_i · s` to `b_i`. A head's output is its activation
    `log(1 + Σ exp b_i)`, which grows with the number of mentions that agree, and then `s`.

    The layer never sees which label it is, so it serves labels that it was not trained on.

    Args:
        heads: The capsules of one label.
        capsule_dim: The size of a vote.
        routings: The rounds of agreement.
        units: The width of the hidden layer that makes the votes.

    Input shapes: mentions `[batch, m, features]`, and `[batch, m]` owners: the number of each
    one's label within its row, from 0 to `m - 1`, or -1 for padding.
    Output shape: `[batch, m, heads, 1 + capsule_dim]`, with label `j` at place `j`, and zeros for
    a number that owns no mention.

    Example:

    >>> MentionCaps(2, 3)(np.ones((1, 5, 4)), np.array([[0, 0, 1, 0, -1]])).shape.as_list()
    [1, 5, 2, 4]
    """

    def __init__(
        self, heads: int, capsule_dim: int, routings: int = 1, units: int = 16, **kwargs: Any
    ) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.heads, self.capsule_dim = heads, capsule_dim
        self.routings, self.units = routings, units
        self.hidden = keras.layers.Dense(units, "relu", dtype="float32")
        self.votes = keras.layers.Dense(heads * (1 + capsule_dim), dtype="float32")

    def build(self, mentions_shape: tuple[int, ...]) -> None:
        self.hidden.build(mentions_shape)
        self.votes.build((None, self.units))

    def call(self, mentions: Tensor, owners: Tensor) -> Tensor:
        return self.route(mentions, owners)[0]

    def route(self, mentions: Tensor, owners: Tensor) -> tuple[Tensor, Tensor]:
        """As a call of the layer, with the couplings too.

        Args:
            mentions: `[batch, m, features]`.
            owners: `[batch, m]`.

        Returns:
            The output, and each mention's `[batch, m, heads]` couplings.
        """
        batch, count = ops.shape(owners)
        size = batch * count
        # Padding belongs to one label more, which is then dropped.
        shifted = ops.cast(owners, "int32") + ops.arange(batch, dtype="int32")[:, None] * count
        labels = ops.reshape(ops.where(owners >= 0, shifted, size), [-1])
        cast = self.votes(self.hidden(ops.reshape(mentions, [-1, mentions.shape[-1]])))
        cast = ops.reshape(cast, [-1, self.heads, 1 + self.capsule_dim])
        logits, votes = cast[..., :1], ops.tanh(cast[..., 1:])
        for done in range(self.routings + 1):
            shares = ops.exp(ops.clip(logits, -20, 20))
            totals = ops.segment_sum(shares, labels, size + 1)
            couplings = shares / ops.take(totals, labels, axis=0)
            poses = ops.segment_sum(couplings * votes, labels, size + 1)
            if done < self.routings:
                agreement = votes * ops.take(poses, labels, axis=0)
                logits = logits + ops.sum(agreement, axis=-1, keepdims=True)
        capsules = ops.concatenate([ops.log1p(totals), poses], axis=-1)[:-1]
        couplings = ops.reshape(couplings, [batch, count, self.heads])
        return (
            ops.reshape(capsules, [batch, count, self.heads, 1 + self.capsule_dim]),
            ops.where(owners[..., None] >= 0, couplings, 0.0),
        )

    def compute_output_spec(self, mentions: Tensor, owners: Tensor) -> Tensor:
        return keras.KerasTensor((*owners.shape, self.heads, 1 + self.capsule_dim))
