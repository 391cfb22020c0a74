import pytest

from keras_capsmlc import Hierarchy, InputError, Label, Labels


def test_a_newer_vocabulary_adds_and_renames_and_keeps_what_it_does_not_state():
    old = Labels([Label("a", "Apples", ["pomes"], "Fruit."), "b"])
    new = Labels([Label("c", parents="a"), Label("a", "Pears")])
    assert list(old | new) == [Label("a", "Pears", ["pomes"], "Fruit."), Label("b"), new["c"]]
    assert (old | new).hierarchy == Hierarchy([("a", "c")])
    assert (old | new).names() == {"a": "Pears"}


def test_a_selection_has_bare_codes_for_what_the_vocabulary_lacks():
    assert list(Labels([Label("a", "Apples")]).select("ba")) == [Label("b"), Label("a", "Apples")]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", "a"], "twice: 'a'"),
        ([7], "strings"),
        ("subjects.tsv", "Labels.read"),
        ([Label("a", parents="b"), Label("b", parents="a")], "cycle"),
    ],
)
def test_mistakes_are_named(labels, message):
    with pytest.raises(InputError, match=message):
        Labels(labels)
