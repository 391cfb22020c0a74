"""From a ranking to the chosen labels. Python and the exported graph both run these ops."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_capsmlc.evaluation import OperatingPoint, Ranking
from keras_capsmlc.evaluation.ranking import REVIEW_REASONS
from keras_capsmlc.labels import Labels
from keras_capsmlc.pipeline.correction import lineages
from keras_capsmlc.pipeline.pipeline import Ranked

MOST_CHOSEN = 100
"""The most labels chosen for a text, and the served answer's width, unless `top_k` is more."""


class Answer(NamedTuple):
    """The fields of a `Ranking`, as tensors. `reason` is a place in `REVIEW_REASONS`."""

    labels: Any
    scores: Any
    selected: Any
    doubt: Any
    reason: Any

    def ranking(self) -> Ranking:
        *parts, reason = map(np.asarray, self)
        return Ranking(*parts, np.array(REVIEW_REASONS)[reason])  # type: ignore[call-arg]


class Chooser:
    """Applies an operating point, and says which answers a person should see.

    Args:
        labels: The model's.
        point: The rule. An excluded label takes its descendants with it.
        path_counts: For a model of single labels, each label's training texts. A text then gets
            one label with its ancestors: a leaf, or a label at which some training text ended.
        knows_none: Whether the model has learned that no label is an answer.
        is_unmeasured: `[labels]`: whether no held-out text vouches for an answer with each.
    """

    def __init__(
        self,
        labels: Labels,
        point: OperatingPoint,
        path_counts: Sequence[int] | None = None,
        knows_none: bool = False,
        is_unmeasured: np.ndarray | bool = False,
    ) -> None:
        self.point, self._knows_none = point, knows_none
        self._is_unmeasured = np.broadcast_to(is_unmeasured, len(labels))
        self._is_single = path_counts is not None and point.top_k is None
        self.most = max(MOST_CHOSEN, point.top_k or 0)
        if not (point.exclude or self._is_single):
            return
        self._lineage = lineages(labels)
        self._is_kept = ~np.isin(labels.codes, point.exclude)[self._lineage].any(axis=1)
        self._is_end = _ends(labels, path_counts or [0] * len(labels), self._is_kept)

    def __call__(self, ranked: Ranked) -> Answer:
        """Returns the labels that stay, and the choice among them."""
        point, (labels, scores, *_) = self.point, ranked
        places = tf.range(tf.shape(labels)[1])
        if point.exclude:
            kept = tf.gather(self._is_kept, tf.maximum(labels, 0)) & (labels >= 0)
            scores, order = tf.math.top_k(tf.where(kept, scores, -1.0), tf.shape(labels)[1])
            labels = tf.where(scores >= 0, tf.gather(labels, order, batch_dims=1), -1)
            scores = tf.nn.relu(scores)
        if self._is_single:  # The whole path ranks first.
            selected = self._best_path(labels, scores) & point.chooses(scores, 0 * places)
        else:
            selected = point.chooses(scores, places)
        is_known = ranked.is_familiar | ranked.is_later_topic
        is_answered = ranked.has_words & (is_known | (not point.only_familiar))
        selected &= (labels >= 0) & (places < self.most) & tf.expand_dims(is_answered, 1)

        has_label = tf.reduce_any(selected, axis=1)
        doubt = tf.where(ranked.has_words, self._doubt(labels, scores, selected), 1.0)
        is_doubtful = doubt > point.max_doubt
        # A promised precision is that of the chosen labels, and says nothing of an empty answer.
        is_surely_none = ~is_doubtful & (self._knows_none and not point.only_familiar)
        is_untried = tf.reduce_any(selected & self._untried(labels), axis=1)
        reasons = [~ranked.has_words, ranked.has_words & ranked.lacks_pages, ranked.is_cut]
        reasons += [~is_known, ~(has_label | is_surely_none), is_doubtful]
        reasons += [is_untried | ~ranked.is_familiar | self._is_unmeasured.all()]
        holds = tf.stack([tf.zeros_like(has_label), *reasons], axis=1)
        count = len(REVIEW_REASONS)
        first = tf.reduce_min(tf.where(holds, tf.range(count), count), axis=1)
        return Answer(labels, scores, selected, doubt, first % count)

    def _untried(self, labels: tf.Tensor) -> tf.Tensor:
        return tf.gather(self._is_unmeasured, tf.maximum(labels, 0))

    def _doubt(self, labels: tf.Tensor, scores: tf.Tensor, selected: tf.Tensor) -> tf.Tensor:
        """The expected F1 is taken as `2 sum(chosen p) / (number chosen + sum(all p))`."""
        count = tf.reduce_sum(tf.cast(selected, tf.float32), axis=1)
        if self._is_single:
            right = tf.reduce_min(tf.where(selected, scores, 1.0), axis=1)
            # No held-out text had a label with no texts, so that chance ignores such a rival.
            is_rival = self._untried(labels) & ~selected & ~self._is_unmeasured.all()
            right *= 1 - tf.reduce_max(tf.where(is_rival, scores, 0.0), axis=1)
        else:
            found = tf.reduce_sum(tf.where(selected, scores, 0.0), axis=1)
            right = 2 * found / tf.maximum(count + tf.reduce_sum(scores, axis=1), 1)
        return 1 - tf.where(count > 0, right, tf.reduce_prod(1 - scores, axis=1))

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
    each = zip(labels, counts, is_kept, strict=True)
    left = {label.code: n for label, n, kept in each if kept and not label.deprecated}
    below = (
        [left[c] for c in labels.hierarchy.children(code) if c in left] for code in labels.codes
    )
    return np.array([not own or n > sum(own) for n, own in zip(counts, below, strict=True)])
