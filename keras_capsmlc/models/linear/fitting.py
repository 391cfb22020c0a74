"""Fits and prunes one block of linear models."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.metrics import ndcg_score

from keras_capsmlc.models.linear.dual_descent import DualDescent
from keras_capsmlc.models.linear.sparse_blocks import Block
from keras_capsmlc.models.ranker import Examples

COSTS = (0.1, 0.2, 0.4, 0.8, 1.6, 3.2)
USUAL_COST = 1.6
"""For a corpus too small to choose one by."""

_SWEEPS, _CLUSTER_SWEEPS = 4, 3
# With this many texts, one pass says how good a cost is.
_MANY_TEXTS = 200_000
_SMALLEST_WEIGHT = 0.02
_VALIDATION_TEXTS = 10_000


def search_cost(
    training: Examples,
    validation: Examples | None,
    seed: int,
    limit: int,
    track: Callable[[list[Any], str], Iterable[Any]],
    costs: Sequence[float] = COSTS,
    start: Block | None = None,
) -> tuple[Block, float]:
    """Raises the cost while validation nDCG@5 improves, each fit starting from the last.

    Given a `start`, the penalty is on the weights' distance from it, not from zero.

    Returns:
        The best block, with at most `limit` weights, and its cost.
    """
    solver = DualDescent(training.features, training.labels, seed, training.weights)
    if start is not None:
        start.weights.toarray(out=solver.weights)
        solver.bias += start.bias
    means = _column_means(training.features)
    if validation is None or len(costs) == 1:
        for _ in track(list(range(1 + _SWEEPS)), "Linear layer"):
            solver.sweep(costs[0])
        return _prune(solver, means, limit), costs[0]

    features = validation.features[:_VALIDATION_TEXTS]
    truth = validation.labels[:_VALIDATION_TEXTS].toarray()
    # With few validation texts, one step's loss may be noise, and such a corpus is quick to fit.
    patience = 1 if truth.sum() > 2_000 else 2
    is_large = training.labels.shape[0] >= _MANY_TEXTS
    if not is_large:
        solver.sweep(costs[0])
    best_score, best_place, best = -np.inf, 0, None
    for place, cost in enumerate(track(list(costs), "Linear layer")):
        for _ in range(1 if is_large else 2):
            solver.sweep(cost)
        score = _ndcg(truth, features @ solver.weights + solver.bias)
        if score >= best_score:
            best_score, best_place = score, place
            best = None if is_large else _prune(solver, means, limit)
        elif place - best_place >= patience:
            break
    if best is None:  # A last pass leads back to the best cost, with less noise than it had.
        solver.sweep(costs[best_place])
        best = _prune(solver, means, limit)
    return best, costs[best_place]


def fit_block(
    training: Examples, start: scipy.sparse.csr_array, cost: float, seed: int, limit: int
) -> Block:
    """Fits a block on few texts, holding weights only for the features that they or `start` have.

    `start` is `[labels, features]`, and the penalty is on the weights' distance from it.
    """
    features = training.features
    used, local, start = without_empty_columns(features, start)
    solver = DualDescent(local, training.labels, seed, training.weights)
    solver.weights[start.indices, start.tocoo().row] = start.data
    for _ in range(_CLUSTER_SWEEPS):
        solver.sweep(cost)
    block = _prune(solver, _column_means(local), limit)
    places = (used[block.weights.row], block.weights.col)
    shape = (features.shape[1], len(block.bias))
    return Block(scipy.sparse.coo_array((block.weights.data, places), shape=shape), block.bias)


def without_empty_columns(*matrices: scipy.sparse.csr_array) -> tuple:
    """Returns the columns that any of the matrices uses, and then each with those alone."""
    is_used = np.zeros(matrices[0].shape[1], bool)
    for matrix in matrices:
        is_used[matrix.indices] = True
    used = np.flatnonzero(is_used).astype(np.int32)
    place_of = np.cumsum(is_used, dtype=np.int32) - 1
    return used, *(
        scipy.sparse.csr_array((m.data, place_of[m.indices], m.indptr), (m.shape[0], len(used)))
        for m in matrices
    )


def _prune(solver: DualDescent, means: np.ndarray, limit: int) -> Block:
    """Keeps the weights that move the most scores. The bias takes the others' mean effect."""
    weights = solver.weights
    width = weights.shape[1]
    places = np.flatnonzero((weights > _SMALLEST_WEIGHT) | (weights < -_SMALLEST_WEIGHT))
    if len(places) > limit:
        worth = np.abs(weights.reshape(-1)[places]) * (means**0.25)[places // width]
        places = places[worth > np.partition(worth, -limit - 1)[-limit - 1]]
    rows, columns = (part.astype(np.int32) for part in np.divmod(places, width))
    kept = scipy.sparse.coo_array((weights.reshape(-1)[places], (rows, columns)), weights.shape)
    # Not by BLAS, whose rounding depends on its threads, of which a cluster's worker has fewer.
    effects = np.einsum("f,fl->l", means, weights, dtype=np.float64).astype(np.float32)
    return Block(kept, solver.bias + effects - (kept.T @ means).reshape(-1))


def _column_means(features: scipy.sparse.csr_array) -> np.ndarray:
    count = features.shape[0]
    return (features.T @ np.full(count, 1 / max(count, 1), np.float32)).astype(np.float32)


def _ndcg(truth: np.ndarray, scores: np.ndarray) -> float:
    return ndcg_score(truth, scores, k=5, ignore_ties=True) if truth.shape[1] > 1 else 0.0
