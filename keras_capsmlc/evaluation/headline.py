"""The nine headline figures, and their table."""

from collections.abc import Mapping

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


def format_figures(columns: Mapping[str, Figures]) -> str:
    """An aligned table in percent, with one column for each entry and no final newline."""
    names = list(dict.fromkeys(name for column in columns.values() for name in column))
    rows = [["%", *columns]]
    for name in names:
        values = (column.get(name) for column in columns.values())
        rows.append([name, *("-" if value is None else f"{100 * value:.1f}" for value in values)])
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    lines = [
        "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])
        for name, *cells in rows
    ]
    if "macro-F1" in names:
        lines += ["", MACRO_NOTE]
    return "\n".join(lines)
