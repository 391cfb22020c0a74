import shutil

import pytest

from keras_capsmlc import TextClassifier
from tests.corpus import HIERARCHY, make_texts
from tests.zoo import KEPT


@pytest.fixture(scope="session")
def linear_model(tmp_path_factory):
    """The folder of a saved model that is quick to load and to trace."""
    folder = tmp_path_factory.mktemp("linear") / "books"
    classifier = TextClassifier("svm", hierarchy=HIERARCHY, verbose=False)
    classifier.fit(*make_texts(200), validation=make_texts(60, 1)).save(folder)
    return folder


@pytest.fixture(scope="session")
def quick_model(tmp_path_factory):
    """A saved model with no `explain` signature, which makes it the quickest to serve."""
    return shutil.copytree(KEPT / "fasttext-default", tmp_path_factory.mktemp("quick") / "books")
