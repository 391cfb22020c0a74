import pytest
from sklearn.calibration import calibration_curve

from keras_capsmlc.evaluation import OperatingPoint, Ranking, Truth
from keras_capsmlc.evaluation.reliability import automation, calibration, calibration_error


def test_calibration_matches_scikit_learn(problem):
    p = problem()
    bins = calibration(p.ranking, p.truth)
    right, scores = calibration_curve(p.true.ravel(), p.scores.ravel(), n_bins=10)
    assert [b.right for b in bins] == pytest.approx(right)
    assert [b.score for b in bins] == pytest.approx(scores)


def test_labels_near_zero_do_not_hide_overconfidence():
    truth = Truth.of([["a"], []], list("abc"), [1, 1, 1])
    assert calibration_error(calibration(Ranking.from_dense([[1, 0, 0]] * 2), truth)) == 0.5


def test_margins_are_not_calibrated(problem):
    p = problem()
    assert calibration(Ranking.from_dense(p.scores - 1), p.truth) == []


def test_automation_is_what_the_operating_point_gives(problem):
    p = problem()
    for point in automation(p.ranking, p.truth):
        selected = OperatingPoint(point.threshold, allow_empty=True).select(p.ranking.scores)
        assert point.share == selected.any(axis=1).mean()
        assert point.precision == pytest.approx(p.true[p.scores >= point.threshold].mean())
