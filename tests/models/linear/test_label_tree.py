import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from keras_capsmlc.models.linear import fitting
from keras_capsmlc.models.linear.clusters import cluster_labels
from keras_capsmlc.models.linear.dual_descent import DualDescent
from keras_capsmlc.models.linear.label_tree import LOG_ODDS, LabelTree
from keras_capsmlc.models.linear.sparse_blocks import Block, SparseBlocks
from keras_capsmlc.models.ranker import Examples


def examples(count, num_labels, seed):
    """Feature `j` marks label `j`, and one further feature marks each run of ten labels."""
    random = np.random.default_rng(seed)
    labels = np.eye(num_labels)[np.arange(count) % num_labels]
    groups = labels.reshape(count, -1, 10).sum(-1)
    noise = random.random((count, 30)) < 0.1
    features = normalize(np.hstack([labels, groups, noise])).astype("float32")
    return Examples(scipy.sparse.csr_array(features), scipy.sparse.csr_array(labels))


def sparse(features):
    return tf.sparse.from_dense(features.toarray())


@pytest.mark.parametrize("many", [10, 10**8])
def test_dual_descent_reaches_scikit_learns_svm(many, monkeypatch):
    monkeypatch.setattr("keras_capsmlc.models.linear.dual_descent._MANY_DUALS", many)
    data = examples(120, 30, 0)
    solver = DualDescent(data.features, data.labels, seed=0)
    for cost in [0.1] * 2 + [1.0] * 25:
        solver.sweep(cost)
    for label in (0, 17):
        svm = LinearSVC(intercept_scaling=0.3, tol=1e-8)
        svm.fit(data.features, data.labels.toarray()[:, label])
        assert_allclose(solver.weights[:, label], svm.coef_[0], atol=2e-3)
        assert_allclose(solver.bias[label], svm.intercept_[0], atol=2e-3)


def test_a_large_corpus_ends_at_the_svm_of_the_best_cost_and_not_of_the_last(monkeypatch):
    monkeypatch.setattr(fitting, "_MANY_TEXTS", 100)
    scores = iter([0.5, 0.6, 0.4, 0.3])
    monkeypatch.setattr(fitting, "_ndcg", lambda *_: next(scores))
    data = examples(300, 30, 0)
    block, cost = fitting.search_cost(data, data, 0, 10_000, lambda items, _: items)
    distances = {}
    for each in fitting.COSTS:
        svm = LinearSVC(C=each, intercept_scaling=0.3)
        svm.fit(data.features, data.labels.toarray()[:, 0])
        distances[each] = np.linalg.norm(block.weights.toarray()[:, 0] - svm.coef_[0])
    assert cost == min(distances, key=distances.get) == 0.2


def test_labels_that_share_a_feature_share_a_cluster():
    # Two-means finds a local optimum, so an unlucky start may miss.
    found = [cluster_labels(examples(800, 20, 0), 10, seed) for seed in range(10)]
    assert sum(list(range(10)) in [group.tolist() for group in groups] for groups in found) >= 7


@pytest.mark.parametrize(("width", "few_blocks"), [(12, 3), (12, 2), (300, 3)])
def test_packed_blocks_give_the_dense_product(width, few_blocks, monkeypatch):
    monkeypatch.setattr("keras_capsmlc.models.linear.sparse_blocks._FEW_BLOCKS", few_blocks)
    random = np.random.default_rng(0)
    weights = random.normal(size=(3, 20, width)) * (
        random.random((3, 20, width)) < np.linspace(0, 0.6, 20)[:, None]
    )
    bias, features = random.normal(size=(3, width)), random.random((4, 20)).astype("float32")
    features[2] = 0
    packed = SparseBlocks.of(list(map(Block, map(scipy.sparse.coo_array, weights), bias)))
    assert min(packed.full.keys.shape[0], packed.sparse.keys.shape[0]) > 5
    blocks = random.integers(3, size=(4, 2))
    expected = np.einsum("bf,bnfw->bnw", features, weights[blocks]) + bias[blocks]
    assert_allclose(packed.margins(tf.sparse.from_dense(features), blocks), expected, atol=0.08)
    texts, used = features.nonzero()
    found = packed.weights_at(tf.sparse.from_dense(features), blocks, np.full((4, 2), 7))
    assert_allclose(found, weights[blocks[texts], used[:, None], 7], atol=0.035)
    assert_allclose(packed.margins(tf.sparse.from_dense(0 * features), blocks), bias[blocks], 1e-6)


def test_a_tree_finds_labels_through_their_clusters_and_multiplies_the_probabilities():
    training, held = examples(400, 80, 0), examples(80, 80, 1)
    options = {"flat_labels": 10, "cluster_size": 12, "beam": 3, "kept": 20}
    tree = LabelTree.fit(training, held, 0, lambda items, _: items, **options)
    labels, scores = (part.numpy() for part in tree.rank(sparse(held.features)))
    assert labels.shape == (80, 20) and (labels[:, 0] == np.arange(80)).mean() > 0.95

    clusters, columns = np.divmod(tree.place_of.numpy()[labels[:, :1]], tree.leaves.width)
    rows = np.arange(80)
    outer = tree.root.margins(sparse(held.features), 0 * clusters).numpy()[rows, 0, clusters[:, 0]]
    inner = tree.leaves.margins(sparse(held.features), clusters).numpy()[rows, 0, columns[:, 0]]
    assert_allclose(
        expit(scores[:, 0]), expit(LOG_ODDS * outer) * expit(LOG_ODDS * inner), atol=1e-5
    )


def test_few_labels_are_clustered_too_where_a_flat_solver_would_be_too_large(monkeypatch):
    monkeypatch.setattr("keras_capsmlc.models.linear.label_tree._MOST_FLAT_CELLS", 1_000)
    training, held = examples(100, 20, 0), examples(20, 20, 1)
    tree = LabelTree.fit(training, held, 0, lambda items, _: items, cluster_size=10)
    assert tree.root.width == 2


def test_pruning_keeps_to_its_limit_and_keeps_what_matters():
    training, held = examples(400, 20, 0), examples(40, 20, 1)
    tree = LabelTree.fit(training, held, 0, lambda items, _: items, max_weights=60)
    features = tf.sparse.eye(training.features.shape[1])
    weights = tree.slopes(features, np.tile(np.arange(20), (training.features.shape[1], 1)))
    assert 40 < np.count_nonzero(weights) <= 60
    assert (tree.rank(sparse(held.features))[0].numpy()[:, 0] == np.arange(40) % 20).all()
