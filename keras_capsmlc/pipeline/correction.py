from typing import Any

import numpy as np
import tensorflow as tf

from keras_capsmlc.hierarchy import ANCESTOR_THRESHOLD
from keras_capsmlc.labels import Labels
from keras_capsmlc.support.look_up import is_first_of

ABSENT = -1e4
"""The logit of a label that was not scored: a probability of exactly 0."""

# Taken off a logit for each level of depth, so that a parent sorts before its child.
_STEP = 1e-4


def lineages(labels: Labels) -> np.ndarray:
    """Returns `[labels, width]`: a label, then its ancestors, then the label again as padding.

    A retired label's place is taken by those that replace it. With none, its row is -1.
    """
    place = {code: index for index, code in enumerate(labels.codes)}

    def line(code: str) -> list[int]:
        own = labels.resolve([code]) if labels[code].deprecated else [code]
        above = sorted({each for x in own for each in labels.hierarchy.ancestors(x)})
        return [place[x] for x in own + above if x in place and not labels[x].deprecated] or [-1]

    lines = list(map(line, labels.codes))
    width = max(map(len, lines))
    return np.array([each + each[:1] * (width - len(each)) for each in lines], np.int32)


class HierarchyRule:
    """Makes logits fit the vocabulary: no label scores above an ancestor, and none is retired.

    Any threshold, and any number of best labels, then gives a consistent answer: the one that
    `Hierarchy.correct` gives for that threshold and `method`.

    Args:
        labels: Every ancestor of one is among them.
        method: "extension", "removal" or "threshold".
    """

    def __init__(self, labels: Labels, method: str) -> None:
        self.method, self._lineage = method, lineages(labels)
        self._depths = np.array([labels.hierarchy.depth(x) for x in labels.codes], np.float32)

    @classmethod
    def of(cls, labels: Labels, method: str) -> "HierarchyRule | None":
        """Returns the correction for a model's labels, if they need any."""
        is_needed = labels.hierarchy.edges or any(label.deprecated for label in labels)
        return cls(labels, method) if is_needed else None

    def __call__(self, labels: tf.Tensor, logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Maps `[batch, k]` labels and logits to wider ones, unsorted, with ancestors added."""
        batch, count = tf.shape(labels)[0], tf.shape(labels)[1]
        lineage = tf.gather(self._lineage, tf.maximum(labels, 0))  # [batch, k, width]
        logits, lineage = tf.where(lineage[..., 0] >= 0, logits, ABSENT), tf.maximum(lineage, 0)
        firsts = tf.range(tf.cast(batch, tf.int64)) * len(self._depths)
        keys = firsts[:, tf.newaxis, tf.newaxis] + tf.cast(lineage, tf.int64)
        group = tf.reshape(tf.unique(tf.reshape(keys, [-1]))[1], tf.shape(lineage))

        best = best_in_groups(self._lowered(logits, lineage, group), group)
        is_first = is_first_of(group)
        logits = tf.where(is_first, best - _STEP * tf.gather(self._depths, lineage), ABSENT)
        shape = [batch, count * self._lineage.shape[1]]
        return tf.reshape(lineage, shape), tf.reshape(logits, shape)

    def inherit_from(self, count: int, labels: tf.Tensor) -> tf.Tensor:
        """Returns whether each of `labels` replaces, or stands above, one of the first `count`."""
        inherits = np.isin(np.arange(len(self._lineage)), self._lineage[:count])
        return tf.gather(inherits, tf.maximum(labels, 0))

    def _lowered(
        self, logits: tf.Tensor, lineage: tf.Tensor, group: tf.Tensor, is_binding: Any = True
    ) -> tf.Tensor:
        """Returns what each label offers its ancestors, once the binding ones have held it down."""
        if self.method == "extension":
            return logits
        own = tf.math.unsorted_segment_max(logits, group[..., 0], tf.size(group))
        line = tf.where(is_binding, tf.gather(tf.maximum(own, ABSENT), group), -ABSENT)
        lowered = tf.minimum(logits, tf.reduce_min(line, axis=-1))
        if self.method == "removal":
            return lowered
        above = tf.cast(lineage != lineage[..., :1], tf.float32)
        total = tf.reduce_sum(above * tf.sigmoid(line), axis=-1)
        return tf.where(total >= ANCESTOR_THRESHOLD * tf.reduce_sum(above, -1), logits, lowered)


def best_in_groups(offers: tf.Tensor, group: tf.Tensor) -> tf.Tensor:
    """Returns, for `[batch, k, width]` groups, the best of the `[batch, k]` offers made to each."""
    offered = tf.broadcast_to(offers[..., tf.newaxis], tf.shape(group))
    return tf.gather(tf.math.unsorted_segment_max(offered, group, tf.size(group)), group)
