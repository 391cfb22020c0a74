"""Groups labels whose texts resemble each other, as Parabel does (Prabhu et al. 2018)."""

import numpy as np
import scipy.sparse
from sklearn.preprocessing import normalize

from keras_capsmlc.models.ranker import Examples

_ROUNDS = 8


def cluster_labels(training: Examples, largest: int, seed: int) -> list[np.ndarray]:
    """Halves the labels by spherical 2-means until no group has more than `largest`."""
    by_label = training.labels.T.tocsr().astype(np.float32)
    centroids = normalize(by_label @ training.features, copy=False)
    random = np.random.default_rng(seed)
    groups = [np.arange(centroids.shape[0])]
    while max(map(len, groups)) > largest:
        groups = [group[half] for group in groups for half in _halve(centroids[group], random)]
    return [np.sort(group) for group in groups]


def _halve(points: scipy.sparse.csr_array, random: np.random.Generator) -> list[np.ndarray]:
    count = points.shape[0]
    centres = points[random.choice(count, 2, replace=False)].toarray()
    for _ in range(_ROUNDS):
        order = np.argsort(points @ (centres[0] - centres[1]), kind="stable")
        first = np.zeros(count, np.float32)
        first[order[count // 2 :]] = 1
        centres = normalize(np.stack([first @ points, (1 - first) @ points]))
    return [order[: count // 2], order[count // 2 :]]
