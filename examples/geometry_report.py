"""The tables and the plot of `geometry.py`."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import matplotlib.figure
import numpy as np

from keras_capsmlc.evaluation import t_interval

METRICS = ("nDCG@5", "tail nDCG@5")


class Variant(NamedTuple):
    """A geometry, with or without the parent term."""

    hyperbolic: bool
    parents: bool

    def __str__(self) -> str:
        return ("Hyperbolic" if self.hyperbolic else "Euclidean") + ", parent term" * self.parents


Results = dict[Variant, dict[int, list[Any]]]
"""For each variant and dimension, a run for each seed."""


def tables(corpus: str, results: Results) -> str:
    """Returns Markdown tables of the test figures, and one of the settings that were chosen."""
    dims, parts = list(results[Variant(True, False)]), []
    for metric in METRICS:
        found = {variant: _percentages(runs, metric) for variant, runs in results.items()}
        rows = {str(variant): list(map(_cell, each)) for variant, each in found.items()}
        for parents in (False, True):
            # A seed gives both geometries the same start and batches, so their runs are pairs.
            gains = found[Variant(True, parents)] - found[Variant(False, parents)]
            name = "Hyperbolic − Euclidean" + ", parent term" * parents
            rows[name] = [_cell(seeds, "+z.1f") for seeds in gains]
        parts.append(_table(f"`{corpus}`: {metric}", dims, rows))
    rows = {str(variant): list(map(_settings, runs.values())) for variant, runs in results.items()}
    parts.append(_table(f"`{corpus}`: learning rate / parent weight / radius", dims, rows))
    return "\n".join(parts)


def plot(corpora: Mapping[str, Results]) -> matplotlib.figure.Figure:
    """Draws a column for each corpus and a row for each metric, with 95% intervals."""
    figure = matplotlib.figure.Figure((max(6, 4.2 * len(corpora)), 6), layout="constrained")
    grid = figure.subplots(len(METRICS), len(corpora), sharex=True, squeeze=False)
    for column, (corpus, results) in zip(grid.T, corpora.items(), strict=True):
        for axes, metric in zip(column, METRICS, strict=True):
            for place, (variant, runs) in enumerate(results.items()):
                intervals = list(map(t_interval, _percentages(runs, metric)))
                axes.errorbar(
                    np.log2(list(runs)) + 0.04 * (place - 1.5),  # Apart, so that no bar is hidden.
                    [each.mean for each in intervals],
                    [each.margin or 0 for each in intervals],
                    fmt="s--" if variant.parents else "o-",
                    color="tab:orange" if variant.hyperbolic else "tab:blue",
                    markerfacecolor="white" if variant.parents else None,
                    markersize=5,
                    elinewidth=1,
                    label=str(variant),
                )
                axes.set_xticks(np.log2(list(runs)), map(str, runs))
            axes.set_ylabel(f"{metric}, %")
            axes.grid(axis="y", alpha=0.3)
        column[0].set_title(corpus)
        column[-1].set_xlabel("Dimensions of a capsule")
    lines = grid[0, 0].get_legend_handles_labels()
    figure.legend(*lines, loc="outside lower center", ncols=2, frameon=False, handlelength=3)
    return figure


def _percentages(runs: Mapping[int, list[Any]], metric: str) -> np.ndarray:
    """Returns `[dimensions, seeds]` test figures, with NaN where the texts leave one undefined."""
    return 100 * np.array([[run["test"][metric] for run in each] for each in runs.values()], float)


def _cell(seeds: np.ndarray, style: str = ".1f") -> str:
    interval = t_interval(seeds)
    return f"{interval.mean:{style}}" + (f" ± {interval.margin:.1f}" if interval.margin else "")


def _settings(runs: list[Any]) -> str:
    radius = np.mean([run["radius"] for run in runs])
    return f"{runs[0]['learning rate']:g} / {runs[0]['parent weight']:g} / {radius:.1f}"


def _table(title: str, dims: list[int], rows: Mapping[str, list[str]]) -> str:
    lines = [[title, *(f"d = {dim}" for dim in dims)], ["---", *["---:"] * len(dims)]]
    lines += [[name, *cells] for name, cells in rows.items()]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)
