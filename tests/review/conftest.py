import dataclasses

import pytest

from keras_capsmlc import Label, Labels, TextClassifier


@pytest.fixture(scope="session")
def named(corpus_folder):
    """A model that opens quickly, with a name for one label and a table's odd columns."""
    named = TextClassifier("svm", verbose=False).fit_corpus(corpus_folder)
    named.model_ = dataclasses.replace(
        named.model_,
        labels=named.model_.labels | Labels([Label("Fantasy", "Swords\x1b and spells")]),
        training=named.model_.training | {"columns": {"text": ["Klappe"], "labels": ["Fach"]}},
    )
    return named


@pytest.fixture(scope="session")
def named_folder(named, tmp_path_factory):
    folder = tmp_path_factory.mktemp("named")
    named.save(folder)
    return folder
