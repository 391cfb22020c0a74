import numpy as np
import pytest

from keras_capsmlc.evaluation import Ranking, Truth


@pytest.mark.parametrize("k", [1, 3, 9, 20])
def test_from_dense_is_a_stable_sort_even_with_ties_at_the_cut(k):
    scores = np.random.default_rng(0).integers(0, 4, (50, 9)) / 4
    ranking = Ranking.from_dense(scores, k=k)
    expected = [sorted(range(9), key=lambda i: -row[i])[:k] for row in scores]
    assert ranking.labels.tolist() == expected
    assert (ranking.labels.dtype, ranking.scores.dtype) == (np.int32, np.float32)


def test_only_very_many_labels_are_cut_by_default():
    assert Ranking.from_dense(np.zeros((1, 1000))).labels.shape == (1, 1000)
    assert Ranking.from_dense(np.zeros((1, 1001))).labels.shape == (1, 100)


def test_padding_is_never_chosen_and_never_right():
    ranking = Ranking([[0, -1], [-1, -1]], np.zeros((2, 2)), np.ones((2, 2)))
    assert ranking.chosen(["a", "b"]) == [["a"], []]
    assert not Truth.of([["b"], ["b"]], ["a", "b"], [1, 1]).hits(ranking).any()


def test_shapes_must_agree():
    with pytest.raises(ValueError, match="one shape"):
        Ranking([[0, 1]], [[0.5]], [[True]])
    with pytest.raises(ValueError, match="ranking of 2 texts"):
        Truth.of([["a"], ["a"]], ["a"], [1]).hits(Ranking.from_dense([[1.0]]))
    with pytest.raises(ValueError, match="one training count"):
        Truth.of([], ["a", "b"], [1])
