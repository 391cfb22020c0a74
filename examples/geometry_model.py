"""The network of `geometry.py`, in which a label is a point of the ball or of flat space."""

import keras
import numpy as np
from geometry_corpus import Encoded
from keras import ops

from keras_capsmlc import poincare
from keras_capsmlc.layers import HyperbolicCaps
from keras_capsmlc.poincare import Tensor


class LabelPoints(keras.layers.Layer):
    """Scores a label by how near its capsule comes to its point: `b_j - a d(v_j, p_j)`.

    A word's fixed vector is projected to `dim` numbers, and nothing wider reaches the logit.
    The two geometries have the same weights, and near the origin they are the same function.

    Call arguments:
        token_ids: `[batch, length]`.
        candidates: The `[batch, k]` labels to score. By default, all of them.
    """

    def __init__(self, corpus: Encoded, dim: int, hyperbolic: bool) -> None:
        super().__init__()
        self.dim, self.hyperbolic = dim, hyperbolic
        self.word_vectors = ops.convert_to_tensor(corpus.word_vectors, "float32")
        self.parents, self.children = ops.unstack(ops.convert_to_tensor(corpus.edges), axis=1)
        truth = corpus.train.truth
        counts = truth.train_counts[: truth.num_classes]
        self.log_odds = np.log(counts / (len(truth) + 1 - counts))

        space = "tangent" if hyperbolic else "euclidean"
        self.routing = HyperbolicCaps(len(counts), routings=1, space=space)
        self.routing.build((1, corpus.train.token_ids.shape[1], dim))
        # With gates of its own, each label would have its own space, and its parent another.
        self.routing.gates.trainable = False
        self.projection = self.add_weight((corpus.word_vectors.shape[1], dim))
        self.tangents = self.add_weight((len(counts), dim))
        self.biases = self.add_weight((len(counts),))
        self.log_scale = self.add_weight(())
        self.built = True

    def restart(self, seed: int) -> None:
        """Draws the starting weights, which are the same in both geometries."""
        random = np.random.default_rng(seed)
        for weight in (self.projection, self.tangents, self.routing.priors):
            weight.assign(random.normal(0, 0.1, weight.shape))
        self.routing.shared_prior.assign(np.zeros(self.dim))
        self.biases.assign(self.log_odds + 2)
        self.log_scale.assign(np.log(2))

    def call(self, token_ids: Tensor, candidates: Tensor | None = None) -> Tensor:
        words = ops.matmul(ops.take(self.word_vectors, token_ids, axis=0), self.projection)
        words *= self.dim**-0.5  # So that a step of Adam has the same length in any dimension.
        capsules = self.routing(words, candidates, mask=token_ids > 0)
        points, biases = self.points(), ops.convert_to_tensor(self.biases)
        if candidates is not None:
            points, biases = ops.take(points, candidates, axis=0), ops.take(biases, candidates)
        return biases - self.scaled_distance(capsules, points)

    def points(self) -> Tensor:
        """Returns the labels' `[num_labels, dim]` points."""
        tangents = self.tangents * self.dim**-0.5
        return poincare.expmap0(tangents) if self.hyperbolic else tangents

    def radius(self) -> float:
        """Returns the median distance of a label from the origin."""
        return float(np.median(2 * poincare.norm(self.tangents * self.dim**-0.5)))

    def parent_distance(self) -> Tensor:
        """Returns the mean distance from a label's point to its parent's."""
        points = self.points()
        ends = (ops.take(points, labels, axis=0) for labels in (self.parents, self.children))
        return ops.mean(self.scaled_distance(*ends))

    def scaled_distance(self, u: Tensor, v: Tensor) -> Tensor:
        """Returns `a d(u, v)`, which is in log-odds: shrinking the whole space gains nothing."""
        if self.hyperbolic:
            return ops.exp(self.log_scale) * poincare.distance(u, v)
        # Near its origin, the ball's distance is twice the ordinary one.
        return ops.exp(self.log_scale) * 2 * poincare.norm(u - v)[..., 0]
