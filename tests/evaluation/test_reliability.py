import json
from collections import Counter

import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_fscore_support

from keras_capsmlc.evaluation import OperatingPoint, Ranking, Report, Truth
from keras_capsmlc.evaluation.reliability import automation, calibration, calibration_error
from keras_capsmlc.reports import format_report, report_json, write_report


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
    for point in automation(p.ranking, p.truth, True):
        selected = OperatingPoint(point.threshold, allow_empty=True).select(p.ranking.scores)
        assert point.share_tagged == selected.any(axis=1).mean()
        assert point.precision == pytest.approx(p.true[p.scores >= point.threshold].mean())


def desk(kinds, precision):
    """A report on `{(text, true label, chosen label, reason): how many}`."""
    texts, true, chosen, reasons = zip(*Counter(kinds).elements(), strict=True)
    labels = np.array([["ab".find(label or "a")] for label in chosen])
    selected = np.array([[bool(label)] for label in chosen])
    ranking = Ranking(labels, 0.9 * selected, selected, None, np.array(reasons, object))
    truth = Truth.of(list(map(list, true)), ["a", "b"], [1, 1])
    return Report("model", "data", texts, ranking, truth, precision=precision)


def test_a_promise_counts_routed_texts_with_no_true_label_against_the_precision(tmp_path):
    kinds = {
        ("x", "a", "a", ""): 70,
        ("x", "a", "b", ""): 4,
        ("x", "", "b", ""): 6,
        ("x", "a", "b", "cut"): 5,
        ("x", "b", "", "no label"): 1,
        ("x", "", "", "unfamiliar"): 12,
        ("x", "", "", ""): 2,
        (" ", "a", "", "no text"): 3,
    }
    report = desk(kinds, 0.95)
    assert json.loads(json.dumps(report_json(report)))["promise"] == {
        "asked": 0.95,
        "achieved": 70 / 80,
        "interval": pytest.approx(list(binomtest(70, 80).proportion_ci())),
        "share_routed": 0.8,
        "wholly_right": 70 / 80,
        "with_labels": {"routed": 74, "unlabelled": 0, "review": {"cut": 5, "no label": 1}},
        "without_labels": {"routed": 6, "unlabelled": 2, "review": {"unfamiliar": 12}},
        "blank": 3,
    }
    write_report(tmp_path / "page.html", report)
    for shown in (format_report(report), (tmp_path / "page.html").read_text()):
        for words in (
            "87.5% of the labels",
            "was missed",
            "80.0% of",
            "6 (30.0%)",
            "3 blank texts",
        ):
            assert words in shown
    assert "promise" not in report_json(desk(kinds, None))


@pytest.mark.parametrize(
    ("chosen", "texts", "words"),
    [
        ("a", 100, "was met"),
        ("a", 10, "more texts are needed"),
        ("b", 3, "was missed"),
        ("", 3, "No text was"),
    ],
)
def test_a_few_right_answers_do_not_prove_a_promise(chosen, texts, words):
    assert words in format_report(desk({("x", "a", chosen, ""): texts}, 0.95))


def test_a_text_that_lacks_a_label_is_precise_but_not_wholly_right():
    kinds = {("x", "ab", "a", ""): 30, ("x", "a", "a", ""): 60, ("x", "a", "a", "doubtful"): 10}
    report = desk(kinds, 0.95)
    promise = report_json(report)["promise"]
    assert (promise["achieved"], promise["wholly_right"]) == (1, 60 / 90)
    assert "66.7% of those were wholly right" in format_report(report)


def test_json_has_each_labels_figures(problem):
    p = problem()
    found = report_json(Report("model", "data", [""] * 300, p.ranking, p.truth))["per_label"]
    rows = [json.loads(json.dumps(found))[label] for label in p.classes]
    expected = precision_recall_fscore_support(p.true, p.chosen)
    keys = "precision", "recall", "f1", "true", "chosen", "training_texts"
    for key, values in zip(keys, (*expected, p.chosen.sum(axis=0), p.counts), strict=True):
        assert [row[key] for row in rows] == pytest.approx(values)
