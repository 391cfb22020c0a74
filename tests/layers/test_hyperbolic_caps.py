import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_capsmlc import InputError
from keras_capsmlc.layers import Compression, GlobalCaps, HyperbolicCaps, LabelReadout, LocalCaps
from tests import oracle

RANDOM = np.random.default_rng(0)
CAPSULES = RANDOM.normal(0, 0.25, (5, 4))


def randomised(layer, inputs):
    layer(np.float32([inputs]))
    layer.set_weights([RANDOM.normal(0, 0.6, weight.shape) for weight in layer.weights])
    return [weight.astype(float) for weight in layer.get_weights()]


@pytest.mark.parametrize("rounds", [1, 3])
@pytest.mark.parametrize("labels", [[0, 1, 2], [2, 0]])
def test_matrix_routing_is_algorithm_1(rounds, labels):
    layer = HyperbolicCaps(3, rounds, votes="matrix", return_couplings=True)
    (matrices,) = randomised(layer, CAPSULES)
    votes = np.array([list(map(oracle.matvec, matrices[j], CAPSULES)) for j in labels])
    found = layer(np.float32([CAPSULES]), None if len(labels) == 3 else np.array([labels]))
    for actual, expected in zip(found, oracle.route(votes, rounds), strict=True):
        assert_allclose(actual[0], expected, atol=1e-4)


@pytest.mark.parametrize("rounds", [1, 3])
@pytest.mark.parametrize("labels", [[0, 1, 2], [2, 0]])
def test_factored_routing_equals_routing_with_every_vote_made(rounds, labels):
    layer = HyperbolicCaps(3, rounds, return_couplings=True)
    gates, priors, shared = randomised(layer, CAPSULES)
    tangents = np.array([oracle.log0(u) for u in CAPSULES])
    votes = np.array([[oracle.exp0(gate * u) for u in tangents] for gate in gates])
    expected = oracle.route_in_tangent_space(votes, 2 * (priors + shared) @ tangents.T, rounds)
    # Labels do not compete, so a candidate's capsule is what it is among all the labels.
    found = layer(np.float32([CAPSULES]), None if len(labels) == 3 else np.array([labels]))
    assert_allclose(found[0][0], expected[0][labels], atol=1e-4)
    assert_allclose(found[1][0], expected[1][:, labels], atol=1e-4)


@pytest.mark.parametrize("votes", ["factored", "matrix"])
def test_routing_has_finite_gradients_for_capsules_at_the_origin_equal_and_at_the_edge(votes):
    capsules = tf.constant([[[0.0, 0], [0, 0]], [[0.3, 0.1], [0.3, 0.1]], [[1, 0], [-0.6, 0.8]]])
    layer = HyperbolicCaps(3, votes=votes)
    with tf.GradientTape() as tape:
        tape.watch(capsules)
        outputs = layer(capsules)
    gradients = tape.gradient(outputs, [capsules, *layer.trainable_weights])
    assert all(np.isfinite(tensor).all() for tensor in (outputs, *gradients))


def test_matrices_too_large_for_memory_are_refused_with_their_size():
    with pytest.raises(InputError, match=r"131,072,000,000 weights.*GB.*`compressed`"):
        HyperbolicCaps(1_000_000, votes="matrix").build((None, 128, 32))


def test_local_capsules_are_equations_6_and_7():
    layer = LocalCaps(9, windows=(2, 4))
    kernels = randomised(layer, CAPSULES)
    padded = np.vstack([CAPSULES, np.zeros((3, 4))])
    expected = [
        oracle.exp0(np.maximum(np.einsum("kwd,kw->d", kernel, padded[t : t + len(kernel)]), 0) / 3)
        for t in range(5)
        for kernel in kernels
    ]
    assert_allclose(layer(np.float32([CAPSULES]))[0], expected, atol=1e-5)


def test_depthwise_capsules_read_their_neighbours_and_do_not_wrap_around():
    layer = LocalCaps(4, windows=(3,), depthwise=True, space="tangent")
    (kernel,) = randomised(layer, CAPSULES)
    padded = np.pad(CAPSULES, [(1, 1), (0, 0)])
    expected = [(CAPSULES[t] + (kernel * padded[t : t + 3]).sum(0)) / 2 for t in range(5)]
    assert_allclose(layer(np.float32([CAPSULES]))[0], expected, atol=1e-5)


def test_each_direction_of_the_global_capsules_sees_only_its_own_past():
    layer, changed = GlobalCaps(3), CAPSULES + np.eye(5, 4, -4)  # Only the last word differs.
    before, after = np.array(layer(np.float32([CAPSULES, changed]))).reshape(2, 5, 2, 3)
    moved = np.abs(before - after).max(axis=-1) > 1e-6
    assert moved.T.tolist() == [[False, False, False, False, True], [True] * 5]


def test_compression_is_equation_9():
    layer = Compression(2, max_inputs=8)
    (ratios,) = randomised(layer, CAPSULES)
    expected = [oracle.total(list(map(oracle.scale, row[:5] / 2, CAPSULES))) for row in ratios]
    assert_allclose(layer(np.float32([CAPSULES]))[0], expected, atol=1e-5)


def test_distance_readout_is_equation_18_with_a_scale_and_a_bias():
    layer = LabelReadout(5, "distance")
    bias, scale = randomised(layer, CAPSULES)
    expected = scale * np.array([oracle.distance(v, 0 * v) for v in CAPSULES]) + bias
    assert_allclose(layer(np.float32([CAPSULES]))[0], expected, atol=1e-5)
