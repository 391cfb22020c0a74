"""Sources that learn a few vectors for each label, in a moment, from a few hundred texts.

Each has three outputs. "softmax" lets the labels compete, which suits texts that have one.
"ridge" scores each label alone, which suits texts that have several. "mean" is the cosine to the
label's mean text. Each label's name counts as one of its texts.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.sparse
import tensorflow as tf
from threadpoolctl import threadpool_limits

from keras_capsmlc.sources.source import Candidates, Fitted, Fold, Setup, Source
from keras_capsmlc.sources.split import Split
from keras_capsmlc.support.look_up import sparse_product
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.label_states import label_meanings
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.tf_idf import NgramRows, TfIdf

_OUTPUTS = ("softmax", "ridge", "mean")
# A fitted value or a cosine, which is from about 0 to 1, times this moves as the log-odds do.
_LOG_ODDS = 8.0
_SOFTMAX_PENALTY, _SOFTMAX_STEPS = 0.1, 25
_WORDS_PENALTY, _MEANING_PENALTY = 0.5, 0.4
_SHARES = (1.0, 0.6, 1.0)
_JITTER, _PROPOSED = 1e-4, 12
# Every label has a weight for every feature. Each kind of n-gram gets this many in all.
_MOST_WEIGHTS = 5_000_000


class _Regressions(Source):
    """Holds `[features, labels, outputs]` weights."""

    def __init__(self, size: int, trained: int, **config: Any) -> None:
        super().__init__(trained=trained, **config)
        self.kernel = self._table((size, trained * len(_OUTPUTS)), "float16")

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        scores = tf.gather(self._all_scores(batch), candidates.labels, batch_dims=1)
        scores -= [0.0, _LOG_ODDS / 2, _LOG_ODDS / 2]
        return dict(zip(_OUTPUTS, tf.unstack(scores, axis=2), strict=True))

    def familiarity(self, batch: Batch) -> dict[str, tf.Tensor]:
        return {"nearest_mean": tf.reduce_max(self._all_scores(batch)[..., -1], axis=1)}

    def _all_scores(self, batch: Batch) -> tf.Tensor:
        shape = [-1, self.kernel.shape[1] // len(_OUTPUTS), len(_OUTPUTS)]
        return batch.once(self, lambda: tf.reshape(self._products(batch), shape))

    def _products(self, batch: Batch) -> tf.Tensor:
        raise NotImplementedError


class NearInWords(_Regressions):
    """The regressions on tf-idf, for a few short texts.

    Args:
        features: The arguments of `TfIdf`.
        trained: The number of labels.
        rows_of: Computes the weights of some features. A fold has this in place of all its
            weights, which can take hundreds of megabytes, since it is scored once and never saved.
    """

    most_texts = 5_000  # The solver has a cell for each pair.

    def __init__(self, features: dict[str, Any], trained: int, rows_of: Any = None) -> None:
        super().__init__(0 if rows_of else features["size"], trained, features=features)
        self.features, self._rows_of = TfIdf(**features), rows_of

    @classmethod
    def fit(cls, training: Split, folds: Sequence[Fold], setup: Setup) -> Iterator[Fitted]:
        names = Texts.read([[" ".join(label.names) for label in setup.trained]])
        for fold in folds:
            features, rows_of = _fit_on_words(fold.training, names)
            is_kept = fold is folds[-1]
            source = cls(features.get_config(), len(names), None if is_kept else rows_of)
            source.features.set_weights(features.get_weights())
            if is_kept:
                source.kernel.assign(rows_of(slice(None)))
            yield Fitted(source)

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        def terms(output: int) -> tf.Tensor:
            def slopes(found: tf.SparseTensor) -> tf.Tensor:
                columns = tf.gather(labels * len(_OUTPUTS) + output, found.indices[:, 0])
                rows = tf.gather(self.kernel.value, found.indices[:, 1])
                return tf.cast(tf.gather(rows, columns, batch_dims=1), tf.float32)

            return self.features.evidence(batch, slopes)

        return {name: terms(output) for output, name in enumerate(_OUTPUTS)}

    def _products(self, batch: Batch) -> tf.Tensor:
        found = self.features.of(batch)
        used, columns = tf.unique(found.indices[:, 1], tf.int64)
        rows = self._rows_of(used.numpy()) if self._rows_of else tf.gather(self.kernel.value, used)
        entries = tf.stack([found.indices[:, 0], columns], axis=1)
        return sparse_product(
            entries, found.values, found.dense_shape[0], tf.cast(rows, tf.float32)
        )


class NearInMeaning(_Regressions):
    """The regressions on an encoder's mean state.

    Args:
        width: The size of a state.
        trained: The number of labels.
        proposed: The labels that it proposes for a text, which may have none of their words.
    """

    needs_encoder = True

    def __init__(self, width: int, trained: int, proposed: int = 0) -> None:
        super().__init__(width, trained, width=width, proposed=proposed)
        self.proposed = proposed

    @classmethod
    def fit(cls, training: Split, folds: Sequence[Fold], setup: Setup) -> Iterator[Fitted]:
        names = label_meanings(setup.trained, setup.encoder)
        proposed = _PROPOSED if len(names) > setup.options["routed"] else 0
        for split, *_ in folds:
            assert split.texts.states is not None
            vectors = np.concatenate([split.texts.states.pooled(), names])
            targets, weights = _with_names(split, 1.0)
            found = regressions(vectors, targets, weights, _MEANING_PENALTY)
            source = cls(vectors.shape[1], len(names), proposed)
            source.kernel.assign(_kernel(found, _means(vectors, targets)))
            yield Fitted(source)

    def propose(self, batch: Batch) -> tf.Tensor | None:
        if not self.proposed:
            return None
        return tf.math.top_k(self._all_scores(batch)[..., 0], self.proposed)[1]

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        vectors = tf.cast(tf.transpose(self.kernel.value), tf.float32)
        return {
            name: batch.pooled_to_words(tf.gather(vectors, labels * len(_OUTPUTS) + output))
            for output, name in enumerate(_OUTPUTS)
        }

    def _products(self, batch: Batch) -> tf.Tensor:
        return tf.matmul(batch.pooled, tf.cast(self.kernel.value, tf.float32))


def _fit_on_words(split: Split, names: Texts) -> tuple[TfIdf, Callable[[Any], np.ndarray]]:
    """Returns the features, and a function from some of them to their rows of the kernel."""
    ngrams = NgramRows.of(split.texts.joined(names), True, True)
    seen = ngrams.seen(np.append(split.texts.counted(), np.zeros(len(names), bool)))
    seen.reserve(ngrams.keys.values[ngrams.keys.starts[len(split)] :])
    features = TfIdf.fit(seen, len(ngrams.keys), _SHARES, _MOST_WEIGHTS // len(names))
    features.idf.assign(np.sqrt(features.idf.numpy()))  # So few texts give a noisy idf.
    matrix = scipy.sparse.csr_array(ngrams.matrix(features), copy=True)
    # The texts span far fewer directions than there are features, so the fit is among those.
    basis = np.linalg.cholesky((matrix @ matrix.T).toarray() + _JITTER * np.eye(len(ngrams.keys)))
    targets, weights = _with_names(split, 2.0)
    found = regressions(basis.astype(np.float32), targets, weights, _WORDS_PENALTY)
    found = scipy.linalg.solve_triangular(basis.T, found).astype(np.float32)
    by_feature, means = matrix.T.tocsr(), scipy.sparse.csr_array(_means(matrix, targets))
    return features, lambda rows: _kernel(by_feature[rows] @ found, means[rows].toarray())


def _means(vectors: Any, targets: scipy.sparse.csr_array) -> np.ndarray:
    """Returns `[width, labels]`: the direction of each label's mean text, in log-odds."""
    # The mean of one text and a name would be that text.
    sums = (targets.T.multiply(((targets > 0).sum(axis=0) > 2)[:, np.newaxis])) @ vectors
    sums = sums.toarray() if scipy.sparse.issparse(sums) else sums
    return _LOG_ODDS * sums.T / np.maximum(np.linalg.norm(sums, axis=1), 1e-6)


def _kernel(found: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Interleaves what `regressions` has found with the means, label by label."""
    kernel = np.stack([*np.split(found, 2, axis=1), means], axis=-1, dtype=np.float16)
    return kernel.reshape(len(kernel), len(_OUTPUTS) * means.shape[1])


@threadpool_limits.wrap(1, "blas")  # NumPy's and SciPy's threads would wait for each other.
def regressions(
    vectors: np.ndarray, targets: scipy.sparse.csr_array, weights: np.ndarray, penalty: float
) -> np.ndarray:
    """Returns `[width, 2 · labels]`: the weights of a softmax regression, and then of a ridge."""
    weighted = scipy.sparse.csr_array(targets * weights[:, np.newaxis], dtype=np.float32)
    sums, totals = (weighted.T @ vectors).T, weighted.sum(axis=1)
    system = (vectors.T * weights) @ vectors + penalty * np.eye(vectors.shape[1])
    ridge = scipy.linalg.solve(system, sums, assume_a="pos")

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        kernel = flat.reshape(sums.shape).astype(np.float32)
        logits = vectors @ kernel
        most = logits.max(axis=1, keepdims=True)
        shares = np.exp(logits - most)
        norms = shares.sum(axis=1, keepdims=True)
        pulled = _SOFTMAX_PENALTY * kernel
        value = totals @ (most + np.log(norms))[:, 0].astype(float)
        value += flat @ (pulled / 2 - sums).ravel()
        slope = vectors.T @ (shares * (totals[:, np.newaxis] / norms)) - sums + pulled
        return value, slope.ravel().astype(float)

    limits = {"maxiter": _SOFTMAX_STEPS, "maxcor": 5}
    softmax = scipy.optimize.minimize(
        loss, np.zeros(sums.size), jac=True, method="L-BFGS-B", options=limits
    )
    return np.hstack([softmax.x.reshape(sums.shape), _LOG_ODDS * ridge])


def _with_names(split: Split, target: float) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """Returns the targets and the weights of the texts and then of each label's name, as a text."""
    count = split.labels.shape[1]
    names = target * scipy.sparse.eye_array(count, dtype=np.float32)
    targets = scipy.sparse.vstack([split.labels, names], "csr", np.float32)
    return targets, np.append(split.all_weights(), np.ones(count)).astype(np.float32)
