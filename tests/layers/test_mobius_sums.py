"""The layers that use the fast sums, beside the plain equations in float64."""

import numpy as np
import pytest
import tensorflow as tf
from numpy.linalg import norm
from numpy.testing import assert_allclose

from keras_capsmlc import poincare
from keras_capsmlc.layers import Compression, HyperbolicCaps
from keras_capsmlc.layers.mobius_sums import SumsOfOwnTerms, sums_of_shared_terms
from tests import oracle

DIM = 6


def assert_agrees(layer, plain, capsules, weights, tolerance, **arguments):
    """Compares the outputs, and the gradients of the capsules and of the weights."""
    random = np.random.default_rng(1)
    capsules, weights = (np.float32(x).astype(float) for x in (capsules, weights))
    inputs = tf.constant(capsules, "float32")
    layer.build(inputs.shape)
    layer.set_weights([weights])
    expected = plain(capsules, weights)
    mix = random.normal(size=expected.shape)
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        outputs = layer(inputs, **arguments)
        loss = tf.reduce_sum(outputs * mix)
    assert_allclose(outputs, expected, atol=tolerance)

    losses = (
        lambda x: np.sum(plain(x, weights) * mix),
        lambda x: np.sum(plain(capsules, x) * mix),
    )
    gradients = map(tf.convert_to_tensor, tape.gradient(loss, [inputs, *layer.weights]))
    for gradient, plain_loss, x in zip(gradients, losses, (capsules, weights), strict=True):
        for direction in random.normal(size=(2, *x.shape)):
            slope = oracle.slope(plain_loss, x, direction)
            error = abs(np.sum(gradient * direction) - slope)
            assert error < 10 * tolerance * norm(gradient)
    return expected


@pytest.mark.parametrize("count", [1, 16, 37, 70])
@pytest.mark.parametrize("at_edge", [False, True])
def test_compression_agrees_with_equation_9(count, at_edge):
    random = np.random.default_rng(count)
    capsules = random.normal(0, 0.15, (2, count, DIM))
    ratios = random.normal(0.5, 1, (3, 80)) * (200 if at_edge else 10)
    mask = np.stack([np.ones(count, bool), random.random(count) < 0.6])

    def plain(capsules, ratios):
        texts, rows = capsules * mask[..., None], ratios[:, :count] * 4 / 80
        return np.array([[oracle.total([*map(oracle.scale, r, x)]) for r in rows] for x in texts])

    layer, tolerance = Compression(3, 80), 1e-4 if at_edge else 1e-5
    sums = assert_agrees(layer, plain, capsules, ratios, tolerance, mask=tf.constant(mask))
    assert count == 1 or (norm(sums, axis=-1).max() > 1 - 1.01e-5) == at_edge


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("count", "spread", "tolerance"), [(5, 0.5, 1e-5), (37, 0.2, 1e-5), (5, 6, 1e-3), (37, 6, 1e-3)]
)
def test_routing_agrees_with_algorithm_1(count, spread, tolerance, training):
    random = np.random.default_rng(count)
    capsules = random.normal(0, 0.2, (2, count, DIM))
    matrices = random.normal(0, spread, (5, count, DIM, DIM))
    mask = np.stack([np.ones(count, bool), np.arange(count) % 3 > 0])
    candidates = np.array([[4, 0, 2], [2, 3, 4]], "int32")

    def plain(capsules, matrices):
        texts = zip(capsules, candidates, mask, strict=True)
        return np.array([route(text, matrices[labels], present) for text, labels, present in texts])

    def route(text, matrices, present):
        votes = np.array([[*map(oracle.matvec, of_label, text)] for of_label in matrices])
        return oracle.route(votes, 3, present)[0]

    layer = HyperbolicCaps(5, votes="matrix")
    arguments = {"candidates": candidates, "mask": tf.constant(mask), "training": training}
    outputs = assert_agrees(layer, plain, capsules, matrices, tolerance, **arguments)
    assert (norm(outputs, axis=-1).max() > 1 - 1.01e-5) == (spread > 1)


@pytest.mark.parametrize("length", [0.5, 0.9999])
def test_routing_to_every_label_agrees_for_inputs_up_to_the_edge(length):
    random = np.random.default_rng(0)
    capsules, matrices = random.normal(size=(2, 5, DIM)), random.normal(0, 0.1, (3, 5, DIM, DIM))
    capsules *= length / norm(capsules, axis=-1, keepdims=True)

    def plain(capsules, matrices):
        votes = [[[*map(oracle.matvec, own, text)] for own in matrices] for text in capsules]
        return np.array([oracle.route(each, 3)[0] for each in np.array(votes)])

    assert_agrees(HyperbolicCaps(3, votes="matrix"), plain, capsules, matrices, 1e-3, training=True)


@pytest.mark.parametrize("seed", range(3))
def test_a_vote_at_the_edge_that_is_close_to_its_capsule_gets_its_agreement(seed):
    capsule = np.eye(1, DIM) * 0.9
    matrices = np.random.default_rng(seed).normal(size=(2, 1, DIM, DIM))
    matrices *= 4.5 / norm(matrices[..., :1], axis=2, keepdims=True)
    matrices[1] *= 0.5
    layer = HyperbolicCaps(2, 6, votes="matrix", return_couplings=True)
    layer.build((1, 1, DIM))
    layer.set_weights([matrices])
    votes = np.array([[oracle.matvec(matrix, capsule[0])] for (matrix,) in matrices])
    couplings = layer(np.float32([capsule]))[1][0]
    assert_allclose(np.log(couplings), np.log(oracle.route(votes, 6)[1]), atol=0.05)


def test_a_long_sum_of_short_terms_keeps_its_precision():
    random = np.random.default_rng(0)
    points, scales = random.uniform(0, 0.3, (1500, DIM)), random.normal(1, 0.5, 1500) * 4 / 1500
    found = sums_of_shared_terms(np.float32([points]), np.float32([scales]), 1500)
    assert_allclose(found[0, 0], oracle.total([*map(oracle.scale, scales, points)]), atol=2e-6)


def test_opposite_terms_at_the_edge_stay_in_the_ball_with_finite_gradients():
    random = np.random.default_rng(0)
    signs = random.choice([-9.0, 9.0], (200, 64, 1))
    tangents = tf.constant(signs * random.normal(size=(200, 1, DIM)), "float32")
    with tf.GradientTape() as tape:
        tape.watch(tangents)
        own = SumsOfOwnTerms(tangents)(tf.ones((200, 64)))
        shared = sums_of_shared_terms(poincare.expmap0(tangents), tf.ones((1, 64)), 64)
        sums = tf.concat([own, shared[:, 0]], axis=0)
    assert norm(sums, axis=-1).max() < 1
    assert np.isfinite(tape.gradient(sums, tangents)).all()


@pytest.mark.parametrize("training", [True, False])
def test_one_graph_takes_any_batch_and_length_and_reads_only_the_candidates(training):
    compression, routing = Compression(4, 100), HyperbolicCaps(9, votes="matrix")

    def run(capsules, candidates):
        return routing(compression(capsules), candidates, training=training)

    specs = tf.TensorSpec([None, None, DIM]), tf.TensorSpec([None, 2], "int32")
    traced = tf.function(run, specs, autograph=False)
    random = np.random.default_rng(0)
    for batch, length in [(0, 3), (1, 1), (3, 90)]:
        capsules = random.normal(0, 0.2, (batch, length, DIM)).astype("float32")
        candidates = np.int32([[7, 1], [1, 3], [0, 8]])[:batch]
        found = traced(capsules, candidates)
        assert found.shape == (batch, 2, DIM)
        for text in range(batch):
            alone = run(capsules[text][None], candidates[text][None])
            assert_allclose(found[text], alone[0], atol=1e-6)
    if training:
        with tf.GradientTape() as tape:
            outputs = run(capsules, candidates)
        assert sorted(tape.gradient(outputs, routing.matrices).indices) == [0, 1, 3, 7, 8]
