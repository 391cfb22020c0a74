from collections.abc import Callable, Iterable
from typing import Any, Self

import keras
import numpy as np
import scipy.linalg
import scipy.sparse
import tensorflow as tf
from threadpoolctl import threadpool_limits

from keras_capsmlc.models.ranker import Examples, Ranker
from keras_capsmlc.support.checks import require_memory
from keras_capsmlc.support.postings import Postings
from keras_capsmlc.support.threads import overlapped

_PENALTY, _NAMES, _KEPT = 0.5, 0.15, 100
# A weight below this share of its label's largest is dropped.
_LEAST_SHARE = 0.06
# A feature in this share of the texts is quicker to multiply as a dense row.
_COMMON, _CELLS_AT_ONCE = 0.03, 8_000_000
# Fitted values above this are about probabilities, whose logarithm moves as the log-odds do.
_NOISE, _LOG_ODDS = 0.02, 1.5


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class SparseRidge(Ranker):
    """A ridge regression for each of many labels that have few texts, with its largest weights.

    All the labels share one system of equations, with a row for each text. What is kept is an
    inverted index from features to labels, so a text's cost follows its features.

    Args:
        num_labels: The number of labels.
        features: The number of features.
        entries: The number of weights.
    """

    is_linear = True

    def __init__(self, num_labels: int, features: int, entries: int) -> None:
        super().__init__(dtype="float32")
        self.sizes = {"num_labels": num_labels, "features": features, "entries": entries}
        self.bias = self.add_weight((num_labels,), "zeros", trainable=False)
        self.index = Postings(features, entries)
        self.built = True

    @classmethod
    def fit(
        cls,
        training: Examples,
        validation: Examples | None,
        seed: int,
        track: Callable[[list[Any], str], Iterable[Any]],
        names: scipy.sparse.csr_array | None = None,
        **_: Any,
    ) -> Self:
        """Fits weights that are drawn towards `names`, which is `[labels, features]`."""
        (texts, size), count = training.features.shape, training.labels.shape[1]
        require_memory(
            0, "The ridge's solver", "Set `linear_ridge=false`.", activations=3 * texts**2
        )
        by_feature = training.features.T.tocsr()
        is_common = np.diff(by_feature.indptr) > _COMMON * texts
        common, rare = by_feature[is_common].toarray(), by_feature[~is_common]
        order = np.argsort(~is_common, kind="stable")
        system = common.T @ common + (rare.T @ rare).toarray()
        system[np.diag_indices(texts)] += _PENALTY / (
            1 if training.weights is None else training.weights
        )
        inverse = scipy.linalg.inv(system, overwrite_a=True)
        start = _NAMES * (scipy.sparse.csr_array((count, size)) if names is None else names)
        start, means = start.astype(np.float32), by_feature.mean(axis=1, dtype=np.float32)[order]
        targets = (training.labels.T - start @ by_feature).tocsr().astype(np.float32)

        step = max(_CELLS_AT_ONCE // max(size, texts), 1)

        def solve(first: int) -> tuple[scipy.sparse.csr_array, np.ndarray]:
            duals = inverse @ targets[first : first + step].toarray().T
            weights = np.vstack([common @ duals, rare @ duals])
            named = start[first : first + step][:, order].tocoo()
            weights[named.col, named.row] += named.data
            return _pruned(weights, means)

        with threadpool_limits(1, "blas"):
            firsts = track(list(range(0, count, step)), "Linear layer")
            blocks, biases = zip(*overlapped(solve, firsts, at_once=2), strict=True)
        kept = scipy.sparse.vstack(blocks, "csc")[:, np.argsort(order)]
        ridge = cls(count, size, kept.nnz)
        ridge.bias.assign(np.concatenate(biases))
        ridge.index.fill(kept)
        return ridge

    def rank(self, features: tf.SparseTensor) -> tuple[tf.Tensor, tf.Tensor]:
        count = self.sizes["num_labels"]
        values = self.index.products(features, count) + self.bias
        values, labels = tf.math.top_k(values, min(_KEPT, count))
        return labels, _log_odds(values) - _log_odds(1.0)

    def slopes(self, features: tf.SparseTensor, labels: tf.Tensor) -> tf.Tensor:
        """Returns the weights, scaled so that a text's terms add up to what they add to a score."""
        weights, texts = self.index.values_at(features, labels), features.indices[:, 0]
        terms = weights * features.values[:, tf.newaxis]
        sums = tf.math.unsorted_segment_sum(terms, texts, features.dense_shape[0])
        sums = tf.maximum(tf.abs(sums), 1e-6)
        return weights * tf.gather(_log_odds(sums) / sums, texts)

    def get_config(self) -> dict[str, Any]:
        return dict(self.sizes)


def _pruned(weights: np.ndarray, means: np.ndarray) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """Returns the large weights as `[labels, features]`, and the others' mean effect."""
    sizes = np.abs(weights)
    places = np.flatnonzero(sizes > _LEAST_SHARE * sizes.max(axis=0))
    cells = weights.ravel()[places], np.divmod(places, weights.shape[1])
    kept = scipy.sparse.coo_array(cells, weights.shape).T.tocsr()
    return kept, means @ weights - kept @ means


def _log_odds(values: Any) -> tf.Tensor:
    return _LOG_ODDS * tf.math.asinh(values / _NOISE)
