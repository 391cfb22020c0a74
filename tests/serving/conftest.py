import pytest

from keras_capsmlc import TextClassifier
from tests.corpus import HIERARCHY, make_texts


@pytest.fixture(scope="session")
def linear_model(tmp_path_factory):
    """The folder of a saved model that is quick to load and to trace."""
    folder = tmp_path_factory.mktemp("linear") / "books"
    classifier = TextClassifier("svm", hierarchy=HIERARCHY, verbose=False)
    classifier.fit(*make_texts(200), validation=make_texts(60, 1)).save(folder)
    return folder
