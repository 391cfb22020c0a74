import numpy as np
import pytest
from scipy.special import expit

from keras_capsmlc.pipeline.calibration import Calibration

RANDOM = np.random.default_rng(0)
LABELS = np.tile(np.arange(10, dtype="int32"), (3_000, 1))
SCORES = RANDOM.normal(size=(3_000, 10, 2)).astype("float32")


@pytest.mark.parametrize(("rich", "rivals"), [(False, 0), (True, 0), (True, 4)])
def test_it_recovers_the_probabilities_that_made_the_labels(rich, rivals):
    chances = expit(2 * SCORES[..., 0] - 1.5)
    calibration = Calibration(10, 2, rich, rivals)
    calibration.fit(LABELS, SCORES, RANDOM.random(chances.shape) < chances, np.arange(10))
    assert np.abs(expit(calibration.logits(LABELS, SCORES)) - chances).mean() < 0.01


def test_it_learns_a_chance_that_goes_by_rank_alone():
    scores = 30 * SCORES[..., :1] * RANDOM.uniform(1, 9, (3_000, 1, 1)).astype("float32")
    ranks = 1 + np.argsort(np.argsort(-scores[..., 0]))
    chances = expit(1 - 2 * np.log(ranks))
    calibration = Calibration(10, 1, rich=True, rivals=32)
    calibration.fit(LABELS, scores, RANDOM.random(chances.shape) < chances, np.ones(10))
    assert np.abs(expit(calibration.logits(LABELS, scores)) - chances).mean() < 0.01


def test_misleading_validation_texts_do_not_reverse_the_ranking():
    calibration, scores = Calibration(10, 1, rich=False), SCORES[:50, :, :1]
    calibration.fit(LABELS[:50], scores, scores[..., 0] < -1, np.ones(10))
    found = np.argsort(calibration.logits(LABELS[:50], scores))
    assert np.array_equal(found, np.argsort(scores[..., 0]))
