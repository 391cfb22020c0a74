import numpy as np
from sklearn import metrics

from keras_capsmlc import Hierarchy
from keras_capsmlc.evaluation import (
    ConfusionMatrix,
    Ranking,
    Report,
    Truth,
    format_report,
    report_json,
    write_report,
)
from keras_capsmlc.evaluation.confusion import confused_pairs


def test_accuracy_and_the_matrix_agree_with_scikit_learn(tmp_path):
    chance, classes = np.random.default_rng(0), [f"c{n}" for n in range(30)]
    true = chance.integers(30, size=400)
    chosen = np.where(chance.random(400) < 0.7, true, chance.integers(30, size=400))
    truth = Truth.of([[classes[n]] for n in true], classes, [9] * 30)
    ranking = Ranking.from_dense(np.eye(30)[chosen])
    report = Report("m", "d", [""] * 400, ranking, truth, single_label=True)
    expected = metrics.confusion_matrix(true, chosen)
    found = report_json(report)
    assert found["accuracy"] == metrics.accuracy_score(true, chosen)
    assert [
        [found["confusion"][a].get(b, 0) for b in classes] for a in classes
    ] == expected.tolist()
    labels, counts = report.confusion.most_confused(5)
    assert (counts[:, :-1] == expected[np.ix_(labels, labels)]).all()
    assert (counts.sum(axis=1) == expected[labels].sum(axis=1)).all()
    assert (counts[:, :-1] * (1 - np.eye(5))).max() == (expected * (1 - np.eye(30))).max()
    assert "15 most confused of 30" in format_report(report)
    write_report(tmp_path / "page.html", report)
    assert "24 most confused of 30" in (tmp_path / "page.html").read_text()


def test_a_path_counts_as_its_last_label():
    classes, hierarchy = ["top", "a", "b"], Hierarchy([("top", "a"), ("top", "b")])
    truth = Truth.of([["top", "a"], ["top", "b"], ["top", "a", "b"], []], classes, [2, 1, 1])
    ranking = Ranking.from_dense([[1, 0, 1], [1, 1, 1], [1, 1, 0], [1, 0, 0]])
    matrix = ConfusionMatrix.of(ranking, truth, hierarchy)
    assert (matrix.to_json(classes), matrix.left_out) == ({"a": {"b": 1}, "b": {"": 1}}, 2)


def test_confused_pairs_match_a_dense_count(problem):
    p = problem()
    pairs = (p.true & ~p.chosen).T.astype(int) @ (p.chosen & ~p.true)
    found = confused_pairs(p.ranking, p.truth, limit=5)
    assert [count for *_, count in found] == sorted(pairs.ravel(), reverse=True)[:5]
    assert all(pairs[missed, chosen] == count for missed, chosen, count in found)


def test_a_confusion_of_children_stands_for_their_parents():
    truth = Truth.of([["A", "a"]], ["A", "a", "B", "b"], [1] * 4)
    ranking = Ranking.from_dense([[0, 0, 1, 1]])
    assert len(confused_pairs(ranking, truth)) == 4
    assert confused_pairs(ranking, truth, Hierarchy([("A", "a"), ("B", "b")])) == [(1, 3, 1)]
