import keras
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax

from keras_capsmlc.layers import LabelCaps

RANDOM = np.random.default_rng(0)
CAPSULES = RANDOM.normal(size=(3, 7, 6)).astype("float32")
LENGTHS = [7, 3, 1]
MASK = np.arange(7) < np.array(LENGTHS)[:, None]


@pytest.fixture
def layer():
    layer = LabelCaps(5)
    layer.build((None, None, 6))
    layer.set_weights([RANDOM.normal(0, 0.4, w.shape) for w in layer.get_weights()])
    return layer


def oracle(layer, capsules):
    w = {weight.name: weight.numpy().astype(float) for weight in layer.weights}
    units = capsules / np.linalg.norm(capsules, axis=1, keepdims=True) - w["centre"]
    agreement = units @ (w["gain"] * w["names"] + w["offsets"]).T
    couplings = softmax(np.exp(w["log_sharpness"]) * agreement, axis=0)
    return 10 * (couplings * agreement).sum(axis=0) + w["label_biases"] + w["shared_bias"]


def test_logits_follow_the_formula_whatever_the_padding_holds(layer):
    expected = [
        oracle(layer, text[:n].astype(float)) for text, n in zip(CAPSULES, LENGTHS, strict=True)
    ]
    assert_allclose(layer(CAPSULES, mask=MASK), expected, atol=1e-4)


def test_candidates_get_the_logits_that_they_have_among_all(layer):
    candidates = np.array([[4, 0], [1, 1], [2, 3]])
    expected = np.take_along_axis(layer(CAPSULES, mask=MASK).numpy(), candidates, axis=1)
    assert_allclose(layer(CAPSULES, candidates, mask=MASK), expected, atol=1e-5)


def test_one_telling_word_in_a_long_text_is_heard_by_routing_and_lost_in_a_mean():
    text = np.eye(8, dtype="float32")[[0] + [1] * 99][None]
    logits = []
    for sharpness in (8.0, 1e-6):
        layer = LabelCaps(1, sharpness)
        layer.start_from(np.eye(1, 8))
        logits.append(float(layer(text)[0, 0]))
    assert logits[0] > 3 and logits[1] < -5


def test_it_takes_an_embeddings_mask_and_is_saved_in_a_functional_model(tmp_path):
    keras.utils.set_random_seed(0)
    ids = keras.Input((None,), dtype="int32")
    model = keras.Model(ids, LabelCaps(2)(keras.layers.Embedding(9, 8, mask_zero=True)(ids)))
    model.compile(keras.optimizers.Adam(0.1), keras.losses.BinaryCrossentropy(from_logits=True))
    texts = np.random.default_rng(0).integers(1, 9, (64, 3))
    truth = np.stack([(texts == word).any(axis=1) for word in (1, 2)], axis=1)
    model.fit(texts, truth, epochs=40, verbose=0)
    model.save(tmp_path / "model.keras")
    logits = keras.saving.load_model(tmp_path / "model.keras")(np.pad(texts, [(0, 0), (0, 4)]))
    assert_allclose(logits, model(texts), atol=1e-4)
    assert np.mean((logits.numpy() > 0) == truth) > 0.95
