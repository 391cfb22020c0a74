import numpy as np
import pytest
from scipy.special import expit

from keras_capsmlc.pipeline.calibration import Calibration

RANDOM = np.random.default_rng(0)
LABELS = np.tile(np.arange(10, dtype="int32"), (3_000, 1))
SCORES = RANDOM.normal(size=(3_000, 10, 2)).astype("float32")


@pytest.mark.parametrize("rich", [False, True])
def test_it_recovers_the_probabilities_that_made_the_labels(rich):
    chances = expit(2 * SCORES[..., 0] - 1.5)
    calibration = Calibration(10, 2, rich)
    calibration.fit(LABELS, SCORES, RANDOM.random(chances.shape) < chances, np.arange(10))
    assert np.abs(expit(calibration.logits(LABELS, SCORES)) - chances).mean() < 0.01


def test_misleading_validation_texts_do_not_reverse_the_ranking():
    calibration, scores = Calibration(10, 1, rich=False), SCORES[:50, :, :1]
    calibration.fit(LABELS[:50], scores, scores[..., 0] < -1, np.ones(10))
    found = np.argsort(calibration.logits(LABELS[:50], scores))
    assert np.array_equal(found, np.argsort(scores[..., 0]))
