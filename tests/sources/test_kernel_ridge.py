import numpy as np
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from keras_capsmlc.sources.kernel_ridge import exact_ridge, ridge_on_centres

RANDOM = np.random.default_rng(0)
POINTS, NEW = RANDOM.normal(size=(2, 40, 5))
TARGETS = RANDOM.random((40, 3)) < 0.3
WEIGHTS = RANDOM.uniform(0.5, 2, 40)


def test_both_solvers_agree_with_scikit_learn():
    expected = KernelRidge(0.3, kernel="rbf").fit(POINTS, TARGETS * 1.0, WEIGHTS).predict(NEW)
    kernel, known = rbf_kernel(POINTS), (scipy.sparse.csr_array(TARGETS * 1.0), WEIGHTS, 0.3)
    blocks = [(rows, kernel[rows]) for rows in (slice(0, 25), slice(25, 40))]
    for found in (exact_ridge(kernel, *known), ridge_on_centres(kernel, blocks, *known)):
        assert_allclose(rbf_kernel(NEW, POINTS) @ found, expected, atol=5e-3)
