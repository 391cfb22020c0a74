"""Trains the network of `geometry.py` many times over one traced step."""

import dataclasses

import keras
import numpy as np
import tensorflow as tf
from geometry_corpus import Encoded, Split
from geometry_model import LabelPoints
from keras import ops

from keras_capsmlc.evaluation import Ranking, ndcg_at_k

BATCH = 64
CANDIDATES = 48
# The couplings and the scale learn at this share of the rate. At the full rate both geometries
# rank worse, and the scale can fall to zero.
SLOW = 0.03


@dataclasses.dataclass(frozen=True)
class Batches:
    """A seed's training steps: `[steps, BATCH]` texts, and their `[steps, BATCH, k]` candidates.

    `log_chances` holds the logarithm of each candidate's chance to be drawn if it is false.
    """

    texts: np.ndarray
    candidates: np.ndarray
    targets: np.ndarray
    log_chances: np.ndarray


def draw_batches(train: Split, steps: int, seed: int) -> Batches:
    """Gives each text its true labels, and then false ones, of which the commoner are likelier."""
    random, truth = np.random.default_rng(seed), train.truth
    epochs = -(-steps * BATCH // len(truth))
    order = np.concatenate([random.permutation(len(truth)) for _ in range(epochs)])
    texts = order[: steps * BATCH].reshape(steps, BATCH)
    multi_hot, weights = truth.matrix.toarray(), np.sqrt(truth.train_counts, dtype="float32")
    count, drawn = min(CANDIDATES, len(weights)), []
    for labels in (multi_hot[rows] for rows in texts):
        # Priority sampling: a false label is drawn if `weight / uniform` is above the cut.
        priorities = weights / (1 - random.random(labels.shape, "float32"))
        ranked = np.argpartition(np.where(labels, -np.inf, -priorities), count - 1)
        candidates, others = ranked[:, :count].astype("int32"), ranked[:, count:]
        cut = np.take_along_axis(priorities, others, 1).max(axis=1, keepdims=True, initial=1)
        log_chances = np.minimum(0, np.log(weights[candidates] / cut))
        drawn.append((candidates, np.take_along_axis(labels, candidates, 1), log_chances))
    return Batches(texts, *map(np.stack, zip(*drawn, strict=True)))


class Trainer:
    """One network, which starts anew for each run, so that its step is traced only once."""

    def __init__(self, corpus: Encoded, dim: int, hyperbolic: bool) -> None:
        self.token_ids = corpus.train.token_ids
        self.model = LabelPoints(corpus, dim, hyperbolic)
        fast = [self.model.projection, self.model.tangents, self.model.biases]
        slow = [*self.model.routing.trainable_weights, self.model.log_scale]
        self.groups = [(keras.optimizers.Adam(), fast, 1), (keras.optimizers.Adam(), slow, SLOW)]
        for optimizer, weights, _ in self.groups:
            optimizer.build(weights)
        self._step = tf.function(self._descend, autograph=False)
        texts = tf.TensorSpec((None, self.token_ids.shape[1]), tf.int32)
        self._logits = tf.function(self.model.call, [texts], autograph=False)

    def fit(self, batches: Batches, seed: int, learning_rate: float, parent_weight: float) -> None:
        """Trains from the seed's start, with a learning rate that falls evenly to zero."""
        self.model.restart(seed)
        for optimizer, _, _ in self.groups:
            for variable in optimizer.variables:
                variable.assign(np.zeros(variable.shape))
        rates = np.linspace(learning_rate, 0, len(batches.texts), endpoint=False, dtype="float32")
        steps = zip(*vars(batches).values(), rates, strict=True)
        for texts, *sampled, rate in steps:
            self._step(self.token_ids[texts], *sampled, np.array([rate, parent_weight], "float32"))

    def measure(self, split: Split) -> dict[str, float | None]:
        """Ranks all the labels for each text."""
        starts = range(0, len(split.token_ids), 16)  # Few texts at once stay in the CPU's cache.
        logits = np.concatenate([self._logits(split.token_ids[at : at + 16]) for at in starts])
        if not np.isfinite(logits).all():
            raise FloatingPointError("The run diverged. Lower the learning rates.")
        ranking = Ranking.from_dense(logits)
        return {
            "nDCG@5": ndcg_at_k(ranking, split.truth, 5),
            "tail nDCG@5": ndcg_at_k(ranking, split.truth, 5, among=split.truth.tail),
        }

    def _descend(
        self,
        token_ids: tf.Tensor,
        candidates: tf.Tensor,
        targets: tf.Tensor,
        log_chances: tf.Tensor,
        settings: tf.Tensor,
    ) -> None:
        learning_rate, parent_weight = ops.unstack(settings)
        with tf.GradientTape() as tape:
            # Among the candidates, a label's odds are higher by as much as it is seldom drawn.
            logits = self.model(token_ids, candidates) - log_chances
            losses = ops.binary_crossentropy(ops.cast(targets, "float32"), logits, from_logits=True)
            loss = ops.sum(losses) / BATCH + parent_weight * self.model.parent_distance()
        found = tape.gradient(loss, [weights for _, weights, _ in self.groups])
        for (optimizer, weights, share), gradients in zip(self.groups, found, strict=True):
            optimizer.learning_rate.assign(share * learning_rate)
            optimizer.apply([tf.convert_to_tensor(each) for each in gradients], weights)
