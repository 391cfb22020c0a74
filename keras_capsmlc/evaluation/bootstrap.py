"""How far a figure would move: on other texts of the same kind, or with another seed."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from keras_capsmlc.evaluation.counts import Matches
from keras_capsmlc.evaluation.measures import figures, ndcg_by_text
from keras_capsmlc.evaluation.ranking import Ranking
from keras_capsmlc.evaluation.truth import Truth

Intervals = dict[str, tuple[float, float]]
Scored = tuple[Ranking, Truth]

DRAWS = 1_000
_CELLS_AT_ONCE = 500_000


def intervals(ranking: Ranking, truth: Truth, seed: int = 0) -> Intervals:
    """Finds each figure's 95% interval, by a bootstrap over the texts.

    Args:
        ranking: The model's answers.
        truth: The true labels.
        seed: Of the draws.

    Returns:
        `(low, high)` for each of `figures` that these texts define, as fractions.

    Example:

    >>> truth = Truth.of([["a"], ["b"]] * 50, ["a", "b"], train_counts=[5, 5])
    >>> low, high = intervals(Ranking.from_dense([[0.9, 0.1]] * 100), truth)["P@1"]
    >>> round(low, 1), round(high, 1)
    (0.4, 0.6)
    """
    [drawn] = _drawn([(ranking, truth)], seed)
    return _around(figures(ranking, truth), drawn, lowest=0)


def paired_intervals(old: Scored, new: Scored, seed: int = 0) -> Intervals:
    """Finds the 95% interval of each figure's change, by a paired bootstrap.

    Both are scored on each draw, so a text that is hard for both adds nothing to the width.

    Args:
        old: One model's `(ranking, truth)`.
        new: The other's, for the same texts.
        seed: Of the draws.

    Returns:
        Each figure's `(low, high)`, for new less old.
    """
    if len(old[1]) != len(new[1]):
        raise ValueError(f"Expected the same texts. Received: {len(old[1])} and {len(new[1])}")
    before, after = _drawn([old, new], seed)
    changes = differences(figures(*old), figures(*new))
    return _around(changes, {name: after[name] - before[name] for name in before}, lowest=-1)


def differences(
    old: Mapping[str, float | None], new: Mapping[str, float | None]
) -> dict[str, float]:
    """New less old, for the figures that both define."""
    pairs = {name: (old[name], new.get(name)) for name in old}
    return {name: b - a for name, (a, b) in pairs.items() if a is not None and b is not None}


def _around(
    found: Mapping[str, float | None], drawn: Mapping[str, np.ndarray], lowest: float
) -> Intervals:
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


def _drawn(answers: list[Scored], seed: int) -> list[dict[str, np.ndarray]]:
    """Each model's figures on the same draws, with NaN where a draw leaves one undefined."""
    count = len(answers[0][1])
    if not count:
        return [{} for _ in answers]
    scorers = [_scorer(*each) for each in answers]
    width = max(count, *(len(truth.names) for _, truth in answers))
    with np.errstate(invalid="ignore"):
        blocks = [[score(times) for score in scorers] for times in _draws(count, width, seed)]
    return [
        {name: np.concatenate([block[name] for block in model]) for name in model[0]}
        for model in zip(*blocks, strict=True)
    ]


def _draws(count: int, width: int, seed: int) -> Iterator[np.ndarray]:
    """Yields `[draws, texts]`: how many times each text is drawn."""
    chance, step = np.random.default_rng(seed), max(1, _CELLS_AT_ONCE // width)
    for start in range(0, DRAWS, step):
        picks = (chance.integers(count, size=count) for _ in range(min(step, DRAWS - start)))
        yield np.array([np.bincount(each, minlength=count) for each in picks], float)


def _scorer(ranking: Ranking, truth: Truth) -> Callable[[np.ndarray], dict[str, np.ndarray]]:
    """Every figure but macro-F1 is one sum over the texts divided by another."""
    chosen, true, labelled = truth.chosen(ranking), truth.matrix, truth.sizes > 0
    texts = Matches.by_text(chosen, true)
    ratios = {
        **{f"P@{k}": (truth.hits(ranking, k).sum(axis=1) / k, labelled) for k in (1, 3, 5)},
        **{f"nDCG@{k}": ndcg_by_text(ranking, truth, k) for k in (3, 5)},
        "micro-F1": (2 * texts.right, texts.chosen + texts.true),
        "subset accuracy": (texts.exact, np.ones(len(truth))),
        "tail nDCG@5": ndcg_by_text(ranking, truth, 5, truth.tail),
    }
    by_label = [matrix.astype(float) for matrix in (chosen.multiply(true), chosen, true)]

    def score(times: np.ndarray) -> dict[str, np.ndarray]:
        found = {name: (times @ part) / (times @ whole) for name, (part, whole) in ratios.items()}
        labels = Matches(*(times @ matrix for matrix in by_label))
        return found | {"macro-F1": labels.f1.sum(axis=1) / (labels.true > 0).sum(axis=1)}

    return score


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
