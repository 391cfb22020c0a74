import numpy as np
import pytest
from scipy.special import expit

from keras_capsmlc.pipeline.calibration import Calibration

RANDOM = np.random.default_rng(0)
LABELS = np.tile(np.arange(10, dtype="int32"), (3_000, 1))
SCORES = RANDOM.normal(size=(3_000, 10, 2)).astype("float32")


def named(scores):
    return dict(zip("ab", np.moveaxis(scores, -1, 0), strict=False))


@pytest.mark.parametrize(("in_context", "ranked_among"), [(False, 0), (True, 0), (True, 4)])
def test_it_recovers_the_probabilities_that_made_the_labels(in_context, ranked_among):
    chances = expit(2 * SCORES[..., 0] - 1.5)
    calibration = Calibration(10, ["a", "b"], in_context, ranked_among)
    calibration.fit(LABELS, named(SCORES), RANDOM.random(chances.shape) < chances, np.arange(10))
    assert np.abs(expit(calibration.logits(LABELS, named(SCORES))) - chances).mean() < 0.01


def test_it_learns_a_chance_that_goes_by_rank_alone():
    scores = 30 * SCORES[..., :1] * RANDOM.uniform(1, 9, (3_000, 1, 1)).astype("float32")
    ranks = 1 + np.argsort(np.argsort(-scores[..., 0]))
    chances = expit(1 - 2 * np.log(ranks))
    calibration = Calibration(10, ["a"], in_context=True, ranked_among=32)
    calibration.fit(LABELS, named(scores), RANDOM.random(chances.shape) < chances, np.ones(10))
    assert np.abs(expit(calibration.logits(LABELS, named(scores))) - chances).mean() < 0.01


def test_misleading_validation_texts_do_not_reverse_the_ranking():
    calibration, scores = Calibration(10, ["a"], in_context=False), SCORES[:50, :, :1]
    calibration.fit(LABELS[:50], named(scores), scores[..., 0] < -1, np.ones(10))
    found = np.argsort(calibration.logits(LABELS[:50], named(scores)))
    assert np.array_equal(found, np.argsort(scores[..., 0]))
