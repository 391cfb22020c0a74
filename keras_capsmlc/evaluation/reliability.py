"""How far the scores can be trusted: calibration, and what can be handled with no review."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betaincinv

from keras_capsmlc.evaluation.counts import Matches
from keras_capsmlc.evaluation.ranking import PADDING, Ranking
from keras_capsmlc.evaluation.thresholds import is_scored, precision_curve
from keras_capsmlc.evaluation.truth import Truth

TARGET_PRECISIONS = (0.99, 0.95, 0.9, 0.8, 0.7, 0.5)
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
    """At `threshold`, `share_tagged` of the texts get a label, at this `precision` and `recall`."""

    threshold: float
    precision: float
    recall: float
    share_tagged: float


@dataclass(frozen=True)
class Outcomes:
    """Counts of texts handled automatically (`routed`), `unlabelled`, and in `review` by reason."""

    routed: int
    unlabelled: int
    review: dict[str, int]

    @property
    def texts(self) -> int:
        return self.routed + self.unlabelled + sum(self.review.values())


@dataclass(frozen=True)
class Promise:
    """A precision that was `asked` for, against what some texts got.

    Args:
        asked: The target.
        achieved: The share of right labels on the texts that were handled automatically, which
            are those that got a label and need no review. None if there were none.
        interval: Its 95% interval.
        share_routed: The share of the texts that were handled automatically.
        wholly_right: The share of those that got exactly their true labels.
        with_labels: What became of the texts that have a true label.
        without_labels: What became of those that have none.
        blank: How many blank texts were left out of all this.
    """

    asked: float
    achieved: float | None
    interval: tuple[float, float] | None
    share_routed: float | None
    wholly_right: float | None
    with_labels: Outcomes
    without_labels: Outcomes
    blank: int


def check_promise(asked: float, ranking: Ranking, truth: Truth, texts: Sequence[str]) -> Promise:
    """Measures a target precision. In a ranking with no reasons, empty answers need review.

    The interval is Clopper and Pearson's. It counts a text as one trial however many labels it
    gets, since those are often right or wrong together.
    """
    matches = Matches.by_text(ranking, truth)
    has_label, reasons = matches.chosen > 0, ranking.review_reason
    if reasons is None:
        reasons = np.where(has_label, "", "no label")
    counted = np.array([bool(text.strip()) for text in texts], bool)
    automatic = counted & has_label & (reasons == "")

    def outcomes(among: np.ndarray) -> Outcomes:
        review = Counter(reasons[among & counted].tolist())
        passed, labelled = review.pop("", 0), int((among & automatic).sum())
        return Outcomes(labelled, passed - labelled, dict(review.most_common()))

    achieved, trials, interval = matches.micro(automatic).precision, int(automatic.sum()), None
    if achieved is not None:
        right, wrong = trials * achieved, trials * (1 - achieved)
        low = float(betaincinv(right, wrong + 1, 0.025)) if right else 0.0
        interval = low, float(betaincinv(right + 1, wrong, 0.975)) if wrong else 1.0
    share = trials / int(counted.sum()) if counted.any() else None
    groups = outcomes(matches.true > 0), outcomes(matches.true == 0)
    exact = float(matches.exact[automatic].mean()) if trials else None
    return Promise(asked, achieved, interval, share, exact, *groups, blank=int((~counted).sum()))


def calibration(ranking: Ranking, truth: Truth) -> list[CalibrationBin]:
    """The ranked labels by tenths of score, without the empty tenths.

    Scores outside 0 to 1 are not probabilities, and give no bins.
    """
    usable = is_scored(ranking)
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


def automation(ranking: Ranking, truth: Truth, choosable: ArrayLike) -> list[AutomationPoint]:
    """`precision_curve` over the `choosable` labels, with the share of texts that get one."""
    ranking = replace(ranking, labels=np.where(choosable, ranking.labels, PADDING))
    best = np.where(ranking.labels != PADDING, ranking.scores, -np.inf).max(axis=1, initial=-np.inf)
    return [
        AutomationPoint(threshold, precision, recall, float(np.mean(best >= threshold)))
        for threshold, precision, recall in precision_curve(ranking, truth)
    ]
