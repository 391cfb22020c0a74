from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from keras_capsmlc.hierarchy import ANCESTOR_THRESHOLD, Hierarchy
from keras_capsmlc.labels import Labels

ABSENT = -1e4
"""The logit of a label that was not scored: a probability of exactly 0."""

# Taken off a logit for each level of depth, so that a parent sorts before its child.
_STEP = 1e-4


def lineages(classes: Sequence[str], hierarchy: Hierarchy) -> np.ndarray:
    """Returns `[classes, width]`: a label, then its ancestors, then the label again as padding."""
    place = {name: index for index, name in enumerate(classes)}
    lines = [[place[n] for n in (name, *sorted(hierarchy.ancestors(name)))] for name in classes]
    width = max(map(len, lines))
    return np.array([line + line[:1] * (width - len(line)) for line in lines], np.int32)


class Correction:
    """Makes logits fit the hierarchy: no label scores above any of its ancestors.

    Any threshold, and any number of best labels, then gives a consistent answer: the one that
    `Hierarchy.correct` gives for that threshold and `method`.

    Args:
        classes: The label names. Every ancestor of one is among them.
        hierarchy: The label graph.
        method: "extension", "removal" or "threshold".
        trained: The classes that have texts, which come first. One of the others never changes
            their scores, and so is held below its trained ancestors.
    """

    def __init__(
        self, classes: Sequence[str], hierarchy: Hierarchy, method: str, trained: int | None = None
    ) -> None:
        self.method, self._lineage = method, lineages(classes, hierarchy)
        self._trained = len(classes) if trained is None else trained
        self._width = self._lineage.shape[1]
        self._depths = np.array([hierarchy.depth(name) for name in classes], np.float32)

    @classmethod
    def of(cls, labels: Labels, method: str, trained: int | None = None) -> "Correction | None":
        """Returns the correction for a model's labels, if they have a hierarchy."""
        hierarchy = labels.hierarchy
        return cls(labels.codes, hierarchy, method, trained) if hierarchy.edges else None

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
            line = tf.where(
                lineage < self._trained, tf.gather(tf.maximum(own, ABSENT), group), -ABSENT
            )
            lowered = tf.minimum(logits, tf.reduce_min(line, axis=-1))
            if self.method == "threshold":
                above = tf.cast(lineage != lineage[..., :1], tf.float32)
                total = tf.reduce_sum(above * tf.sigmoid(line), axis=-1)
                trusted = total >= ANCESTOR_THRESHOLD * tf.reduce_sum(above, axis=-1)
                lowered = tf.where(trusted, logits, lowered)
            logits = lowered

        def raised(offers: tf.Tensor) -> tf.Tensor:
            offered = tf.broadcast_to(offers[..., tf.newaxis], tf.shape(group))
            return tf.gather(tf.math.unsorted_segment_max(offered, group, groups), group)

        if self._trained < len(self._depths):
            is_trained = labels < self._trained
            above = raised(tf.where(is_trained, logits, ABSENT))
            cap = tf.reduce_min(tf.where(lineage < self._trained, above, -ABSENT), axis=-1)
            logits = tf.where(is_trained, logits, tf.minimum(logits, cap))
        best = raised(logits)
        places = tf.reshape(tf.range(tf.size(group)), tf.shape(group))
        is_first = tf.gather(tf.math.unsorted_segment_min(places, group, groups), group) == places
        logits = tf.where(is_first, best - _STEP * tf.gather(self._depths, lineage), ABSENT)
        shape = [batch, count * self._width]
        return tf.reshape(lineage, shape), tf.reshape(logits, shape)
