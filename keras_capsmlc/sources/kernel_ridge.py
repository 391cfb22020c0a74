"""Kernel ridge regression, in which a text's score is a weighted sum of its likeness to others."""

from collections.abc import Iterable

import numpy as np
import scipy.linalg
import scipy.sparse

from keras_capsmlc.sources.job import Split

LOG_ODDS = 8.0
"""A fitted value, which is about 0 or 1, times this moves as the log-odds do."""

# Keeps the solve stable where two centres are the same text.
_JITTER = 1e-4


def with_names(split: Split, target: float) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """Returns the targets and the weights of the texts and then of each label's name, as a text."""
    count = split.labels.shape[1]
    names = target * scipy.sparse.eye_array(count, dtype=np.float32)
    weights = np.ones(len(split)) if split.weights is None else split.weights
    return scipy.sparse.vstack([split.labels, names], "csr"), np.append(weights, np.ones(count))


def exact_ridge(
    kernel: np.ndarray, targets: scipy.sparse.csr_array, weights: np.ndarray, penalty: float
) -> np.ndarray:
    """Returns `[texts, labels]` coefficients, given the `[texts, texts]` kernel."""
    slack = np.diag(penalty / np.maximum(weights, 1e-9) + _JITTER)
    return scipy.linalg.cho_solve(scipy.linalg.cho_factor(kernel + slack), targets.toarray())


def ridge_on_centres(
    among: np.ndarray,
    blocks: Iterable[tuple[slice, np.ndarray]],
    targets: scipy.sparse.csr_array,
    weights: np.ndarray,
    penalty: float,
) -> np.ndarray:
    """Returns `[centres, labels]` coefficients by Nyström's method, in time linear in the texts.

    Args:
        among: The `[centres, centres]` kernel.
        blocks: Each run of texts, with its `[texts, centres]` kernel.
    """
    system = penalty * among.astype(np.float64) + _JITTER * np.eye(len(among))
    sums = np.zeros((len(among), targets.shape[1]))
    for rows, kernel in blocks:
        roots = np.sqrt(weights[rows, np.newaxis])
        weighted = roots * kernel.astype(np.float64)
        system += weighted.T @ weighted
        sums += (targets[rows].T @ (roots * weighted)).T
    return scipy.linalg.cho_solve(scipy.linalg.cho_factor(system), sums)
