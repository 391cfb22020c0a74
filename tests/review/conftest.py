import copy
import dataclasses

import pytest

from keras_capsmlc import Label, Labels


@pytest.fixture(scope="session")
def named_folder(classifier, tmp_path_factory):
    """The shared model, as if it had been given a name for a label and a table's odd columns."""
    model, folder = classifier.model_, tmp_path_factory.mktemp("named")
    named = copy.copy(classifier)
    named.model_ = dataclasses.replace(
        model,
        labels=model.labels | Labels([Label("Fantasy", "Swords\x1b and spells")]),
        training=model.training | {"columns": {"text": ["Klappe"], "labels": ["Fach"]}},
    )
    named.save(folder)
    return folder
