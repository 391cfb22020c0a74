import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.errors import InputError
from keras_capsmlc.layers.true_labels import showing_labels
from keras_capsmlc.models.nlpcap import NLPCap
from keras_capsmlc.models.nlpcap_layers import CompressedNgramCaps, KDERouting
from keras_capsmlc.models.recipe import Task


def squash(x, offset=1):
    length = np.linalg.norm(x, axis=-1, keepdims=True)
    return x * length / (offset + length**2)


def route(capsules, kernel, max_rounds, tolerance, leak=True, offset=1):
    """Returns one text's label lengths, and the number of rounds that it took."""
    votes = np.einsum("id,jide->jie", capsules, kernel)
    logits, agreements = np.zeros(votes.shape[:2]), [np.inf]
    for _ in range(max_rounds):
        coupling = np.exp(logits) / (leak + np.exp(logits).sum(axis=0))
        coupling /= coupling.sum(axis=1, keepdims=True)
        centres = squash((coupling[..., None] * votes).sum(axis=1), offset)
        density = np.maximum(0, 1 - ((squash(votes, offset) - centres[:, None]) ** 2).sum(axis=-1))
        logits += density
        agreements.append(np.log((coupling * density).sum()))
        if abs(agreements[-1] - agreements[-2]) < tolerance:
            break
    return np.linalg.norm(centres, axis=-1), len(agreements) - 1


def routing(num_labels, **options):
    """Returns a layer, its kernel, and texts whose capsules run from zero to long."""
    random = np.random.default_rng(0)
    layer = KDERouting(num_labels, **options)
    layer.build((None, 5, 3))
    kernel = random.normal(size=layer.kernel.shape)
    layer.kernel.assign(kernel)
    return layer, kernel, random.normal(size=(6, 5, 3)) * np.linspace(0, 0.8, 6)[:, None, None]


@pytest.mark.parametrize(("max_rounds", "different_rounds"), [(1, False), (6, True)])
def test_each_text_is_routed_until_it_alone_converges(max_rounds, different_rounds):
    layer, kernel, capsules = routing(4, max_rounds=max_rounds, tolerance=0.03)
    lengths, rounds = zip(*(route(one, kernel, max_rounds, 0.03) for one in capsules), strict=True)
    assert (len(set(rounds)) > 1) == different_rounds
    np.testing.assert_allclose(layer(capsules), lengths, atol=1e-5)


def test_the_authors_routing_has_no_leak_and_a_steeper_squash():
    layer, kernel, capsules = routing(4, leak=False, squash_offset=0.5)
    lengths = [route(one, kernel, 5, 0.01, leak=False, offset=0.5)[0] for one in capsules]
    np.testing.assert_allclose(layer(capsules), lengths, atol=1e-5)
    with pytest.raises(InputError, match="Received: squash_offset=0"):
        KDERouting(4, squash_offset=0)


def test_training_routes_to_the_true_labels_and_a_fresh_sample_of_others():
    layer, kernel, capsules = routing(30, negatives=3, seed=0)
    labels = np.zeros((6, 30), "float32")
    labels[0, 20:] = labels[1, 4] = 1

    with showing_labels(labels), tf.GradientTape() as tape:
        first, second = layer(capsules), layer(capsules)

    chosen = np.flatnonzero(first[-1])
    assert len(chosen) == 11 + 3 and {4, *range(20, 30)} < set(chosen)
    assert set(np.flatnonzero(second[-1])) != set(chosen)
    expected, _ = route(capsules[-1], kernel[chosen], layer.max_rounds, layer.tolerance)
    np.testing.assert_allclose(first.numpy()[-1, chosen], expected, atol=1e-5)
    assert np.isfinite(tf.convert_to_tensor(tape.gradient(first, layer.kernel))).all()
    assert np.all(layer(capsules)[-1] > 0)


@pytest.mark.parametrize("offset", [1, 0.5])
def test_compression_is_a_weighted_sum_of_primary_capsules(offset):
    random = np.random.default_rng(0)
    layer = CompressedNgramCaps(num_capsules=2, channels=3, capsule_dim=4, squash_offset=offset)
    features = random.normal(size=(2, 5, 6))
    layer.build(features.shape)
    kernel, by_position, by_channel = (random.normal(size=one.shape) for one in layer.weights)
    layer.set_weights([kernel, by_position, by_channel])
    primary = squash((features @ kernel).reshape(2, 5, 3, 4), offset)
    sums = np.einsum("tk,ck,btcd->bkd", by_position, by_channel, primary)
    expected = sums / np.sqrt((sums**2).sum(axis=(1, 2), keepdims=True) / 2)
    np.testing.assert_allclose(layer(features), expected, atol=1e-5)


def test_the_length_follows_the_task_and_a_short_text_starts_clear_of_zero():
    task = Task(scipy.sparse.csr_array(np.eye(2)), [0, 0], 10, 7, 0)
    model = NLPCap.for_task(task, embedding_dim=4)
    assert model.get_config()["length"] == 7
    assert np.min(model(np.array([[3]]))) > 1e-3


def test_too_many_labels_are_refused():
    with pytest.raises(InputError, match="Lower `num_capsules`"):
        NLPCap(10**9, 10)
