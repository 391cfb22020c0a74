import functools

import keras
import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose

from keras_capsmlc import HyperCaps, TextClassifier
from keras_capsmlc.fitting.optimizer import LazyAdam
from keras_capsmlc.layers.word_table import WordTable
from tests.corpus import LARGE_CORPUS, SMALL, make_texts


@pytest.mark.parametrize(("lazy", "large_row"), [(True, 3), (True, 2), (False, 3)])
def test_lazy_adam_is_adam_but_for_the_rows_that_a_step_does_not_read(lazy, large_row, monkeypatch):
    monkeypatch.setattr("keras_capsmlc.fitting.optimizer._LARGE_ROW", large_row)
    ours, theirs = (keras.Variable(np.ones((3, 2), "float32")) for _ in range(2))
    optimizers = LazyAdam(0.1, lazy), keras.optimizers.Adam(0.1)
    for rows in ([0, 1, 0], [0, 0, 0]):
        gradient = tf.IndexedSlices(
            tf.constant([[1.0, -2], [3, 1], [2, 1]]), tf.constant(rows), (3, 2)
        )
        before = ours.numpy()
        optimizers[0].apply([gradient], [ours])
        optimizers[1].apply([tf.convert_to_tensor(gradient)], [theirs])
    expected = theirs.numpy()
    assert not np.allclose(expected[1], before[1])
    expected[1] = before[1] if lazy else expected[1]
    assert_allclose(ours, expected, atol=1e-5)


def test_a_word_tables_row_has_one_accumulator_and_no_decay():
    table = keras.Variable(np.ones((3, 2), "float32"), name="embeddings")
    kernel, optimizer = keras.Variable([1.0]), LazyAdam(0.1, table_gain=2, weight_decay=0.5)
    rows = tf.IndexedSlices(tf.constant([[3.0, 0], [0, 4]]), tf.constant([1, 1]), (3, 2))
    optimizer.apply([rows, tf.zeros(1)], [table, kernel])
    assert_allclose(table, [[1, 1], 1 - 0.2 * np.array([3, 4]) / 12.5**0.5, [1, 1]], 1e-5)
    assert_allclose(kernel, [0.95])


def test_the_word_table_is_never_read_whole():
    table = WordTable(10, 2)
    table.build()
    graph = tf.function(table.call).get_concrete_function(tf.TensorSpec([None], tf.int32)).graph
    assert "ResourceGather" in {op.type for op in graph.get_operations()}


def test_a_refit_on_more_texts_ends_before_its_rate_falls_below_zero(monkeypatch):
    rates, rate_at = [], LazyAdam._pace

    def recorded(schedule, step):
        rate = rate_at(schedule, step)
        tf.numpy_function(rates.append, [rate], [])
        return rate

    monkeypatch.setattr(LazyAdam, "_pace", recorded)
    # The trial has twenty epochs of two steps, and the refit has room for ten of four.
    options = {"embedding_dim": 8, "buckets": 8, "batch_size": 32, "min_steps": 40, "refit": True}
    classifier = TextClassifier("fasttext", options=options | {"learning_rate": 0.005})
    classifier.fit(*make_texts(64), make_texts(64, 1))
    history = classifier.model_.training["history"]
    assert max(reversed(history), key=lambda epoch: epoch["nDCG@5"])["epoch"] > 10
    assert len(rates) >= 80 and 0 <= min(rates) <= rates[-1] < 0.1


def test_raw_scores_that_leave_many_texts_unanswered_get_a_hint(capsys):
    texts, labels = ["red", "green", "blue"] * 20, [["r"], ["g"], ["b"]] * 20
    held = (["red", "unheard of"] * 30, [["r"]] * 60)
    TextClassifier("svm", "paper", options={"refit": False}).fit(texts, labels, held)
    assert "50% of the held-out texts got no label" in capsys.readouterr().err


def test_training_stops_early_and_keeps_the_best_epoch():
    texts, labels = make_texts(200)
    options = {"embedding_dim": 8, "buckets": 8, "learning_rate": 0.01, "patience": 1, "decay": 1}
    # Validation rewards the opposite of what training teaches.
    wrong = [
        sorted({"Fiction", "Science", "Crime", "Physics", "Fantasy", "C++"} - set(row))
        for row in labels
    ]
    classifier = TextClassifier("fasttext", epochs=40, options=options).fit(
        texts, labels, (texts, wrong)
    )
    history = [epoch["nDCG@5"] for epoch in classifier.model_.training["history"]]
    assert len(history) < 40 and max(history) > history[-1]
    assert classifier.evaluate(texts, wrong)["nDCG@5"] == pytest.approx(max(history), abs=1e-3)


def test_mixed_precision_learns_with_the_geometry_in_float32(monkeypatch):
    fit, fitted = keras.Model.fit, []

    @functools.wraps(fit)
    def spy(model, *arguments, **settings):
        fitted.append([model.get_layer(name).compute_dtype for name in ("embedding", "routing")])
        return fit(model, *arguments, **settings)

    monkeypatch.setattr(keras.Model, "fit", spy)
    options = {**SMALL, **LARGE_CORPUS, "mixed_precision": True}
    classifier = TextClassifier(epochs=3, options=options)
    history = classifier.fit(*make_texts(200), make_texts(40, 1)).model_.training["history"]
    assert fitted == [["bfloat16", "float32"]]
    assert history[-1]["loss"] < history[0]["loss"]
    assert keras.config.dtype_policy().name == "float32"
    keras.config.set_dtype_policy("mixed_float16")
    try:
        models = [
            HyperCaps(3, 9, form, 8, 8, max_length=4, compressed=2) for form in ("fast", "paper")
        ]
    finally:
        keras.config.set_dtype_policy("float32")
    for model in models:
        assert model.get_layer("embedding").compute_dtype == "float16"
        assert model.get_layer("routing").compute_dtype == "float32"
        scores = model(np.array([[1, 2, 0]]))
        assert scores.dtype == tf.float32 and np.isfinite(scores).all()


def test_a_network_that_is_copied_in_pieces_learns_and_keeps_its_best_epoch(monkeypatch):
    monkeypatch.setattr("keras_capsmlc.fitting.weight_pieces._LARGE", 100)
    monkeypatch.setattr("keras_capsmlc.fitting.weight_pieces._PIECE", 40)
    options = {"embedding_dim": 8, "buckets": 8, "learning_rate": 0.05, "min_steps": 0}
    held = make_texts(60, 1)
    classifier = TextClassifier("fasttext", epochs=15, options=options).fit(*make_texts(200), held)
    best = max(epoch["nDCG@5"] for epoch in classifier.model_.training["history"])
    assert best > 0.9
    assert classifier.evaluate(*held)["nDCG@5"] == pytest.approx(best, abs=1e-3)


def test_a_large_network_scores_each_held_out_text_once_under_a_strategy(two_replicas, monkeypatch):
    monkeypatch.setattr("keras_capsmlc.fitting.weight_pieces._LARGE", 100)
    monkeypatch.setattr("keras_capsmlc.fitting.weight_pieces._PIECE", 40)
    monkeypatch.setattr("keras_capsmlc.text.texts._BATCH_BYTES", 1_000)
    options = {"embedding_dim": 8, "buckets": 8, "learning_rate": 0.05, "min_steps": 0}
    classifier, held = TextClassifier("fasttext", epochs=8, options=options), make_texts(60, 1)
    with two_replicas.scope():
        classifier.fit(*make_texts(200), held)
    reported = classifier.model_.training["validation"]["model"]["nDCG@5"]
    assert reported == pytest.approx(classifier.evaluate(*held)["nDCG@5"], abs=1e-3)
