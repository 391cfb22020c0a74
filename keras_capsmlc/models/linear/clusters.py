"""Groups labels whose texts resemble each other, as Parabel does (Prabhu et al. 2018)."""

import numpy as np
import scipy.sparse
from sklearn.preprocessing import normalize

from keras_capsmlc.models.linear.fitting import without_empty_columns
from keras_capsmlc.models.ranker import Examples

_ROUNDS = 8
_LABELS_AT_ONCE = 1_000
# Most of a unit centroid's entries are below this, and they hardly turn it.
_SMALLEST_ENTRY = 0.015


def cluster_labels(training: Examples, largest: int, seed: int) -> list[np.ndarray]:
    """Halves the labels by spherical 2-means until no group has more than `largest`."""
    by_label = training.labels.T.tocsr().astype(np.float32)
    parts = (
        _centroids(by_label[first : first + _LABELS_AT_ONCE], training.features)
        for first in range(0, by_label.shape[0], _LABELS_AT_ONCE)
    )
    centroids = scipy.sparse.vstack(list(parts), format="csr")
    random = np.random.default_rng(seed)
    groups = [np.arange(centroids.shape[0])]
    while max(map(len, groups)) > largest:
        groups = [group[half] for group in groups for half in _halve(centroids[group], random)]
    return [np.sort(group) for group in groups]


def _centroids(
    by_label: scipy.sparse.csr_array, features: scipy.sparse.csr_array
) -> scipy.sparse.csr_array:
    centroids = normalize(by_label @ features, copy=False)
    centroids.data[centroids.data < _SMALLEST_ENTRY] = 0
    centroids.eliminate_zeros()
    return centroids.copy()  # Without the room that the small entries took.


def _halve(points: scipy.sparse.csr_array, random: np.random.Generator) -> list[np.ndarray]:
    count, points = points.shape[0], without_empty_columns(points)[1]
    centres, total = points[random.choice(count, 2, replace=False)].toarray(), points.sum(axis=0)
    for _ in range(_ROUNDS):
        order = np.argsort(points @ (centres[0] - centres[1]), kind="stable")
        first = points[order[count // 2 :]].sum(axis=0)
        centres = [each / max(np.linalg.norm(each), 1e-9) for each in (first, total - first)]
    return [order[: count // 2], order[count // 2 :]]
