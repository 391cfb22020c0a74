"""Scores of texts that no source has learned from, on which all that follows is fitted."""

import dataclasses
import functools
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
import tensorflow as tf

from keras_capsmlc.evaluation import Truth
from keras_capsmlc.pipeline.blend_network import MEMBERS
from keras_capsmlc.pipeline.label_counts import TEXTS, LabelCounts
from keras_capsmlc.pipeline.scoring import Scores, score
from keras_capsmlc.sources.job import hits
from keras_capsmlc.support.overlap import overlapped
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.training.source_fitting import Fits

ENOUGH_ZERO_SHOT = 50
"""So many true labels with no training text show how good such labels' scores are."""

_BATCH = 512


@dataclasses.dataclass(frozen=True)
class HeldOut:
    """
    Attributes:
        scores: Each text's, from the sources of the round that held it out.
        truth: Their true labels.
        is_validation: `[texts]`: whether each is in the validation split.
        routed: The leading labels among the candidates.
    """

    scores: Scores
    truth: Truth
    is_validation: np.ndarray
    routed: int

    @classmethod
    def of(
        cls, fits: Fits, truth_of: Callable[[np.ndarray], Truth], num_labels: int, routed: int
    ) -> Self:
        """Scores each round's held texts. `truth_of` maps the rounds' `rows` to their labels."""
        rounds = [(x, own) for x, own in zip(fits.rounds, fits.sources, strict=True) if x.held]
        _, probe = next(Texts.read([[""]]).batches())
        # Folds with different clusters can give shortlists of different widths.
        routed = min(
            routed, *(next(iter(own.values())).rank(probe).labels.shape[1] for _, own in rounds)
        )
        parts, rows = [], []
        for each, sources in rounds:
            assert each.held is not None and each.rows is not None
            counts = LabelCounts.of(each.training.counts, len(each.training), num_labels)
            parts.append(
                scored(each.held.texts, functools.partial(score, sources, counts, routed=routed))
            )
            rows.append(each.rows)
        places, scores = np.sort(np.concatenate(rows)), _joined(zip(rows, parts, strict=True))
        members = np.eye(MEMBERS, dtype=np.float32)[np.arange(len(places)) % MEMBERS]
        is_validation = (
            places >= len(fits.rounds[-1].training)
            if len(rounds) == len(fits.rounds)
            else places < 0
        )
        return cls(scores._replace(members=members), truth_of(places), is_validation, routed)

    @functools.cached_property
    def hits(self) -> np.ndarray:
        """`[texts, k]`: whether each candidate is true."""
        return hits(self.truth.matrix, self.scores.labels)

    @property
    def zero_shot_hits(self) -> int:
        """The true candidates that had no training text."""
        return int(np.count_nonzero(self.hits & (self.scores.named[TEXTS] == 0)))

    def judges(self) -> Self:
        """Returns those that give the figures: the validation texts, if any are among these."""
        if self.is_validation.all() or not (rows := self.is_validation).any():
            return self
        truth = dataclasses.replace(self.truth, matrix=self.truth.matrix[rows])
        return type(self)(_mapped(lambda x: x[rows], self.scores), truth, rows[rows], self.routed)

    def apply(self, function: Callable[[Scores], Any]) -> Any:
        """Returns the arrays that a function makes of the scores, a batch at a time."""
        places = np.arange(len(self.truth))
        return _joined(
            (rows, function(_mapped(lambda x, rows=rows: tf.constant(x[rows]), self.scores)))
            for rows in np.split(places, range(_BATCH, len(places), _BATCH))
        )


def scored(texts: Texts, function: Callable[..., Any], *others: np.ndarray) -> Any:
    """Returns the arrays that a function makes of each `Batch` and its rows of `others`."""

    def run(batch: tuple[np.ndarray, Any]) -> tuple[np.ndarray, Any]:
        with tf.device("/CPU:0"):
            return batch[0], _mapped(np.asarray, function(batch[1], *(x[batch[0]] for x in others)))

    return _joined(overlapped(run, texts.batches(), at_once=2))


def _joined(parts: Iterable[tuple[np.ndarray, Any]]) -> Any:
    """Returns the arrays of several sets of rows, in the order of the rows."""
    rows, found = zip(*parts, strict=True)
    order = np.argsort(np.concatenate(rows))

    def stacked(*arrays: Any) -> np.ndarray:
        width = min(array.shape[1] for array in arrays)
        return np.concatenate([array[:, :width] for array in arrays])[order]

    return _mapped(stacked, *found)


def _mapped(function: Callable[..., Any], *structures: Any) -> Any:
    return tf.nest.map_structure(lambda *a: None if a[0] is None else function(*a), *structures)
