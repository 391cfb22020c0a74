import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf
from scipy.special import logit
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

from keras_capsmlc import InputError, TextClassifier
from keras_capsmlc.models import sleec
from keras_capsmlc.models.ranker import Examples
from keras_capsmlc.support import checks
from tests.zoo import KEPT


def sparse(array):
    return scipy.sparse.csr_array(np.asarray(array, "float32"))


def corpus(texts, num_labels, seed=0):
    """Returns features, of which each label has three, with noise, and the labels."""
    random = np.random.default_rng(seed)
    labels = random.random((texts, num_labels)) < 0.15
    labels[np.arange(texts), np.arange(texts) % num_labels] = True
    words = np.repeat(labels, 3, axis=1) | (random.random((texts, 3 * num_labels)) < 0.05)
    return normalize(words * random.uniform(0.5, 1, words.shape)).astype("float32"), labels


def fit(features, labels, **options):
    examples = Examples(sparse(features), sparse(labels))
    return sleec.SLEEC.fit(examples, examples, 0, lambda items, _: items, **options)


def rank(ranker, features):
    return [part.numpy() for part in ranker.rank(tf.sparse.from_dense(features))]


def test_ranking_matches_a_plain_search_of_each_nearest_cluster():
    features, labels = corpus(60, 6)
    ranker = fit(features, labels, learners=2, cluster_size=8, embedding_dim=4, neighbours=6)
    splits, members = ranker.member_splits.numpy(), ranker.members.numpy()
    assert np.diff(splits).min() < 6 < np.diff(splits).max()
    regressors = np.zeros((16 * 18, 4))
    regressors[ranker.keys.numpy()[:-1]] = ranker.regressors.numpy()[:-1]
    regressors = regressors.reshape(16, 18, 4)
    queries, _ = corpus(5, 6, seed=1)

    for query, found, scores in zip(queries, *rank(ranker, queries), strict=True):
        votes, total = (labels.sum(axis=0) + 1) / 62, 1.0
        for cluster in (query @ ranker.centroids.numpy()).reshape(2, 8).argmax(axis=1) + [0, 8]:
            texts = members[splits[cluster] : splits[cluster + 1]]
            points = normalize(np.vstack([query, features[texts]]) @ regressors[cluster])
            cosines = np.maximum(points[1:] @ points[0], 0)
            for place in np.argsort(-cosines)[:6]:
                votes += cosines[place] * labels[texts[place]] / 2
                total += cosines[place] / 2
        assert sorted(found) == list(range(6)) and np.all(np.diff(scores) <= 0)
        np.testing.assert_allclose(scores, logit(votes / total)[found], atol=1e-4)


def test_new_texts_get_a_true_label_first():
    ranker = fit(*corpus(200, 10), cluster_size=100, embedding_dim=8)
    features, labels = corpus(20, 10, seed=1)
    assert labels[np.arange(20), rank(ranker, features)[0][:, 0]].mean() >= 0.9


def test_projection_keeps_neighbours_cosines_better_than_an_svd():
    labels = normalize(corpus(80, 12)[1].astype(float))
    cosines = labels @ labels.T
    known = sleec._neighbour_cosines(sparse(labels), 5)
    left, values, _ = np.linalg.svd(labels, full_matrices=False)

    def error(points):
        return np.square(cosines - points @ points.T)[known.row, known.col].sum()

    embeddings = sleec._embed(sparse(labels), 5, 5, np.random.default_rng(0))
    np.testing.assert_allclose(-np.sort(-known.toarray())[:, :6], -np.sort(-cosines)[:, :6], 1e-5)
    assert error(embeddings) < 0.5 * error(left[:, :5] * values[:5])


def test_regression_without_sparsity_is_ridge():
    features, labels = corpus(12, 6)
    targets = labels.astype("float32")
    expected = Ridge(0.7, fit_intercept=False).fit(features, targets).coef_.T
    np.testing.assert_allclose(
        sleec._regress(sparse(features), targets, 0.7, 0), expected, atol=2e-3
    )


def test_regression_on_orthonormal_texts_is_soft_thresholding():
    targets = np.array([[1.0], [0.1], [-0.6]], "float32")
    found = sleec._regress(sparse(np.eye(3)), targets, ridge=1.0, sparsity=0.4)
    np.testing.assert_allclose(found, [[0.4], [0.0], [-0.2]], atol=5e-3)


@pytest.mark.parametrize("cluster_size", [1, 2_000])
def test_ten_texts_with_repeats_blanks_and_no_labels(cluster_size):
    features = np.array([[1, 0, 0]] * 4 + [[0, 1, 0]] * 3 + [[0, 0, 0]] * 3, "float32")
    labels = [[1, 0]] * 4 + [[0, 1]] * 4 + [[0, 0], [0, 1]]
    ranker = fit(features, labels, cluster_size=cluster_size)
    found, scores = rank(ranker, np.vstack([np.eye(3), np.zeros(3)]).astype("float32"))
    assert found[:, 0].tolist() == [0, 1, 1, 1]  # With no known word, the most frequent label.
    assert np.isfinite(scores).all()


def test_a_cluster_too_large_for_memory_is_refused(monkeypatch):
    monkeypatch.setattr(checks, "_memory", lambda: 500_000)
    with pytest.raises(InputError, match="Lower `cluster_size`"):
        fit(*corpus(200, 4), embedding_dim=2)


def test_saving_or_exporting_says_that_it_holds_each_training_text(capsmlc, tmp_path):
    kept, words = KEPT / "sleec-default", "a vector and the labels of each of its training texts"
    with pytest.warns(UserWarning, match=words):
        TextClassifier.load(kept).save(tmp_path / "model")
    status, _, said = capsmlc("export", f"--model={kept}", f"--out={tmp_path / 'served'}")
    assert status == 0 and said.count(words) == 1
