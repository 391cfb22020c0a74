import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from scipy.stats import entropy
from sklearn.preprocessing import MultiLabelBinarizer

from keras_capsmlc import TextClassifier
from keras_capsmlc.models.ranker import Examples
from keras_capsmlc.sources import feature_weights
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.tf_idf import NgramRows, TfIdf
from tests.corpus import make_texts


@pytest.mark.parametrize("entries_at_once", [7, 10**7])
def test_a_features_divergence_is_scipys_on_its_smoothed_labels(entries_at_once, monkeypatch):
    monkeypatch.setattr(feature_weights, "_ENTRIES_AT_ONCE", entries_at_once)
    random = np.random.default_rng(0)
    labels = random.random((40, 6)) < [0.5, 0.3, 0.1, 0.1, 0.05, 0]
    present = random.random((40, 9)) < np.linspace(0, 0.6, 9)
    # All of a feature's texts have one value, so each counts as one text.
    values = present * random.uniform(0.1, 1, 9)
    split = Examples(*(scipy.sparse.csr_array(part.astype("float32")) for part in (values, labels)))

    shares = (labels.sum(0) + 0.1) / (labels.sum(0) + 0.1).sum()
    smoothed = present.T.astype(float) @ labels + 4 * labels.sum(1).mean() * shares
    expected = entropy(smoothed, shares[np.newaxis], axis=1)
    assert_allclose(feature_weights.divergences(split), expected, atol=1e-5)


def test_reweighed_features_are_those_that_the_new_idf_gives():
    texts, labels = make_texts(50)
    ngrams = NgramRows.of(Texts.read([texts]), bigrams=True, characters=True)
    features = TfIdf.fit(ngrams.seen(np.ones(50, bool)), 50, [1, 0.6, 1], 1_000)
    truth = scipy.sparse.csr_array(MultiLabelBinarizer().fit_transform(labels).astype("float32"))
    split = Examples(ngrams.matrix(features), truth)
    before = split.features.toarray()
    feature_weights.weigh_by_labels(features, split, 0.3)
    assert np.abs(split.features.toarray() - before).max() > 0.05
    assert_allclose(split.features.toarray(), ngrams.matrix(features).toarray(), atol=1e-6)


@pytest.mark.parametrize("layout", [{}, {"flat_labels": 2, "cluster_size": 2}])
def test_a_label_answers_to_its_name_though_none_of_its_texts_has_it(layout):
    names = ["otters", "badgers", "herons", "newts"]
    texts = [f"topic{n % 4} report" for n in range(40)] + [" ".join(names)] * 2
    labels = [[names[n % 4]] for n in range(40)] + [[]] * 2
    trained = TextClassifier(options={"capsules": False, **layout})
    trained.fit(texts, labels, (texts, labels))
    best = trained.model_.rank([f"{name} report" for name in names]).labels[:, 0]
    assert [trained.classes_[label] for label in best] == names
