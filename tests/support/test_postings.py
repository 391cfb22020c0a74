import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.support import postings


@pytest.mark.parametrize("at_once", [1, 40, 10**6])
@pytest.mark.parametrize("texts", [0, 1, 7])
def test_products_are_the_matrix_product_however_the_batch_is_cut(texts, at_once, monkeypatch):
    monkeypatch.setattr(postings, "_MATCHES_AT_ONCE", at_once)
    random = np.random.default_rng(0)
    stored, vectors = (
        np.float32(random.normal(size=(rows, 12)) * (random.random((rows, 12)) < 0.5))
        for rows in (5, texts)
    )
    vectors[3:4] = 0
    index = postings.Postings(12, np.count_nonzero(stored))
    index.fill(scipy.sparse.csr_array(stored))
    cells = random.permutation(np.argwhere(vectors))
    batch = tf.SparseTensor(cells, vectors[tuple(cells.T)], vectors.shape)

    def products(batch):
        return index.products(batch, 5)

    traced = tf.function(products, [tf.SparseTensorSpec([None, 12])], autograph=False)
    for found in (products(batch), traced(batch)):
        np.testing.assert_allclose(found, vectors @ stored.T, atol=1e-5)
