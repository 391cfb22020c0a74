import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from keras_capsmlc.evaluation import (
    Interval,
    Ranking,
    Truth,
    by_combination,
    by_label_count,
    by_level,
    hierarchical_scores,
    micro_scores,
    t_interval,
)
from keras_capsmlc.hierarchy import Hierarchy


def assert_micro(found, true, chosen):
    expected = metrics.precision_recall_fscore_support(
        true.ravel(), chosen.ravel(), average="binary"
    )
    assert (found.precision, found.recall, found.f1) == pytest.approx(expected[:3])
    assert found.support == true.sum()


def test_over_all_texts(problem):
    p = problem()
    assert_micro(micro_scores(p.ranking, p.truth), p.true, p.chosen)


def test_by_level_puts_labels_outside_the_hierarchy_at_the_top(problem):
    p = problem(labels=5)
    hierarchy = Hierarchy([("label 0", "label 1"), ("label 0", "label 2"), ("label 2", "label 3")])
    found = by_level(p.ranking, p.truth, hierarchy)
    assert list(found) == [1, 2, 3]
    for level, columns in {1: [0, 4], 2: [1, 2], 3: [3]}.items():
        assert_micro(found[level], p.true[:, columns], p.chosen[:, columns])


def test_by_label_count(problem):
    p = problem()
    found = by_label_count(p.ranking, p.truth)
    assert sum(scores.size for scores in found.values()) == len(p.true)
    for size, scores in found.items():
        rows = p.true.sum(axis=1) == size
        assert_micro(scores, p.true[rows], p.chosen[rows])


def test_combinations_are_compared_as_sets(problem):
    p = problem()
    found = by_combination(p.ranking, p.truth, [labels[::-1] for labels in p.lists[:50]])
    seen = (p.true[:, None] == p.true[:50]).all(axis=2).any(axis=1)
    assert_micro(found["seen"], p.true[seen], p.chosen[seen])
    assert_micro(found["unseen"], p.true[~seen], p.chosen[~seen])
    assert by_combination(p.ranking, p.truth, p.lists)["unseen"].f1 is None


def test_a_wrong_sibling_earns_each_shared_ancestor_once():
    edges = [("top", "left"), ("top", "right"), ("left", "a"), ("right", "a"), ("left", "b")]
    truth = Truth.of([["a"]], ["a", "b", "loose"], [1, 1, 1])
    found = hierarchical_scores(Ranking.from_dense([[0.1, 0.9, 0.0]]), truth, Hierarchy(edges))
    # {b, left, top} against {a, left, right, top}
    assert (found.precision, found.recall, found.f1) == pytest.approx((2 / 3, 2 / 4, 4 / 7))


def test_t_interval_matches_scipy():
    values = [0.61, 0.66, 0.62]
    found = t_interval(values)
    expected = stats.t.interval(0.95, 2, np.mean(values), stats.sem(values))
    assert (found.mean - found.margin, found.mean + found.margin) == pytest.approx(expected)
    assert t_interval([0.5]) == Interval(0.5, None, 1)
    with pytest.raises(ValueError, match="at least one"):
        t_interval([])
