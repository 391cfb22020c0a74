"""How far a figure moves from one seed to the next."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Interval:
    """`mean` plus or minus `margin`, from `runs` values. One run has no margin."""

    mean: float
    margin: float | None
    runs: int


def t_interval(values: Iterable[float], confidence: float = 0.95) -> Interval:
    """Student's interval for the mean: `mean +- t(n - 1) * s / sqrt(n)`.

    Example:

    >>> round(t_interval([0.70, 0.72, 0.74]).margin, 3)
    0.05
    """
    # Imported here because it is slow to load and only experiments need it.
    from scipy.special import stdtrit

    runs = np.fromiter(values, float)
    if not runs.size:
        raise ValueError("Expected at least one value. Received: values=[]")
    if not 0 < confidence < 1:
        raise ValueError(f"Expected a confidence between 0 and 1. Received: {confidence=}")
    if runs.size == 1:
        return Interval(float(runs[0]), None, 1)
    margin = stdtrit(runs.size - 1, (1 + confidence) / 2) * runs.std(ddof=1) / np.sqrt(runs.size)
    return Interval(float(runs.mean()), float(margin), runs.size)
