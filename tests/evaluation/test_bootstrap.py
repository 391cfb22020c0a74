import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from keras_capsmlc.evaluation import Ranking, Truth, figures, format_figures, paired_intervals
from keras_capsmlc.evaluation.bootstrap import intervals


def test_the_width_is_that_of_scoring_resampled_texts_from_scratch(problem):
    p, chance = problem(texts=200), np.random.default_rng(1)
    drawn = [
        figures(
            Ranking.from_dense(p.scores[rows]),
            Truth.of([p.lists[row] for row in rows], p.classes, p.counts),
        )
        for rows in chance.integers(200, size=(200, 200))
    ]
    found, point = intervals(p.ranking, p.truth), figures(p.ranking, p.truth)
    assert list(found) == list(point)
    for name, (low, high) in found.items():
        assert low < point[name] < high
        assert high - low == pytest.approx(3.92 * np.std([d[name] for d in drawn]), rel=0.2)


def test_a_paired_interval_agrees_with_scipy(problem):
    p = problem()
    new = Ranking.from_dense(p.scores, threshold=0.7)
    chosen = p.truth.chosen(new).toarray()

    def change(rows):
        f1 = [metrics.f1_score(p.true[rows], c[rows], average="micro") for c in (chosen, p.chosen)]
        return f1[0] - f1[1]

    expected = stats.bootstrap(
        [np.arange(300)], change, n_resamples=150, method="percentile", random_state=0
    ).confidence_interval
    found = paired_intervals((p.ranking, p.truth), (new, p.truth))
    assert found["micro-F1"] == pytest.approx(tuple(expected), abs=0.008)
    assert found["P@1"] == (0, 0)


def test_an_undefined_figure_has_no_interval():
    ranking, truth = Ranking.from_dense([[0.9]]), Truth.of([[]], ["a"], [1])
    found = intervals(ranking, truth)
    assert found == {"micro-F1": (0, 0), "subset accuracy": (0, 0)}
    lines = format_figures({"mine": figures(ranking, truth)}, found).splitlines()
    assert lines[1].split() == ["P@1", "-", "-"] and lines[6].endswith("0.0 to 0.0")
