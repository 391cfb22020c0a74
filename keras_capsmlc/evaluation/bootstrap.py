"""How far a figure would move: on other texts of the same kind, or with another seed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from keras_capsmlc.evaluation.counts import Matches
from keras_capsmlc.evaluation.measures import Figures, figures, ndcg_by_text
from keras_capsmlc.evaluation.ranking import Ranking
from keras_capsmlc.evaluation.truth import Truth

Intervals = dict[str, tuple[float, float]]
Scored = tuple[Ranking, Truth]

DRAWS = 1_000


def intervals(ranking: Ranking, truth: Truth, seed: int = 0) -> Intervals:
    """Finds each figure's 95% interval, by a bootstrap over the texts.

    Args:
        ranking: The model's answers.
        truth: The true labels.
        seed: The seed of the random draws.

    Returns:
        `(low, high)` for each of `figures` that these texts define, as fractions.

    Example:

    >>> truth = Truth.of([["a"], ["b"]] * 50, ["a", "b"], train_counts=[5, 5])
    >>> low, high = intervals(Ranking.from_dense([[0.9, 0.1]] * 100), truth)["P@1"]
    >>> round(low, 1), round(high, 1)
    (0.4, 0.6)
    """
    return _around(figures(ranking, truth), _drawn(ranking, truth, seed), lowest=0)


def paired_intervals(old: Scored, new: Scored, seed: int = 0) -> Intervals:
    """Finds the 95% interval of each figure's change, by a paired bootstrap.

    Both are scored on each draw, so a text that is hard for both adds nothing to the width.

    Args:
        old: One model's `(ranking, truth)`.
        new: The other's, for the same texts.
        seed: The seed of the random draws.

    Returns:
        Each figure's `(low, high)`, for the new minus the old.
    """
    if len(old[1]) != len(new[1]):
        raise ValueError(f"Expected the same texts. Received: {len(old[1])} and {len(new[1])}")
    before, after = _drawn(*old, seed), _drawn(*new, seed)
    changes = differences(figures(*old), figures(*new))
    return _around(changes, {name: after[name] - before[name] for name in before}, lowest=-1)


def differences(old: Figures, new: Figures) -> dict[str, float]:
    """The new minus the old, for the figures that both define."""
    pairs = {name: (old[name], new.get(name)) for name in old}
    return {name: b - a for name, (a, b) in pairs.items() if a is not None and b is not None}


def _around(found: Figures, drawn: Mapping[str, np.ndarray], lowest: float) -> Intervals:
    """The middle 95% of the draws, moved so that their median is the figure itself.

    A draw lacks some rare labels, which shifts its macro-F1. The other figures barely move.
    """
    result = {}
    for name, value in found.items():
        if value is not None and (values := drawn[name][np.isfinite(drawn[name])]).size:
            ends = np.quantile(values, [0.025, 0.975]) - np.median(values) + value
            low, high = np.clip(ends, lowest, 1).tolist()
            result[name] = low, high
    return result


def _drawn(ranking: Ranking, truth: Truth, seed: int) -> dict[str, np.ndarray]:
    """Each figure on each draw, or NaN where it is undefined. The seed alone sets the draws."""
    chosen, true, count = truth.chosen(ranking), truth.matrix, len(truth)
    texts, labelled = Matches.by_text(ranking, truth), truth.sizes > 0
    # Every figure but macro-F1 is one sum over the texts divided by another.
    ratios = {
        **{f"P@{k}": (truth.hits(ranking, k).sum(axis=1) / k, labelled) for k in (1, 3, 5)},
        **{f"nDCG@{k}": ndcg_by_text(ranking, truth, k) for k in (3, 5)},
        "micro-F1": (2 * texts.right, texts.chosen + texts.true),
        "subset accuracy": (texts.exact, np.ones(count)),
        "tail nDCG@5": ndcg_by_text(ranking, truth, 5, truth.tail),
    }
    parts, wholes = (np.array(side, float) for side in zip(*ratios.values(), strict=True))
    by_label = [matrix.T.astype(float) for matrix in (chosen.multiply(true), chosen, true)]
    chance, draws = np.random.default_rng(seed), []
    for _ in range(DRAWS):
        times = np.bincount(chance.integers(count, size=count), minlength=count).astype(float)
        macro_f1 = Matches(*(matrix @ times for matrix in by_label)).macro_f1()
        with np.errstate(invalid="ignore"):
            draws.append([*(parts @ times) / (wholes @ times), macro_f1])
    return dict(zip([*ratios, "macro-F1"], np.array(draws, float).T, strict=True))


@dataclass(frozen=True)
class Interval:
    """A confidence interval for a mean.

    Args:
        mean: The values' mean.
        margin: Half the interval's width, or `None` for one value.
        runs: The number of values.

    Example:

    >>> t_interval([0.7])
    Interval(mean=0.7, margin=None, runs=1)
    """

    mean: float
    margin: float | None
    runs: int


def t_interval(values: Iterable[float], confidence: float = 0.95) -> Interval:
    """Student's interval for the mean: `mean +- t(n - 1) * s / sqrt(n)`.

    Args:
        values: One figure from each run.
        confidence: From 0 to 1.

    Returns:
        The mean and its margin.

    Example:

    >>> round(t_interval([0.70, 0.72, 0.74]).margin, 3)
    0.05
    """
    runs = np.fromiter(values, float)
    if not runs.size:
        raise ValueError("Expected at least one value. Received: values=[]")
    if not 0 < confidence < 1:
        raise ValueError(f"Expected a confidence between 0 and 1. Received: {confidence=}")
    if runs.size == 1:
        return Interval(float(runs[0]), None, 1)
    margin = stdtrit(runs.size - 1, (1 + confidence) / 2) * runs.std(ddof=1) / np.sqrt(runs.size)
    return Interval(float(runs.mean()), float(margin), runs.size)
