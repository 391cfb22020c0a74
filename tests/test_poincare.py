import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from keras_capsmlc import poincare
from keras_capsmlc.poincare import distance, expmap0, logmap0, mobius_add, mobius_scale
from tests import oracle

points = st.lists(st.floats(-0.5, 0.5, width=32), min_size=3, max_size=3).map(np.float32)
factors = st.floats(-1.25, 1.25, width=32)
some = settings(max_examples=40)


def close(actual, expected):
    assert_allclose(actual, expected, atol=2e-4, rtol=1e-3)


@some
@given(points, points, factors)
def test_operations_match_the_equations(u, v, k):
    u64, v64 = u.astype(float), v.astype(float)
    close(mobius_add(u, v), oracle.add(u64, v64))
    close(mobius_scale(k, u), oracle.scale(k, u64))
    close(expmap0(u), oracle.exp0(u64))
    close(distance(u, v), oracle.distance(u64, v64))


@some
@given(points, points, points)
def test_gyrogroup_laws(u, v, w):
    close(mobius_add(-u, mobius_add(u, v)), v)
    close(mobius_add(u, -u), 0 * u)
    close(distance(mobius_add(w, u), mobius_add(w, v)), distance(u, v))
    assert distance(u, w) <= distance(u, v) + distance(v, w) + 1e-4


@some
@given(points, factors, factors)
def test_scalar_laws(p, a, b):
    close(mobius_scale(a + b, p), mobius_add(mobius_scale(a, p), mobius_scale(b, p)))
    close(mobius_scale(a * b, p), mobius_scale(a, mobius_scale(b, p)))
    close(logmap0(expmap0(p)), p)


def test_matrix_product_matches_equation_5():
    random = np.random.default_rng(0)
    matrix, p = random.normal(size=(2, 3)), random.uniform(-0.4, 0.4, 3)
    close(poincare.mobius_matvec(np.float32(matrix), np.float32([p]))[0], oracle.matvec(matrix, p))


@pytest.mark.parametrize("count", [1, 2, 7, 16])
def test_sum_keeps_order_and_ignores_trailing_origins(count):
    terms = np.random.default_rng(count).normal(0, 0.15, (count, 3))
    close(poincare.mobius_sum(np.float32(terms)), oracle.total(terms))
    close(poincare.mobius_sum(np.float32([*terms, *np.zeros((5, 3))]), 40), oracle.total(terms))


@pytest.mark.parametrize("u", [[0, 0], [1, 0], [0.6, 0.8], [1 - 1e-5, 0], [1e-20, 0]])
@pytest.mark.parametrize("sign", [1, -1, 0])
def test_values_and_gradients_are_finite_at_the_origin_and_the_edge(u, sign):
    u = tf.constant(u, tf.float32)
    v = sign * u
    with tf.GradientTape(persistent=True) as tape:
        tape.watch([u, v])
        results = [
            mobius_add(u, v),
            mobius_scale(3.0, u),
            expmap0(u * 50),
            logmap0(u),
            distance(u, v),
        ]
    for result in results:
        gradients = tape.gradient(result, [u, v], unconnected_gradients="zero")
        assert np.isfinite(result).all() and np.isfinite(gradients).all()
    assert all(np.linalg.norm(point) < 1 for point in results[:3])
