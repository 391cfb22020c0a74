import keras
import numpy as np
import pytest
import tensorflow as tf

from keras_capsmlc.errors import InputError
from keras_capsmlc.layers import class_caps
from keras_capsmlc.layers.class_caps import ClassCaps
from keras_capsmlc.layers.spaces import squash
from tests import oracle

CAPSULES = np.random.default_rng(0).normal(size=(2, 6, 3)).astype("float32")


def route(capsules, kernel, routings, gain=1.0):
    """Algorithm 1 for one text, in float64."""
    votes = np.einsum("jedi,id->ije", kernel.astype("float64"), capsules.astype("float64"))
    logits = np.zeros(votes.shape[:2])
    for _ in range(routings):
        couplings = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
        total = gain * (couplings[..., None] * votes).sum(axis=0)
        length = np.linalg.norm(total, axis=1, keepdims=True)
        outputs = length**2 / (1 + length**2) * total / length
        logits += (votes * outputs).sum(axis=2)
    return outputs, couplings


def built(**options):
    start = keras.initializers.RandomNormal(stddev=0.7, seed=0)
    layer = ClassCaps(5, 4, return_couplings=True, kernel_initializer=start, **options)
    layer.build(CAPSULES.shape)
    return layer


@pytest.mark.parametrize(("routings", "gain", "group"), [(1, 1, 5), (3, 1, 5), (3, 5, 2)])
def test_matches_algorithm_1(routings, gain, group, monkeypatch):
    monkeypatch.setattr(class_caps, "_VALUES_PER_GROUP", group * CAPSULES[0].size)
    layer = built(routings=routings, gain=gain)
    outputs, couplings = layer(CAPSULES)
    for text, capsules in enumerate(CAPSULES):
        expected = route(capsules, layer.kernel.numpy(), routings, gain)
        np.testing.assert_allclose(outputs[text], expected[0], atol=1e-5)
        np.testing.assert_allclose(couplings[text], expected[1], atol=1e-5)


def test_the_gradient_passes_through_the_routing():
    layer = built()
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(layer(CAPSULES[:1])[0])
    kernel = layer.kernel.numpy().astype("float64")
    step = 1e-6 * np.random.default_rng(1).normal(size=kernel.shape)
    above, below = (route(CAPSULES[0], kernel + s, 3)[0].sum() for s in (step, -step))
    slope = np.sum(tape.gradient(total, layer.kernel).numpy() * step)
    assert slope == pytest.approx((above - below) / 2, rel=1e-3)


@pytest.mark.parametrize("training", [True, False])
def test_candidates_are_routed_as_if_there_were_no_other_labels(training):
    layer, candidates = built(), np.array([[4, 0, 2], [2, 3, 4]], "int32")
    kernel, mask = layer.kernel.numpy().astype("float64"), tf.sequence_mask([6, 4], 6)
    inputs = tf.Variable(CAPSULES)

    def expected(kernel, capsules=CAPSULES):
        present = capsules * mask.numpy()[..., None]
        return np.array([route(present[t], kernel[candidates[t]], 3)[0] for t in range(2)])

    with tf.GradientTape(persistent=True) as tape:
        outputs, couplings = layer(inputs * 1, candidates=candidates, mask=mask, training=training)
    np.testing.assert_allclose(outputs, expected(kernel), atol=1e-5)
    np.testing.assert_allclose(np.sum(couplings, axis=2), mask, atol=1e-5)
    direction = np.random.default_rng(1).normal(size=kernel.shape)
    slope = np.sum(tf.convert_to_tensor(tape.gradient(outputs, layer.kernel)) * direction)
    assert slope == pytest.approx(
        oracle.slope(lambda k: expected(k).sum(), kernel, direction), rel=1e-3
    )
    direction = np.random.default_rng(2).normal(size=CAPSULES.shape)
    plain = oracle.slope(lambda x: expected(kernel, x).sum(), CAPSULES.astype(float), direction)
    found = tf.convert_to_tensor(tape.gradient(outputs, inputs))
    assert np.sum(found * direction) == pytest.approx(plain, rel=1e-3)


def test_a_masked_capsule_is_as_good_as_absent():
    layer = built()
    outputs, couplings = layer(CAPSULES, mask=tf.sequence_mask([4, 0], 6))
    expected = route(CAPSULES[0, :4], layer.kernel.numpy()[..., :4], 3)
    np.testing.assert_allclose(outputs[0], expected[0], atol=1e-5)
    np.testing.assert_allclose(couplings[0, :4], expected[1], atol=1e-5)
    assert not (np.any(couplings[0, 4:]) or np.any(couplings[1]) or np.any(outputs[1]))


def test_zero_capsules_have_finite_gradients():
    layer, zeros = built(), tf.Variable(np.zeros_like(CAPSULES))
    with tf.GradientTape() as tape:
        total = tf.reduce_sum(layer(zeros * 1)[0])
    assert all(np.isfinite(each).all() for each in tape.gradient(total, [zeros, layer.kernel]))


def test_mixed_precision_routes_in_float32():
    outputs, _ = built(dtype="mixed_float16")(CAPSULES)
    np.testing.assert_array_equal(outputs, built()(CAPSULES)[0])


def test_squash_survives_half_precision():
    squashed = squash(np.array([[0, 0], [300, 400]], "float16"))
    np.testing.assert_allclose(squashed, [[0, 0], [0.6, 0.8]], atol=1e-3)


def test_refuses_a_size_past_memory():
    with pytest.raises(InputError, match="GB.*`capsule_dim`"):
        ClassCaps(1_000_000, 16).build((None, 100_000, 8))


def test_refuses_an_unknown_number_of_inputs():
    with pytest.raises(ValueError, match="FixedLength"):
        ClassCaps(5, 4)(keras.Input((None, 8)))


@pytest.mark.parametrize("name", ["num_labels", "capsule_dim", "routings", "gain"])
def test_refuses_zero(name):
    with pytest.raises(InputError, match=f"Received: {name}=0"):
        ClassCaps(**{"num_labels": 5, name: 0})


@pytest.mark.filterwarnings("error::UserWarning")
def test_training_warns_where_the_papers_gain_would_stall():
    pooled, unpooled = np.ones((1, 32, 2), "float32"), np.ones((1, 3_000, 2), "float32")
    with pytest.warns(UserWarning, match="Pass gain=74"):
        ClassCaps(74, 2, 1)(pooled, training=True)
    ClassCaps(74, 2, 1)(pooled)
    ClassCaps(74, 2, 1, gain=74)(pooled, training=True)
    ClassCaps(74, 2, 1)(unpooled, training=True)
