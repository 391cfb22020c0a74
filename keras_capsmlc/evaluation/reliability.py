"""How far the scores can be trusted: calibration, and what a threshold lets one automate."""

from dataclasses import dataclass

import numpy as np

from keras_capsmlc.evaluation.ranking import PADDING, Ranking
from keras_capsmlc.evaluation.thresholds import precision_curve
from keras_capsmlc.evaluation.truth import Truth

_BINS = 10


@dataclass(frozen=True)
class CalibrationBin:
    """`count` labels in the tenth from `start`: their mean `score`, and the share `right`."""

    start: float
    score: float
    right: float
    count: int


@dataclass(frozen=True)
class AutomationPoint:
    """At `threshold`, a `share` of the texts get a label, with this `precision` and `recall`."""

    threshold: float
    precision: float
    recall: float
    share: float


def calibration(ranking: Ranking, truth: Truth) -> list[CalibrationBin]:
    """The ranked labels by tenths of score, without the empty tenths.

    Scores outside 0 to 1 are not probabilities, and give no bins.
    """
    usable = (ranking.labels != PADDING) & np.isfinite(ranking.scores)
    scores, hits = ranking.scores[usable], truth.hits(ranking)[usable]
    if not scores.size or scores.min() < 0 or scores.max() > 1:
        return []
    bins = np.minimum((scores * _BINS).astype(np.int32), _BINS - 1)
    counts, sums, right = (np.bincount(bins, weights) for weights in (None, scores, hits))
    return [
        CalibrationBin(i / _BINS, float(sums[i] / count), float(right[i] / count), count)
        for i, count in enumerate(counts.tolist())
        if count
    ]


def calibration_error(bins: list[CalibrationBin]) -> float | None:
    """The mean gap between score and share right, over the labels that score 0.1 or more.

    The lowest tenth holds nearly every label of every text, and would hide any gap in the rest.
    """
    counted = [bin_ for bin_ in bins if bin_.start > 0]
    total = sum(bin_.count for bin_ in counted)
    return sum(b.count * abs(b.score - b.right) for b in counted) / total if total else None


def automation(ranking: Ranking, truth: Truth) -> list[AutomationPoint]:
    """`precision_curve`, with the share of texts that get at least one label at each point."""
    scores = np.where(ranking.labels != PADDING, ranking.scores, -np.inf)
    best = scores.max(axis=1, initial=-np.inf)
    return [
        AutomationPoint(threshold, precision, recall, float(np.mean(best >= threshold)))
        for threshold, precision, recall in precision_curve(ranking, truth)
    ]
