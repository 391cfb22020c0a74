"""What each threshold would give on some labelled texts, and the best one."""

import numpy as np

from keras_capsmlc.evaluation.ranking import PADDING, Ranking
from keras_capsmlc.evaluation.truth import Truth

_MOST_POINTS = 200


def best_threshold(ranking: Ranking, truth: Truth) -> float:
    """The threshold for the highest micro-F1, given that each text's best label is chosen.

    F1 is smoothed over neighbouring cuts, so a broad peak beats a lucky spike, and the threshold
    lies midway between the scores on either side of the cut. The smoothing runs over ranks, so
    the scores may be on any scale. With nothing to decide, the result is 0.5.

    Args:
        ranking: The model's answers.
        truth: The true labels.

    Returns:
        The threshold.

    Example:

    >>> truth = Truth.of([["a", "b"], ["a"]], ["a", "b"], train_counts=[2, 1])
    >>> best_threshold(Ranking.from_dense([[1.0, 0.5], [1.0, 0.25]]), truth)
    0.375
    """
    hits, usable = truth.hits(ranking), is_scored(ranking)
    others = usable.copy()
    others[:, :1] = False
    if not others.any():
        return 0.5
    values, taken, right = _sweep(ranking.scores[others], hits[others])
    # Cut 0 takes none of the other labels, and cut i takes all that score at least values[i - 1].
    taken, right = np.append(0, taken), np.append(0, right)
    always = np.count_nonzero(ranking.labels[:, 0] != PADDING)
    f1 = 2 * (hits[:, 0].sum() + right) / (always + taken + truth.matrix.nnz)
    flawless = (taken == right) & (right == right[-1])
    cut = int(np.argmax(flawless if flawless.any() else _smoothed(f1, taken, int(right[-1]))))
    if cut == len(values):
        return float(values[-1])
    below = values[cut]
    if cut > 0:
        return _between(below, values[cut - 1])
    higher = ranking.scores[usable & (ranking.scores > below)]
    return _between(below, higher.min() if higher.size else np.nextafter(below, np.inf))


def precision_curve(ranking: Ranking, truth: Truth) -> list[list[float]]:
    """The micro-averaged precision-recall curve, with empty answers allowed.

    Args:
        ranking: The model's answers.
        truth: The true labels.

    Returns:
        `[threshold, precision, recall]` at up to 200 falling thresholds, evenly spaced in recall.
    """
    usable = is_scored(ranking)
    if truth.matrix.nnz == 0 or not usable.any():
        return []
    values, taken, right = _sweep(ranking.scores[usable], truth.hits(ranking)[usable])
    goals = np.ceil(np.arange(1, _MOST_POINTS + 1) * right[-1] / _MOST_POINTS)
    cuts = np.unique(np.searchsorted(right, goals))
    points = values[cuts], right[cuts] / taken[cuts], right[cuts] / truth.matrix.nnz
    return np.column_stack(points).tolist()


def _sweep(scores: np.ndarray, hits: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct scores, highest first; how many entries reach each; how many of those hit."""
    values, repeats = np.unique(scores, return_counts=True)
    hit_scores = np.sort(scores[hits])
    right = len(hit_scores) - np.searchsorted(hit_scores, values)
    return values[::-1], np.cumsum(repeats[::-1]), right[::-1]


def is_scored(ranking: Ranking) -> np.ndarray:
    """bool `[n, k]`: the places that hold a label with a finite score."""
    return (ranking.labels != PADDING) & np.isfinite(ranking.scores)


def _smoothed(f1: np.ndarray, taken: np.ndarray, findable: int) -> np.ndarray:
    """F1 under a triangular window over the number of labels taken."""
    # The usual n^(4/5) ranks of a kernel estimate: wide for its noise, narrow beside its trend.
    reach = round(0.3 * findable**0.8)
    curve = np.interp(np.arange(taken[-1] + 1), taken, f1)
    for _ in range(2):
        sums = np.append(0, np.cumsum(np.pad(curve, reach, mode="reflect")))
        curve = (sums[2 * reach + 1 :] - sums[: len(curve)]) / (2 * reach + 1)
    return curve[taken]


def _between(below: np.float32, above: np.float32) -> float:
    """A float32 that `above` reaches and `below` does not, even when they are adjacent."""
    middle = np.float32((float(below) + float(above)) / 2)
    return float(middle if middle > below else above)
