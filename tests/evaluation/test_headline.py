import subprocess
import sys

import numpy as np
import pytest
from sklearn import metrics

from keras_capsmlc.evaluation import (
    Ranking,
    Truth,
    figures,
    format_figures,
    head_and_tail,
    propensity_scored_precision,
)


@pytest.mark.parametrize("texts", [10, 300])
def test_figures_match_scikit_learn(problem, texts):
    p = problem(texts)
    order = np.argsort(-p.scores, axis=1)
    tail = p.counts < p.counts.mean()
    has_tail = p.true[:, tail].any(axis=1)
    present = np.flatnonzero(p.true.any(axis=0))
    expected = {
        **{f"P@{k}": np.take_along_axis(p.true, order[:, :k], 1).mean() for k in (1, 3, 5)},
        **{f"nDCG@{k}": metrics.ndcg_score(p.true, p.scores, k=k) for k in (3, 5)},
        "micro-F1": metrics.f1_score(p.true, p.chosen, average="micro"),
        "macro-F1": metrics.f1_score(p.true, p.chosen, average="macro", labels=present),
        "subset accuracy": metrics.accuracy_score(p.true, p.chosen),
        "tail nDCG@5": metrics.ndcg_score(
            p.true[has_tail][:, tail], p.scores[has_tail][:, tail], k=5
        ),
    }
    found = figures(p.ranking, p.truth)
    assert list(found) == list(expected)
    assert found == pytest.approx(expected)
    assert {type(value) for value in found.values()} == {float}


def test_head_and_tail_match_scikit_learn(problem):
    p = problem()
    found = head_and_tail(p.ranking, p.truth)
    tail = p.counts < p.counts.mean()
    for name, among in (("head", ~tail), ("tail", tail)):
        cells = np.ix_(p.true[:, among].any(axis=1), among)
        for k in (1, 3, 5):
            expected = metrics.ndcg_score(p.true[cells], p.scores[cells], k=k)
            assert found[name][f"nDCG@{k}"] == pytest.approx(expected)


def test_untrained_labels_are_tail_but_do_not_lower_the_mean():
    truth = Truth.of([], list("abcde"), [10, 6, 8, 0, 0])
    assert truth.tail.tolist() == [False, True, False, True, True]


@pytest.mark.parametrize("k", [1, 3, 5])
def test_propensity_scored_precision_matches_the_formula(problem, k):
    p = problem()
    c = (np.log(2000) - 1) * 2.5**0.55
    propensity = 1 / (1 + c * np.exp(-0.55 * np.log(p.counts + 1.5)))
    gains = p.true / propensity
    earned = np.take_along_axis(gains, np.argsort(-p.scores, axis=1)[:, :k], 1).sum()
    possible = np.sort(gains, axis=1)[:, -k:].sum()
    found = propensity_scored_precision(p.ranking, p.truth, k, train_size=2000)
    assert found == pytest.approx(earned / possible)


def test_a_perfect_ranking_of_fewer_than_k_labels_has_ndcg_one():
    truth = Truth.of([["a"], ["b", "a", "b"]], ["a", "b"], [3, 1])
    found = figures(Ranking.from_dense([[0.9, 0.1], [0.8, 0.7]]), truth)
    assert found["nDCG@3"] == found["nDCG@5"] == found["tail nDCG@5"] == 1
    assert found["P@5"] == pytest.approx(1.5 / 5)


def test_an_unlabelled_text_counts_only_in_the_figures_of_chosen_labels():
    truth = Truth.of([["a"], []], ["a", "b"], [1, 1])
    ranking = Ranking.from_dense([[0.9, 0.1], [0.2, 0.1]])
    found = figures(ranking, truth)
    assert found["P@1"] == found["nDCG@5"] == 1
    assert (found["micro-F1"], found["subset accuracy"]) == pytest.approx((2 / 3, 0.5))
    silent = Ranking(ranking.labels, ranking.scores, ranking.scores > 0.5)
    assert figures(silent, truth)["subset accuracy"] == 1


def test_undefined_figures_are_none():
    assert set(
        figures(Ranking.from_dense(np.zeros((0, 1))), Truth.of([], ["a"], [1])).values()
    ) == {None}
    found = figures(Ranking.from_dense([[0.9]]), Truth.of([[]], ["a"], [1]))
    assert [name for name in found if found[name] is not None] == ["micro-F1", "subset accuracy"]


def test_labels_that_the_model_lacks_are_missed_and_named_once():
    with pytest.warns(UserWarning, match="2 labels.*'007', 'NA'") as caught:
        truth = Truth.of([["a", "NA"], ["007", "NA"]], ["a", "b"], [1, 1])
    assert len(caught) == 1
    found = figures(Ranking.from_dense([[0.9, 0.1], [0.1, 0.9]]), truth)
    assert found["micro-F1"] == pytest.approx(2 / 6)
    assert found["macro-F1"] == pytest.approx(1 / 3)
    assert found["tail nDCG@5"] == 0


def test_the_warning_stays_short():
    with pytest.warns(UserWarning, match="and 490 more"):
        Truth.of([map(str, range(500))], ["a"], [1])


def test_table():
    columns = {"capsules": {"P@1": 1.0, "macro-F1": 0.0549}, "svm": {"P@1": None, "macro-F1": 0.5}}
    assert format_figures(columns).splitlines() == [
        "%         capsules   svm",
        "P@1          100.0     -",
        "macro-F1       5.5  50.0",
        "",
        "macro-F1 averages the labels that occur in the evaluated texts.",
    ]


def test_importing_loads_no_framework():
    code = (
        "import sys, keras_capsmlc.evaluation\n"
        "assert not {'keras', 'tensorflow', 'matplotlib'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
