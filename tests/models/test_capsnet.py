"""CapsNet, and the two neural baselines of its paper."""

import json

import keras
import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.errors import InputError
from keras_capsmlc.losses import MarginLoss
from keras_capsmlc.models import capsnet, cnn, lstm
from keras_capsmlc.models.capsnet import CapsNet
from keras_capsmlc.models.lstm import TiedDropoutCell
from keras_capsmlc.models.recipe import Task
from keras_capsmlc.training.settings import Settings

LABELS = np.array([[1, 1, 0, 0], [1, 1, 0, 0], [0, 1, 1, 1]])
TASK = Task(scipy.sparse.csr_array(LABELS), [1, 0, 2, 1], vocabulary_size=9, max_length=6, seed=0)
TOKENS = np.array([[3, 1, 4, 1], [5, 0, 0, 0], [0, 0, 0, 0]])


def small_capsnet(**options):
    return CapsNet.for_task(TASK, embedding_dim=4, channels=4, capsule_dim=3, **options)


def shaken(model):
    """Moves the weights off their start, where zero biases would hide a missing mask."""
    rng = np.random.default_rng(0)
    model.set_weights([rng.normal(0, 0.4, weight.shape) for weight in model.weights])
    return model


@pytest.mark.parametrize("loss", ["binary_crossentropy", MarginLoss()], ids=["entropy", "margin"])
def test_leaves_the_all_zero_answer_with_300_labels(loss):
    keras.utils.set_random_seed(0)
    tokens, labels = np.arange(1, 9).reshape(4, 2), np.eye(4, 300)
    model = CapsNet(num_labels=300, vocabulary_size=9)
    model.compile(optimizer="adam", loss=loss)
    model.fit(tf.data.Dataset.from_tensors((tokens, labels)).repeat(40), shuffle=False, verbose=0)
    scores = model(tokens).numpy()
    assert scores.argmax(axis=1).tolist() == [0, 1, 2, 3]
    assert scores[labels == 1].mean() > 0.3
    assert scores[labels == 0].mean() < 0.03


@pytest.mark.parametrize(
    "build",
    [
        small_capsnet,
        lambda: small_capsnet(pool=False, rescale=False, cascade=True),
        lambda: cnn.CNN(4, 9, embedding_dim=4, filters=3, windows=[1, 5]),
        lambda: lstm.LSTM(4, 9, embedding_dim=4, units=3),
        lambda: lstm.LSTM(4, 9, embedding_dim=4, units=3, pool=False),
    ],
    ids=["capsnet", "paper-cascade", "cnn", "lstm", "paper-lstm"],
)
def test_padding_changes_no_score(build):
    model = shaken(build())
    scores = model(np.pad(TOKENS, [(0, 0), (0, 7)])).numpy()
    assert np.isfinite(scores).all()
    np.testing.assert_allclose(model(TOKENS[:1]), scores[:1], atol=1e-6)
    np.testing.assert_allclose(model(TOKENS[1:, :1]), scores[1:], atol=1e-6)


def test_couplings_share_out_each_capsule_that_read_a_token():
    couplings = shaken(small_capsnet(pool=False)).couplings(TOKENS).numpy()
    assert couplings.shape == (3, 16, 4)
    np.testing.assert_allclose(couplings.sum(axis=2), np.arange(16) < [[16], [4], [0]], atol=1e-6)


def test_a_cascade_passes_capsules_down_only():
    model = shaken(small_capsnet(cascade=True))
    couplings = model.couplings(TOKENS[:1]).numpy()
    for level in ([1], [0, 3], [2]):
        np.testing.assert_allclose(couplings[..., level].sum(axis=2), 1, atol=1e-6)
    before = model(TOKENS[:1]).numpy()
    middle = model.get_layer("class_caps_1").kernel
    middle.assign(-2 * middle)
    assert (model(TOKENS[:1]).numpy() != before).tolist() == [[True, False, True, True]]


def test_a_cascade_reloads(tmp_path):
    model = small_capsnet(cascade=True)
    model.couplings(TOKENS)
    assert json.loads(json.dumps(model.get_config()))["levels"] == TASK.levels
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_array_equal(loaded(TOKENS), model(TOKENS))


def test_a_cascade_needs_levels():
    with pytest.raises(InputError, match="Received: levels=None"):
        CapsNet(4, 9, cascade=True)


def test_for_task_starts_from_the_label_sets():
    def connections(model, depth=0):
        return model.get_layer(f"class_caps_{depth}").kernel.numpy().any(axis=(1, 2)).T

    np.testing.assert_array_equal(connections(small_capsnet())[:2], LABELS[1:])
    np.testing.assert_array_equal(connections(small_capsnet(cascade=True), 1)[:2], np.eye(2))
    assert connections(small_capsnet(cooccurrence=False)).all()
    for model in (cnn.CNN.for_task(TASK, filters=2), lstm.LSTM.for_task(TASK, units=4)):
        kernel, bias = model.get_layer("probabilities").get_weights()
        np.testing.assert_array_equal(kernel[:2] > 0, LABELS[1:])
        np.testing.assert_allclose(np.exp(bias), [2.5 / 1.5, 7, 0.6, 0.6], rtol=1e-6)


@pytest.mark.parametrize(
    "build",
    [
        lambda: small_capsnet(pool=False, cascade=True),
        lambda: cnn.CNN(4, 9, filters=2, windows=[2]),
        lambda: lstm.LSTM(4, 9, units=2),
    ],
    ids=["capsnet", "cnn", "lstm"],
)
def test_mixed_precision_answers_in_float32(build):
    keras.config.set_dtype_policy("mixed_float16")
    try:
        scores = build()(TOKENS).numpy()
    finally:
        keras.config.set_dtype_policy("float32")
    assert scores.dtype == "float32"
    assert np.isfinite(scores).all()


def test_the_lstm_gates_share_one_recurrent_mask():
    cell = TiedDropoutCell(16, recurrent_dropout=0.5, seed=0)
    word, hidden, carry = (keras.random.normal((1, 16), seed=seed) for seed in range(3))
    output, _ = cell(word, [hidden, carry], training=True)
    mask = cell.get_recurrent_dropout_mask(hidden).numpy()
    assert set(mask.flat) == {0, 2}
    kernel, recurrent, bias = (weight.astype("float64") for weight in cell.get_weights())
    i, f, g, o = np.split(word.numpy() @ kernel + (hidden.numpy() * mask) @ recurrent + bias, 4, 1)
    state = carry.numpy() / (1 + np.exp(-f)) + np.tanh(g) / (1 + np.exp(-i))
    np.testing.assert_allclose(output, np.tanh(state) / (1 + np.exp(-o)), atol=1e-5)


@pytest.mark.parametrize("module", [capsnet, cnn, lstm])
def test_the_papers_settings_for_blurbs_are_options(module):
    name = module.__name__.rpartition(".")[2]
    request = Settings(name, "paper", None, None, None, None, 0, module.BGC_OPTIONS).request()
    assert request.options.keys() == module.BGC_OPTIONS.keys()
