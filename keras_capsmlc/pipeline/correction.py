from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from keras_capsmlc.hierarchy import ANCESTOR_THRESHOLD, Hierarchy
from keras_capsmlc.labels import Labels

ABSENT = -1e4
"""The logit of a label that was not scored: a probability of exactly 0."""

# Taken off a logit for each level of depth, so that a parent sorts before its child.
_STEP = 1e-4


class Correction:
    """Makes logits fit the hierarchy: no label scores above any of its ancestors.

    Any threshold, and any number of best labels, then gives a consistent answer: the one that
    `Hierarchy.correct` gives for that threshold and `method`.

    Args:
        classes: The label names. Every ancestor of one is among them.
        hierarchy: The label graph.
        method: "extension", "removal" or "threshold".
    """

    def __init__(self, classes: Sequence[str], hierarchy: Hierarchy, method: str) -> None:
        self.method = method
        place = {name: index for index, name in enumerate(classes)}
        lines = [[place[n] for n in (name, *sorted(hierarchy.ancestors(name)))] for name in classes]
        self._width = max(map(len, lines))
        # A label, then its ancestors, then the label again as padding.
        self._lineage = np.array(
            [line + line[:1] * (self._width - len(line)) for line in lines], np.int32
        )
        self._depths = np.array([hierarchy.depth(name) for name in classes], np.float32)

    @classmethod
    def of(cls, labels: Labels, method: str) -> "Correction | None":
        """Returns the correction for a model's labels, if they have a hierarchy."""
        return cls(labels.codes, labels.hierarchy, method) if labels.hierarchy.edges else None

    def __call__(self, labels: tf.Tensor, logits: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Maps `[batch, k]` labels and logits to wider ones, unsorted, with ancestors added."""
        batch, count = tf.shape(labels)[0], tf.shape(labels)[1]
        lineage = tf.gather(self._lineage, tf.maximum(labels, 0))  # [batch, k, width]
        firsts = tf.range(tf.cast(batch, tf.int64)) * len(self._depths)
        keys = firsts[:, tf.newaxis, tf.newaxis] + tf.cast(lineage, tf.int64)
        distinct, group = tf.unique(tf.reshape(keys, [-1]))
        groups, group = tf.size(distinct), tf.reshape(group, tf.shape(lineage))

        if self.method != "extension":
            own = tf.math.unsorted_segment_max(logits, group[..., 0], groups)
            line = tf.gather(tf.maximum(own, ABSENT), group)
            lowered = tf.minimum(logits, tf.reduce_min(line, axis=-1))
            if self.method == "threshold":
                above = tf.cast(lineage != lineage[..., :1], tf.float32)
                total = tf.reduce_sum(above * tf.sigmoid(line), axis=-1)
                trusted = total >= ANCESTOR_THRESHOLD * tf.reduce_sum(above, axis=-1)
                lowered = tf.where(trusted, logits, lowered)
            logits = lowered

        offered = tf.broadcast_to(logits[..., tf.newaxis], tf.shape(group))
        best = tf.gather(tf.math.unsorted_segment_max(offered, group, groups), group)
        places = tf.reshape(tf.range(tf.size(group)), tf.shape(group))
        is_first = tf.gather(tf.math.unsorted_segment_min(places, group, groups), group) == places
        logits = tf.where(is_first, best - _STEP * tf.gather(self._depths, lineage), ABSENT)
        shape = [batch, count * self._width]
        return tf.reshape(lineage, shape), tf.reshape(logits, shape)
