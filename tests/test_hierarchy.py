import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from keras_capsmlc.errors import InputError
from keras_capsmlc.hierarchy import CORRECTIONS, Hierarchy

BOOKS = Hierarchy([("Fiction", "Fantasy"), ("Fantasy", "Epic"), ("Fiction", "Crime")])
DIAMOND = Hierarchy([("a", "b"), ("b", "c"), ("a", "c"), ("z", "c")])


def test_describes_a_graph_with_several_parents():
    assert DIAMOND.labels == ("a", "b", "c", "z")
    assert DIAMOND.parents("c") == ("a", "b", "z")
    assert DIAMOND.children("a") == ("b", "c")
    assert [DIAMOND.depth(label) for label in "abcz"] == [0, 1, 2, 0]
    assert BOOKS.ancestors("Epic") == ("Fantasy", "Fiction")


def test_an_unknown_label_is_a_root():
    assert (BOOKS.parents("x"), BOOKS.children("x"), BOOKS.depth("x")) == ((), (), 0)
    assert BOOKS.close(["x", "Crime", "x"]) == ["x", "Crime", "Fiction"]


def test_a_parent_alone_stays_alone():
    assert BOOKS.close(["Fiction"]) == ["Fiction"]
    assert BOOKS.correct({"Fiction": 0.9, "Crime": 0.1}, 0.5) == ["Fiction"]


@pytest.mark.parametrize(
    ("edges", "cycle"), [([("a", "b"), ("b", "a"), ("x", "a")], "a > b"), ([("a", "a")], "a > a")]
)
def test_a_cycle_is_named(edges, cycle):
    with pytest.raises(InputError, match=f"cycle: .*{cycle}"):
        Hierarchy(edges)


@pytest.mark.parametrize("edge", ["ab", ("a",), ("a", "b", "c"), ("a", ""), ("a", 1), 3])
def test_an_edge_is_two_names(edge):
    with pytest.raises(InputError, match="pair"):
        Hierarchy([edge])


def test_a_deep_chain_needs_no_recursion():
    chain = Hierarchy((str(n), str(n + 1)) for n in range(5000))
    assert chain.depth("5000") == len(chain.ancestors("5000")) == 5000
    assert copy.deepcopy(chain) == chain


@pytest.mark.parametrize(
    ("method", "fantasy", "expected"),
    [
        ("extension", 0.0, ["Epic", "Fiction", "Fantasy"]),
        ("removal", 0.4, []),
        ("threshold", 0.4, ["Epic", "Fantasy", "Fiction"]),
        ("threshold", 0.2, []),
        ("threshold", 0.6, ["Epic", "Fantasy", "Fiction"]),  # Fantasy alone would be dropped.
    ],
)
def test_corrections(method, fantasy, expected):
    scores = {"Fiction": 0.1, "Fantasy": fantasy, "Epic": 0.9}
    assert BOOKS.correct(scores, 0.5, method) == expected


def test_removal_needs_every_parent():
    assert DIAMOND.correct({"a": 1, "b": 1, "c": 1}, 1, "removal") == ["a", "b"]


def test_an_unknown_correction_is_refused():
    with pytest.raises(InputError, match="method='prune'"):
        BOOKS.correct({}, 0.5, "prune")


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.sets(st.tuples(st.sampled_from("abcdef"), st.sampled_from("abcdef"))),
    st.dictionaries(st.sampled_from("abcdefg"), st.floats(0, 1)),
)
def test_corrections_are_closed_and_nested(pairs, scores):
    graph = Hierarchy(pair for pair in pairs if pair[0] < pair[1])
    results = {method: set(graph.correct(scores, 0.5, method)) for method in CORRECTIONS}
    assert all(set(graph.close(labels)) == labels for labels in results.values())
    assert results["removal"] <= results["threshold"] <= results["extension"]


def test_is_a_value():
    merged = Hierarchy([("a", "b")]) | Hierarchy([["b", "c"], ["a", "b"]])
    assert merged == Hierarchy([("b", "c"), ("a", "b")]) != BOOKS
    assert repr(merged) == "Hierarchy([('a', 'b'), ('b', 'c')])"
    assert len({merged, copy.deepcopy(merged)}) == 1
