"""What `recipe="paper"` takes from Aly et al.'s code."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose
from scipy.special import expit

from keras_capsmlc import TextClassifier
from keras_capsmlc.models import CNN, LSTM, CapsNet


@pytest.fixture(scope="module")
def svm():
    """Only the validation texts say that a troll is fantasy."""
    labels = [["Fantasy"], ["Crime"], ["Physics"]] * 20
    texts = ["wizard tale", "murder tale", "quantum tale"] * 20
    held = ["troll tale", "murder tale", "quantum tale"] * 20
    return TextClassifier("svm", "paper", verbose=False).fit(texts, labels, (held, labels))


def test_the_last_fit_learns_from_the_validation_texts_and_the_figures_do_not(svm):
    assert svm.predict(["troll"]) == [["Fantasy"]]
    assert svm.model_.training["validation"]["model"]["micro-F1"] < 0.9
    assert svm.out_of_fold_ is None


def test_raw_scores_are_cut_at_a_half_even_if_no_label_is_left(svm):
    texts, pipeline = ["wizard", "murder tale", "tale"], svm.model_.pipeline
    raw = pipeline.first[1].rank(pipeline.read(tf.constant(texts))).scores.numpy()
    ranking = svm.rank(texts)
    assert_allclose(ranking.scores, expit(raw), atol=1e-6)
    assert [len(chosen) for chosen in svm.predict(texts)] == list((raw > 0).sum(1)) == [1, 1, 0]


@pytest.mark.parametrize(
    "make",
    [
        lambda: CNN(2, 5, embedding_dim=3, filters=4, windows=[3], max_norm=1.5),
        lambda: CapsNet(2, 5, embedding_dim=3, channels=1, primary_dim=4, max_norm=1.5),
    ],
)
def test_a_step_shortens_only_the_weights_whose_norm_along_the_window_is_too_large(make):
    model = make()
    (kernel,) = (
        weight for weight in model.from_config(model.get_config()).weights if weight.constraint
    )
    before = np.random.default_rng(0).normal(size=(3, 3, 4))
    kernel.assign(before)
    keras.optimizers.SGD().apply([tf.zeros(kernel.shape)], [kernel])
    norms = np.linalg.norm(before, axis=0)
    assert norms.min() < 1.5 < norms.max()
    assert_allclose(kernel.numpy(), before * np.minimum(1, 1.5 / norms), atol=1e-5)


@pytest.mark.parametrize(("head_dropout", "rate"), [(None, 0.5), (0.0, 0.0)])
def test_the_lstms_last_state_has_a_dropout_rate_of_its_own(head_dropout, rate):
    model = LSTM(2, 5, embedding_dim=2, units=2, dropout=0.5, head_dropout=head_dropout)
    assert (model.get_layer("lstm").cell.recurrent_dropout, model.layers[-2].rate) == (0.5, rate)
