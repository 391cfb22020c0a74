import json

import numpy as np
import pytest
from sklearn import metrics

from keras_capsmlc.evaluation import Ranking, Truth, best_threshold, figures, precision_curve


def f1_at(threshold, scores, truth):
    return figures(Ranking.from_dense(scores, threshold), truth)["micro-F1"]


def second_label(scores, true):
    """Texts whose first label is sure and right, and whose second is as given."""
    truth = Truth.of([["a", "b"] if t else ["a"] for t in true], ["a", "b"], [1, 1])
    return Ranking.from_dense([[1.0, score] for score in scores]), truth


def test_the_threshold_is_about_as_good_as_a_full_search(problem):
    p = problem(1000)
    searched = max(f1_at(t, p.scores, p.truth) for t in np.linspace(0, 1, 51))
    assert f1_at(best_threshold(p.ranking, p.truth), p.scores, p.truth) > searched - 0.003


def test_the_scale_of_the_scores_does_not_matter(problem):
    p = problem()
    margins = 7 * np.log(p.scores) - 3
    plain = Ranking.from_dense(p.scores, best_threshold(p.ranking, p.truth))
    scaled = Ranking.from_dense(margins, best_threshold(Ranking.from_dense(margins), p.truth))
    assert np.array_equal(plain.selected, scaled.selected)


def test_small_validation_sets_give_steadier_thresholds_than_the_raw_peak(problem):
    smoothed, raw = [], []
    for seed in range(60):
        p = problem(30, seed=seed)
        best = p.scores == p.scores.max(axis=1, keepdims=True)
        cuts = np.unique(p.scores[~best])
        chosen = best | (p.scores >= cuts[:, None, None])
        f1 = (chosen & p.true).sum(axis=(1, 2)) / (chosen.sum(axis=(1, 2)) + p.true.sum())
        raw.append(cuts[f1.argmax()])
        smoothed.append(best_threshold(p.ranking, p.truth))
    assert np.std(smoothed) < np.std(raw)


def test_a_clean_gap_is_cut_in_the_middle():
    assert best_threshold(*second_label([0.75] * 40 + [0.25], [1] * 40 + [0])) == 0.5


def test_one_label_a_text_puts_the_threshold_above_every_runner_up():
    assert best_threshold(*second_label([0.25, 0.125, 0.0], [0, 0, 0])) == 0.625
    assert best_threshold(*second_label([1.0], [0])) > 1


def test_adjacent_floats_are_told_apart():
    low = np.float32(0.5)
    high = np.nextafter(low, np.float32(1))
    assert low < np.float32(best_threshold(*second_label([high, low], [1, 0]))) <= high


def test_every_label_true():
    assert best_threshold(*second_label([0.5, 0.25], [1, 1])) == 0.25


def test_nothing_to_decide():
    assert best_threshold(Ranking.from_dense([[0.9]]), Truth.of([["a"]], ["a"], [1])) == 0.5
    assert best_threshold(Ranking.from_dense(np.zeros((0, 1))), Truth.of([], ["a"], [1])) == 0.5
    assert precision_curve(Ranking.from_dense([[0.9]]), Truth.of([[]], ["a"], [1])) == []


@pytest.mark.parametrize("decimals", [1, 7])
def test_the_curve_matches_scikit_learn_after_a_trip_through_json(problem, decimals):
    p = problem()
    scores = p.scores.round(decimals)
    curve = json.loads(json.dumps(precision_curve(Ranking.from_dense(scores), p.truth)))
    precisions, recalls, cuts = metrics.precision_recall_curve(p.true.ravel(), scores.ravel())
    expected = {t: [a, b] for t, a, b in zip(cuts.tolist(), precisions, recalls, strict=False)}
    assert 10 <= len(curve) <= 200
    assert curve == sorted(curve, reverse=True) and curve[-1][2] == 1
    for threshold, *point in curve:
        assert point == pytest.approx(expected[threshold])
