import numpy as np
import pytest
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.preprocessing import MultiLabelBinarizer

from keras_capsmlc import Hierarchy, InputError, TextClassifier
from keras_capsmlc.estimator import SklearnClassifier
from tests.corpus import make_texts, one_label_each

ESTIMATOR = SklearnClassifier(
    TextClassifier(architecture="svm", verbose=False, options={"folds": 2})
)
WORDS = {10: "dragon", 2: "photon", 7: "murder"}


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
def test_probabilities_line_up_when_a_fold_lacks_a_class():
    y = np.array([10, 2] * 25 + [7] * 10)
    texts = [f"{WORDS[label]} book {n // 3}" for n, label in enumerate(y)]
    found = cross_val_predict(ESTIMATOR, texts, y, cv=KFold(2), method="predict_proba")
    assert is_classifier(ESTIMATOR) and found.sum(axis=1) == pytest.approx(1)
    assert (np.unique(y)[found.argmax(axis=1)] == y)[:50].all() and not found[30:, 1].any()


def test_integer_classes_stay_integers_and_weights_count():
    y = np.array([10, 2, 7] * 20)
    texts = [
        f"{'dragon' if label == 7 else WORDS[label]} book {n // 3}" for n, label in enumerate(y)
    ]
    fitted = SklearnClassifier(ESTIMATOR.classifier).fit(texts, y, np.where(y == 7, 9.0, 1.0))
    found = fitted.predict(["dragon book", "photon book"])
    assert found.dtype == y.dtype and found.tolist() == [7, 2]


def test_a_class_is_predicted_beside_its_own_parent():
    texts, classes = one_label_each("Fiction", "Fantasy", "Science")
    given = TextClassifier("svm", hierarchy=Hierarchy([("Fiction", "Fantasy")]), verbose=False)
    assert SklearnClassifier(given).fit(texts, classes).score(texts, classes) == 1


def test_a_search_scores_a_binarized_matrix():
    texts, labels = make_texts(120)
    y = np.pad(MultiLabelBinarizer().fit_transform(labels), [(0, 0), (1, 0)])
    split = [(np.arange(90), np.arange(90, 120))]
    search = GridSearchCV(ESTIMATOR, {"classifier__seed": [1]}, scoring="f1_micro", cv=split)
    search.fit(texts, sparse.csr_matrix(y))
    assert search.best_score_ > 0.9 and search.best_estimator_.classifier_.seed == 1
    assert ((search.predict_proba(texts) > 0.5) == y).mean() > 0.95


def test_lists_of_labels_are_sent_to_the_text_classifier():
    with pytest.raises(InputError, match="MultiLabelBinarizer"):
        ESTIMATOR.fit(["a", "b"], [["x"], ["x", "y"]])


def test_a_search_reaches_the_default_classifiers_arguments():
    settings = SklearnClassifier().set_params(classifier__epochs=2).get_params()
    assert (settings["classifier__epochs"], settings["classifier__verbose"]) == (2, False)
    assert SklearnClassifier().set_params().classifier is None
