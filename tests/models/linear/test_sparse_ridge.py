import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from keras_capsmlc.models.linear import sparse_ridge
from keras_capsmlc.models.linear.sparse_ridge import SparseRidge
from keras_capsmlc.models.ranker import Examples


def matrix(rows, columns, density, seed):
    return scipy.sparse.random_array((rows, columns), density=density, rng=seed, dtype="f").tocsr()


FEATURES = scipy.sparse.csr_array(normalize(matrix(90, 200, 0.04, 0)))
LABELS = (matrix(90, 30, 0.06, 1) > 0).astype(np.float32)


def fitted(weights=None, names=None):
    examples = Examples(FEATURES, LABELS, weights)
    return SparseRidge.fit(examples, None, 0, lambda items, _: items, names)


def test_it_is_scikit_learns_ridge_around_the_names(monkeypatch):
    monkeypatch.setattr(sparse_ridge, "_LEAST_SHARE", 0)
    monkeypatch.setattr(sparse_ridge, "_CELLS_AT_ONCE", 2_000)
    weights, names = np.linspace(0.5, 2, 90), matrix(30, 200, 0.02, 2)
    start = 0.15 * names.toarray()
    oracle = Ridge(0.5, fit_intercept=False)
    oracle.fit(FEATURES.toarray(), LABELS.toarray() - FEATURES @ start.T, weights)
    assert_allclose(
        fitted(weights, names).index.matrix(30).toarray(), oracle.coef_ + start, atol=1e-4
    )


def test_dropping_weights_keeps_each_labels_mean_value():
    ridge = fitted()
    kept = ridge.index.matrix(30)
    oracle = Ridge(0.5, fit_intercept=False).fit(FEATURES.toarray(), LABELS.toarray())
    assert kept.nnz < 0.6 * np.count_nonzero(oracle.coef_)
    means = FEATURES.mean(axis=0)
    assert_allclose(kept @ means + ridge.bias.numpy(), oracle.coef_ @ means, atol=1e-5)


def test_it_ranks_by_the_fitted_values_and_its_terms_add_up():
    ridge, features = fitted(), tf.sparse.from_dense(FEATURES[:1].toarray())
    values = (FEATURES[:1] @ ridge.index.matrix(30).T).toarray()[0]
    labels, scores = (x.numpy() for x in ridge.rank(features))
    assert labels[0, :3].tolist() == np.argsort(-values - ridge.bias.numpy())[:3].tolist()
    ridge.bias.assign(np.zeros(30))
    labels, scores = ridge.rank(features)
    blank = ridge.rank(features * 0.0)[1][0, 0]
    total = features.values.numpy() @ ridge.slopes(features, labels[:, :1]).numpy()
    assert total[0] == pytest.approx(float(scores[0, 0] - blank), rel=1e-4)
