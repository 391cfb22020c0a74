import numpy as np

from keras_capsmlc.evaluation import Ranking, Truth
from keras_capsmlc.evaluation.disagreements import (
    Confusion,
    Suspect,
    confusions,
    likely_missing,
    likely_wrong,
)
from keras_capsmlc.hierarchy import Hierarchy


def test_confusions_match_a_dense_count(problem):
    p = problem()
    pairs = (p.true & ~p.chosen).T.astype(int) @ (p.chosen & ~p.true)
    found = confusions(p.ranking, p.truth, limit=5)
    assert [pair.count for pair in found] == sorted(pairs.ravel(), reverse=True)[:5]
    assert all(pairs[pair.missed, pair.chosen] == pair.count for pair in found)


def test_a_confusion_of_children_stands_for_their_parents():
    truth = Truth.of([["A", "a"]], ["A", "a", "B", "b"], [1] * 4)
    ranking = Ranking.from_dense([[0, 0, 1, 1]])
    assert len(confusions(ranking, truth)) == 4
    assert confusions(ranking, truth, Hierarchy([("A", "a"), ("B", "b")])) == [Confusion(1, 3, 1)]


def test_a_planted_mistake_is_found_and_an_unlearned_label_is_not_blamed():
    scores = np.tile([[0.875, 0.0625, 0.0], [0.0625, 0.875, 0.0]], (10, 1))
    lists = [["a", "unlearned"], ["b"]] * 10
    lists[6] = ["b"]
    truth = Truth.of(lists, ["a", "b", "unlearned"], [9, 9, 1])
    assert likely_missing(Ranking.from_dense(scores), truth) == [Suspect(6, 0, 0.875)]
    assert likely_wrong(Ranking.from_dense(scores), truth) == [Suspect(6, 1, 0.0625)]
    assert likely_wrong(Ranking.from_dense(scores, k=1), truth) == [Suspect(6, 1, None)]


def test_one_label_cannot_fill_the_list():
    truth = Truth.of([[]] * 11, ["a", "b"], [1, 1])
    found = likely_missing(Ranking.from_dense([[1, 0]] * 10 + [[0, 0.8]]), truth)
    assert [suspect.label for suspect in found] == [0, 0, 1]
