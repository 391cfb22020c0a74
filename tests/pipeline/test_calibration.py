import numpy as np
import pytest
from scipy.special import expit

from keras_capsmlc.pipeline.calibration import Calibration
from keras_capsmlc.pipeline.label_counts import FREQUENCY

RANDOM = np.random.default_rng(0)
ALL = np.ones((3_000, 10), bool)
SCORES = RANDOM.normal(size=(3_000, 10, 2)).astype("float32")


def named(scores):
    frequency = np.broadcast_to(np.float32(np.arange(10) / 10), scores.shape[:2])
    return dict(zip("ab", np.moveaxis(scores, -1, 0), strict=False)) | {FREQUENCY: frequency}


@pytest.mark.parametrize(("in_context", "ranked_among"), [(False, 0), (True, 0), (True, 4)])
def test_it_recovers_the_probabilities_that_made_the_labels(in_context, ranked_among):
    chances = expit(2 * SCORES[..., 0] - 1.5)
    calibration = Calibration(["a", "b"], in_context, ranked_among)
    calibration.fit(named(SCORES), RANDOM.random(chances.shape) < chances, ALL)
    assert np.abs(expit(calibration.logits(named(SCORES))) - chances).mean() < 0.01


def test_it_learns_a_chance_that_goes_by_rank_alone():
    scores = 30 * SCORES[..., :1] * RANDOM.uniform(1, 9, (3_000, 1, 1)).astype("float32")
    ranks = 1 + np.argsort(np.argsort(-scores[..., 0]))
    chances = expit(1 - 2 * np.log(ranks))
    calibration = Calibration(["a"], in_context=True, ranked_among=32)
    calibration.fit(named(scores), RANDOM.random(chances.shape) < chances, ALL)
    assert np.abs(expit(calibration.logits(named(scores))) - chances).mean() < 0.01


def test_misleading_validation_texts_do_not_reverse_the_ranking():
    calibration, scores = Calibration(["a"], in_context=False), SCORES[:50, :, :1]
    calibration.fit(named(scores), scores[..., 0] < -1, ALL[:50])
    found = np.argsort(calibration.logits(named(scores)))
    assert np.array_equal(found, np.argsort(scores[..., 0]))
