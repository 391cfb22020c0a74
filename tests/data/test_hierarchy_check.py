from types import SimpleNamespace

import pytest
from sklearn.preprocessing import MultiLabelBinarizer

from keras_capsmlc import Hierarchy, InputError, Labels
from keras_capsmlc.data import SAMPLE_PATH, Corpus, hierarchy_warning
from keras_capsmlc.training.label_set import model_labels

CORPUS = Corpus(SAMPLE_PATH)


def check(hierarchy, lists):
    binarizer = MultiLabelBinarizer(sparse_output=True)
    return hierarchy_warning(hierarchy, binarizer.fit_transform(lists), list(binarizer.classes_))


@pytest.mark.parametrize("count", [20, 4000])
@pytest.mark.parametrize("only_leaves", [False, True])
def test_only_the_reversed_hierarchy_is_doubted(count, only_leaves):
    right = CORPUS.hierarchy()
    lists = [
        [label for label in record.labels if not (only_leaves and right.children(label))]
        for record in CORPUS.records("train")
    ][:count]
    assert check(right, lists) is None
    assert "upside down" in check(Hierarchy(edge[::-1] for edge in right.edges), lists)


def test_texts_may_have_only_broad_labels():
    assert check(Hierarchy([("a", "b"), ("a", "c"), ("d", "e")]), [["a"], ["d"]]) is None


def test_a_hierarchy_of_other_labels_is_doubted():
    assert "none of the texts' labels" in check(Hierarchy([("Birds", "Owls")]), [["1"], ["2"]])
    assert check(Hierarchy(), [["1"]]) is None


def test_training_refuses_a_doubted_hierarchy_until_its_parents_are_asked_for():
    texts = SimpleNamespace(
        texts=None, labels=[[1, 1, 0], [1, 0, 1]], codes=["Birds", "Owls", "Tits"]
    )
    wrong = Hierarchy([("Owls", "Birds"), ("Tits", "Birds")])
    with pytest.raises(InputError, match="upside down.*--parents=implied"):
        model_labels(texts, Labels(), wrong, "implied", is_asked=False)
    assert model_labels(texts, Labels(), wrong, "implied", is_asked=True)[0].hierarchy == wrong
