"""From a ranking to the chosen labels. Python and the exported graph both run these ops."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from keras_capsmlc.evaluation import OperatingPoint
from keras_capsmlc.labels import Labels
from keras_capsmlc.pipeline.correction import lineages

MOST_CHOSEN = 100
"""The most labels chosen for a text, and the served answer's width, unless `top_k` is more."""


class Chooser:
    """Applies an operating point.

    Args:
        labels: The model's.
        point: The rule. An excluded label takes its descendants with it.
        path_counts: For a model of single labels, each label's training texts. A text then gets
            one label with its ancestors: a leaf, or a label at which some training text ended.
    """

    def __init__(
        self, labels: Labels, point: OperatingPoint, path_counts: Sequence[int] | None = None
    ) -> None:
        self._point, self._is_single = point, path_counts is not None
        self.most = max(MOST_CHOSEN, point.top_k or 0)
        if not (point.exclude or self._is_single):
            return
        self._lineage = lineages(labels.codes, labels.hierarchy)
        self._is_kept = ~np.isin(labels.codes, point.exclude)[self._lineage].any(axis=1)
        self._is_end = _ends(labels, path_counts or [0] * len(labels), self._is_kept)

    def __call__(self, labels: tf.Tensor, scores: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Maps `[batch, k]` labels and scores, best first, to those that stay, and the choice."""
        point, places = self._point, tf.range(tf.shape(labels)[1])
        if point.exclude:
            kept = tf.gather(self._is_kept, tf.maximum(labels, 0)) & (labels >= 0)
            scores, order = tf.math.top_k(tf.where(kept, scores, -1.0), tf.shape(labels)[1])
            labels = tf.where(scores >= 0, tf.gather(labels, order, batch_dims=1), -1)
            scores = tf.nn.relu(scores)
        reached = scores >= np.float32(point.threshold)
        if point.top_k is not None:
            selected = (scores > 0) & (places < point.top_k)
        elif self._is_single:
            selected = self._best_path(labels, scores) & (reached | (not point.allow_empty))
        else:
            selected = reached | (places < (0 if point.allow_empty else 1))
        return labels, scores, selected & (labels >= 0) & (places < self.most)

    def _best_path(self, labels: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
        """Marks the label at which the text most probably ends, and its ancestors."""
        labels, scores, width = labels[:, : self.most], scores[:, : self.most], tf.shape(labels)[1]
        lineage = tf.gather(self._lineage, tf.maximum(labels, 0))  # [batch, k, depth]
        # [batch, k, k]: whether the second label is the first, or above it.
        above = tf.reduce_any(lineage[..., tf.newaxis] == labels[:, tf.newaxis, tf.newaxis], 2)
        strictly = above & (labels[..., tf.newaxis] != labels[:, tf.newaxis])
        below = tf.reduce_max(tf.where(strictly, scores[..., tf.newaxis], 0.0), axis=1)
        can_end = tf.gather(self._is_end, tf.maximum(labels, 0)) & (labels >= 0)
        end = tf.argmax(tf.where(can_end, scores - below, -1.0), axis=1)
        path = tf.gather(above, end, batch_dims=1)
        return tf.pad(path, [[0, 0], [0, width - tf.shape(path)[1]]])


def _ends(labels: Labels, counts: Sequence[int], is_kept: np.ndarray) -> np.ndarray:
    """Returns whether each label has no children, or more texts than they have."""
    left = {code: n for code, n, kept in zip(labels.codes, counts, is_kept, strict=True) if kept}
    below = (
        [left[c] for c in labels.hierarchy.children(code) if c in left] for code in labels.codes
    )
    return np.array([not each or n > sum(each) for n, each in zip(counts, below, strict=True)])
