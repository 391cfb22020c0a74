"""The nine headline figures, and their table."""

from collections.abc import Mapping, Sequence

from keras_capsmlc.evaluation.counts import Counts
from keras_capsmlc.evaluation.rank_metrics import ndcg_at_k, precision_at_k
from keras_capsmlc.evaluation.ranking import Ranking
from keras_capsmlc.evaluation.truth import Truth

Figures = Mapping[str, float | None]

MACRO_NOTE = "macro-F1 averages the labels that occur in the evaluated texts."


def figures(ranking: Ranking, truth: Truth) -> dict[str, float | None]:
    """The headline figures as fractions, with `None` for any that these texts leave undefined.

    Example:

    >>> truth = Truth.of([["a"], ["b"]], ["a", "b"], train_counts=[5, 5])
    >>> figures(Ranking.from_dense([[0.9, 0.1], [0.8, 0.3]]), truth)["P@1"]
    0.5
    """
    chosen = truth.chosen(ranking)
    labels = Counts.by_label(chosen, truth.matrix)
    exact = Counts.by_text(chosen, truth.matrix).exact
    return {
        **{f"P@{k}": precision_at_k(ranking, truth, k) for k in (1, 3, 5)},
        **{f"nDCG@{k}": ndcg_at_k(ranking, truth, k) for k in (3, 5)},
        "micro-F1": labels.micro().f1,
        "macro-F1": labels.macro_f1(),
        "subset accuracy": float(exact.mean()) if exact.size else None,
        "tail nDCG@5": ndcg_at_k(ranking, truth, 5, among=truth.tail),
    }


def format_figures(
    columns: Mapping[str, Figures], intervals: Mapping[str, Sequence[float]] | None = None
) -> str:
    """An aligned table in percent, with no final newline.

    Args:
        columns: The figures to show under each heading.
        intervals: The first column's `bootstrap.intervals`, which then make a last column.
    """
    names = list(dict.fromkeys(name for column in columns.values() for name in column))
    rows = [["%", *columns]]
    rows += [[name, *(percent(each.get(name)) for each in columns.values())] for name in names]
    if intervals:
        ranges = (" to ".join(map(percent, intervals.get(name, ()))) or "-" for name in names)
        for row, cell in zip(rows, [f"{rows[0][1]}, 95% interval", *ranges], strict=True):
            row.append(cell)
    return aligned(rows) + f"\n\n{MACRO_NOTE}" * ("macro-F1" in names)


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """A table whose first column is set to the left, and whose others are set to the right."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
        for name, *cells in rows
    )


def percent(value: float | None) -> str:
    """A fraction in percent, with one decimal."""
    return "-" if value is None else f"{100 * value:.1f}"


def signed(change: float | None) -> str:
    """A change between two fractions, in points."""
    return "-" if change is None else f"{100 * change:+z.1f}"
