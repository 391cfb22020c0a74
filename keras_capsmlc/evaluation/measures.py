"""The nine headline figures, and those that judge the order of the labels at any `k`.

A text with no true label has no right order, so those leave it out. A figure is `None` when that
leaves no text.
"""

from collections.abc import Mapping

import numpy as np

from keras_capsmlc.evaluation.counts import Matches
from keras_capsmlc.evaluation.ranking import PADDING, Ranking
from keras_capsmlc.evaluation.truth import Truth

Figures = Mapping[str, float | None]


def figures(ranking: Ranking, truth: Truth) -> dict[str, float | None]:
    """Computes the nine headline figures.

    Args:
        ranking: The model's answers.
        truth: The true labels.

    Returns:
        Each as a fraction, by name, or `None` if these texts leave it undefined.

    Example:

    >>> truth = Truth.of([["a"], ["b"]], ["a", "b"], train_counts=[5, 5])
    >>> figures(Ranking.from_dense([[0.9, 0.1], [0.8, 0.3]]), truth)["P@1"]
    0.5
    """
    labels, exact = Matches.by_label(ranking, truth), Matches.by_text(ranking, truth).exact
    return {
        **{f"P@{k}": precision_at_k(ranking, truth, k) for k in (1, 3, 5)},
        **{f"nDCG@{k}": ndcg_at_k(ranking, truth, k) for k in (3, 5)},
        "micro-F1": labels.micro().f1,
        "macro-F1": labels.macro_f1(),
        "subset accuracy": float(exact.mean()) if exact.size else None,
        "tail nDCG@5": ndcg_at_k(ranking, truth, 5, among=truth.tail),
    }


def precision_at_k(ranking: Ranking, truth: Truth, k: int) -> float | None:
    """The mean of `(true labels among the best k) / k`.

    Args:
        ranking: The model's answers.
        truth: The true labels.
        k: How many places count.

    Returns:
        A fraction, or `None` if no text has a label.
    """
    found = truth.hits(ranking, k).sum(axis=1)[truth.sizes > 0]
    return float(found.mean() / k) if found.size else None


def ndcg_at_k(
    ranking: Ranking, truth: Truth, k: int, among: np.ndarray | None = None
) -> float | None:
    """The mean of `sum(hit[r] / log2(r + 1) for r in 1..k)` over its best possible value.

    Args:
        ranking: The model's answers.
        truth: The true labels.
        k: How many places count.
        among: bool `[len(truth.names)]`. Ranks only these labels, over the texts that have one.

    Returns:
        A fraction, or `None` if no text has a label.
    """
    gains, labelled = ndcg_by_text(ranking, truth, k, among)
    return float(gains[labelled].mean()) if labelled.any() else None


def ndcg_by_text(
    ranking: Ranking, truth: Truth, k: int, among: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each text's nDCG@k, and whether it has a true label and so counts. See `ndcg_at_k`."""
    sizes = truth.sizes
    if among is not None:
        ranking = restricted(ranking, among, k)
        sizes = truth.matrix @ among.astype(np.int64)
    discounts = 1 / np.log2(np.arange(2, k + 2))
    hits = truth.hits(ranking, k)
    ideal = np.cumsum(discounts)[np.clip(sizes, 1, k) - 1]
    return (hits * discounts[: hits.shape[1]]).sum(axis=1) / ideal, sizes > 0


def head_and_tail(ranking: Ranking, truth: Truth) -> dict[str, dict[str, float | None]]:
    """Ranks the common labels among themselves, and the rare ones (Chen et al., 5.3).

    Args:
        ranking: The model's answers.
        truth: The true labels.

    Returns:
        nDCG@1, 3 and 5 by name, under `"head"` and `"tail"`.
    """
    return {
        name: {f"nDCG@{k}": ndcg_at_k(ranking, truth, k, among) for k in (1, 3, 5)}
        for name, among in (("head", ~truth.tail), ("tail", truth.tail))
    }


def propensity_scored_precision(
    ranking: Ranking, truth: Truth, k: int, train_size: int, a: float = 0.55, b: float = 1.5
) -> float | None:
    """PSP@k (Jain et al. 2016): precision in which a rare label is worth more.

    A true label with `N_l` training texts is worth `1 + C (N_l + b)^-a`, where
    `C = (ln N - 1) (b + 1)^a`. The result is the worth of the true labels among the best `k`,
    summed over the texts, as a share of what a perfect ranking would collect.

    Args:
        ranking: The model's answers.
        truth: The true labels.
        k: How many places count.
        train_size: `N`, the number of training texts.
        a: The propensity model's `A`.
        b: The propensity model's `B`.

    Returns:
        A fraction, or `None` if no text has a label.
    """
    if truth.matrix.nnz == 0:
        return None
    # ln N - 1 is negative below three texts, which would make rare labels worth less.
    scale = max(np.log(max(train_size, 1)) - 1, 0) * (b + 1) ** a
    worth = 1 + scale * (truth.train_counts + b) ** -a
    collected = worth[ranking.labels[:, :k][truth.hits(ranking, k)]].sum()
    rows = np.repeat(np.arange(len(truth)), truth.sizes)
    true_worth = worth[truth.matrix.indices]
    best_first = true_worth[np.lexsort((-true_worth, rows))]
    places = np.arange(len(rows)) - truth.matrix.indptr[rows]
    return float(collected / best_first[places < k].sum())


def restricted(ranking: Ranking, among: np.ndarray, k: int) -> Ranking:
    """The first `k` labels of each row that are in `among`."""
    # The appended cell is the one that the padding index, -1, reads.
    kept = np.append(among, False)[ranking.labels]
    places = np.cumsum(kept, axis=1, dtype=np.int32)
    rows, columns = np.nonzero(kept & (places <= k))
    shape, cells = (len(ranking), k), (rows, places[rows, columns] - 1)
    found = Ranking(np.full(shape, PADDING), np.zeros(shape), np.zeros(shape))
    for name in ("labels", "scores", "selected"):
        getattr(found, name)[cells] = getattr(ranking, name)[rows, columns]
    return found
