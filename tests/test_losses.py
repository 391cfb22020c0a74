import keras
import numpy as np
import pytest

from keras_capsmlc.losses import MarginLoss


def margin_loss(truth, scores, high, low, weight):
    return sum(
        max(0, high - score) ** 2 if true else weight * max(0, score - low) ** 2
        for true, score in zip(truth, scores, strict=True)
    )


@pytest.mark.parametrize(("given", "meant"), [((), (0.9, 0.1, 0.5)), [(0.7, 0.3, 2.0)] * 2])
def test_matches_the_equation_after_a_round_trip(given, meant):
    rng = np.random.default_rng(0)
    truth, scores = rng.integers(2, size=(6, 9)), rng.random((6, 9))
    loss = keras.losses.deserialize(keras.losses.serialize(MarginLoss(*given)))
    expected = np.mean([margin_loss(*text, *meant) for text in zip(truth, scores, strict=True)])
    assert float(loss(truth, scores)) == pytest.approx(expected, rel=1e-5)


def test_scores_beyond_the_margins_cost_nothing():
    assert float(MarginLoss()(np.array([[True, False]]), np.array([[0.95, 0.05]]))) == 0


@pytest.mark.parametrize(
    "options", [{"positive_margin": 1.5}, {"negative_margin": 0.95}, {"negative_weight": -1}]
)
def test_refuses_impossible_settings(options):
    ((name, value),) = options.items()
    with pytest.raises(ValueError, match=f"Received: .*{name}={value}"):
        MarginLoss(**options)
