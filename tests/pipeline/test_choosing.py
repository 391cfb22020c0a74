import numpy as np
import pytest
from sklearn import metrics

from keras_capsmlc import Labels
from keras_capsmlc.evaluation import OperatingPoint, Ranking
from keras_capsmlc.pipeline.choosing import Chooser
from keras_capsmlc.pipeline.pipeline import Ranked


def answer(scores, point, **settings):
    ranked, yes = Ranking.from_dense(scores), np.ones(len(scores), bool)
    choose = Chooser(Labels(map(str, range(len(scores[0])))), point, **settings)
    return choose(Ranked(ranked.labels, ranked.scores, yes, yes, ~yes)).ranking()


def test_doubt_foretells_the_f1_of_calibrated_answers():
    chance = np.random.default_rng(0)
    scores = chance.beta(0.2, 0.6, (3000, 12))
    true, chosen = chance.random(scores.shape) < scores, scores >= 0.5
    chosen[np.arange(3000), scores.argmax(axis=1)] = True
    f1 = metrics.precision_recall_fscore_support(true.T, chosen.T, zero_division=0)[2]
    doubt = answer(scores, OperatingPoint(0.5)).doubt
    for part in np.array_split(np.argsort(doubt), 3):
        assert 1 - doubt[part].mean() == pytest.approx(f1[part].mean(), abs=0.04)


def test_a_single_labels_doubt_is_the_chance_that_it_is_wrong():
    found = answer([[0.7, 0.6, 0.5]], OperatingPoint(0.5), path_counts=[1, 1, 1])
    assert found.doubt == pytest.approx([0.3]) and found.selected.sum() == 1


def test_a_rival_with_no_texts_adds_to_a_single_labels_doubt():
    labels = {"path_counts": [1, 1, 0], "is_unmeasured": np.array([False, False, True])}
    found = answer([[0.9, 0.6, 0.5], [0.1, 0.1, 0.9]], OperatingPoint(0.5), **labels)
    assert found.doubt == pytest.approx([1 - 0.9 * 0.5, 0.1])


@pytest.mark.parametrize(("knows_none", "reason"), [(False, "no label"), (True, "")])
def test_no_label_needs_review_unless_it_is_a_taught_and_sure_answer(knows_none, reason):
    found = answer([[0.2, 0.1], [0.02, 0.01]], OperatingPoint(0.5, True), knows_none=knows_none)
    assert found.doubt[0] == pytest.approx(0.28)
    assert found.review_reason.tolist() == ["no label", reason]


def test_few_held_out_labels_give_a_more_cautious_threshold():
    curve = [[0.9, 1.0, 0.5], [0.6, 0.97, 0.8], [0.3, 0.95, 0.9]]
    points = (
        OperatingPoint(0.5).changed(None, None, None, 0.95, curve, n) for n in (0, 2_000, 150)
    )
    assert [point.threshold for point in points] == [0.3, 0.6, 0.9]
