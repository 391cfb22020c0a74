import numpy as np
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import log_loss

from keras_capsmlc.layers import AdaptiveRouting

EMBEDDINGS = np.random.default_rng(0).normal(size=(2, 6, 4)).astype("float32")


def test_candidates_are_the_best_by_equation_16():
    layer = AdaptiveRouting(20, 3)
    candidates, logits = layer(EMBEDDINGS)
    expected = EMBEDDINGS.mean(axis=1) @ layer.kernel.numpy().T + layer.bias.numpy()
    assert_allclose(logits, expected, atol=1e-6)
    assert np.array_equal(candidates, np.argsort(-expected)[:, :3])
    assert_allclose(layer(EMBEDDINGS, candidates)[1], -np.sort(-expected)[:, :3], atol=1e-6)


def test_training_routes_the_true_labels_and_fresh_negatives_and_adds_equation_17():
    layer, labels = AdaptiveRouting(20, 5, seed=1), np.zeros((2, 20), "float32")
    labels[0, [3, 17]] = labels[1, :9] = 1  # The second text has more labels than candidates.
    negatives = set()
    for _ in range(30):
        candidates, logits = layer(EMBEDDINGS, labels=labels, training=True)
        first, second = map(set, candidates.numpy())
        assert len(first) == 5 and {3, 17} < first and second < set(range(9))
        negatives |= first
    assert len(negatives) > 15
    expected = log_loss(labels.ravel(), expit(logits).ravel(), normalize=False) / 2
    assert_allclose(layer.losses, [expected], rtol=1e-5)


def test_a_batch_shares_its_negatives():
    labels = np.eye(2, 500, dtype="float32")
    candidates, _ = AdaptiveRouting(500, 10, seed=1)(EMBEDDINGS, labels=labels, training=True)
    assert len(np.unique(candidates)) <= 11
