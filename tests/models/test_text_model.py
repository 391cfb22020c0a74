"""Strings in and names out, for the zoo's networks and for a user's own."""

import json

import keras
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import tensorflow as tf
from numpy.testing import assert_allclose
from sklearn.metrics import ndcg_score
from sklearn.preprocessing import MultiLabelBinarizer

from keras_capsmlc import CapsNet, HyperCaps, InputError, Labels, TextClassifier, TextModel, layers
from keras_capsmlc.losses import CrossEntropy, MarginLoss
from keras_capsmlc.metrics import NDCGAtK
from keras_capsmlc.models.registry import find_recipe
from tests.corpus import HIERARCHY, ODD_TEXTS, WORDS, make_texts
from tests.serving.served import serve
from tests.zoo import ZOO

TEXTS, LABELS = make_texts(200)
HELD = make_texts(61, 1)
TRUTH = MultiLabelBinarizer(classes=sorted(WORDS)).fit_transform(HELD[1])
SMALL = {"embedding_dim": 16, "capsule_dim": 16, "hidden_dim": 16, "max_candidates": 4}
IDS = np.array([[3, 4, 5, 0], [7, 8, 9, 6], [2, 0, 0, 0]])
MARKS = np.array([[1, 0, 1, 0, 0], [0, 1, 0, 0, 0], [0, 0, 0, 0, 0]], "float32")


@pytest.fixture(scope="module")
def model(two_replicas):
    keras.utils.set_random_seed(0)
    with two_replicas.scope():
        model = HyperCaps.from_texts(TEXTS, LABELS, min_steps=120, **SMALL)
    model.fit(TEXTS, LABELS, validation_data=HELD, verbose=0)
    return model


def own_model(length=None, middle=None):
    preprocessor = layers.TextPreprocessor.from_texts(TEXTS, LABELS)
    token_ids = keras.Input((length,), dtype="int32")
    words = keras.layers.Embedding(preprocessor.vocabulary_size, 16, mask_zero=True)(token_ids)
    candidates, logits = layers.AdaptiveRouting(6, 4)(middle(words) if middle else words)
    votes = layers.LabelCaps(6)(words, candidates)
    return TextModel(
        token_ids, layers.CandidateScores(True)(logits, candidates, 0.5 * votes), preprocessor
    )


def dataset(texts, labels):
    return tf.data.Dataset.from_tensor_slices((texts, tf.ragged.constant(labels))).ragged_batch(20)


def test_fit_alone_learns_on_two_replicas_and_evaluate_agrees_with_scikit_learn(model):
    assert model.label_names == sorted(WORDS)
    expected = ndcg_score(TRUTH, model.predict(HELD[0], verbose=0), k=5)
    assert expected > 0.97
    for given in (HELD, (dataset(*HELD),), (pd.Series(HELD[0]), scipy.sparse.csr_array(TRUTH))):
        found = model.evaluate(*given, verbose=0, return_dict=True)
        assert found["ndcg_at_5"] == pytest.approx(expected, abs=1e-4)


def test_every_way_to_give_labels_gives_the_same_targets(model):
    names = tf.ragged.constant(HELD[1])
    ids = tf.ragged.constant([np.flatnonzero(row) for row in TRUTH], tf.int32)
    forms = names, names.to_tensor(), pa.array(HELD[1]), pd.Series(ids.to_list())
    forms += ids, ids.to_tensor(-1), ids.to_tensor(-1, (None, 6)).numpy()
    forms += tf.constant(TRUTH), tf.sparse.from_dense(TRUTH), scipy.sparse.coo_matrix(TRUTH)
    for given in forms:
        assert np.array_equal(model.preprocessor.targets(given, 61).toarray(), TRUTH)
    learned = layers.TextPreprocessor.from_texts(tf.constant(HELD[0]), names)
    assert learned.label_names == model.label_names


def test_numbers_are_names_for_a_model_whose_labels_are_numbers():
    labels = [[2], [10], [0, 1]] * 3
    network = HyperCaps.from_texts(TEXTS[:9], labels, **SMALL)
    network.run_eagerly = True
    expected = network.evaluate(TEXTS[:9], [list(map(str, own)) for own in labels], verbose=0)
    for given in ((TEXTS[:9], labels), (dataset(TEXTS[:9], labels),)):
        assert network.evaluate(*given, verbose=0) == pytest.approx(expected, abs=1e-5)


def test_every_way_to_give_texts_gives_the_same_scores_in_their_order(model):
    texts = [*HELD[0][:8], *ODD_TEXTS]
    expected = np.concatenate([model(model.preprocessor([text])) for text in texts])
    batches = tf.data.Dataset.from_tensor_slices(texts).batch(3)
    for given in (texts, np.array(texts, object), pd.Series(texts), tf.constant(texts), batches):
        assert_allclose(model.predict(given, verbose=0), expected, atol=1e-5)
    encoded, arrow = [x.encode() for x in texts[:8]], pa.array(texts[:8], pa.large_string())
    for given in (encoded, np.array(encoded), arrow, pd.Series(texts[:8], dtype="category")):
        assert_allclose(model.predict(given, verbose=0), expected[:8], atol=1e-5)
    assert_allclose(model.predict(texts, 2, verbose=0, steps=2), expected[:4], atol=1e-5)
    assert model.predict([]).shape == (0, 6)


def test_a_saved_model_holds_its_preprocessor_and_trains_on(model, tmp_path):
    model.save(tmp_path / "books.keras")
    loaded = keras.saving.load_model(tmp_path / "books.keras")
    assert loaded.label_names == model.label_names
    for old, new in zip(model.optimizer.variables, loaded.optimizer.variables, strict=True):
        assert np.array_equal(old, new)
    assert_allclose(
        loaded.predict(HELD[0], verbose=0), model.predict(HELD[0], verbose=0), atol=1e-5
    )
    history = loaded.fit(
        dataset(TEXTS, LABELS), epochs=2, validation_data=dataset(*HELD), verbose=0
    )
    assert len(history.epoch) == 2 and history.history["val_ndcg_at_5"][-1] > 0.95


def test_the_export_gives_the_same_scores_in_the_cpp_loader(model, tmp_path):
    model.export(tmp_path / "books" / "1")
    texts = [*HELD[0][:5], *ODD_TEXTS]
    answer, expected = serve(tmp_path / "books" / "1", texts), model.predict(texts, verbose=0)
    assert_allclose(answer["scores"], -np.sort(-expected), atol=1e-5)
    assert list(answer["labels"][:5, 0]) == [model.label_names[x] for x in expected[:5].argmax(1)]


def test_from_keras_makes_a_classifier_that_every_command_takes(model, capsmlc, tmp_path):
    TextClassifier.from_keras(model, *HELD, hierarchy=HIERARCHY).save(tmp_path)
    classifier = TextClassifier.load(tmp_path)
    assert classifier.score(*make_texts(50, 2)) > 0.85
    assert classifier.predict(["a wizard and a dragon"]) == [["Fiction", "Fantasy"]]
    explanation = classifier.explain("a new book with a wizard")
    assert explanation.strongest(explanation.labels[-1])[0][0] == "wizard"
    assert classifier.update(Labels(["Gardening"])).predict(["gardening"])[0][0] == "Gardening"
    status, out, _ = capsmlc("predict", f"--model={tmp_path}", "a photon")
    assert status == 0 and "Physics" in out


def test_the_tokens_terms_add_up_to_the_logit(model):
    copy = HyperCaps(**model.arguments)
    copy.set_weights(model.get_weights())
    router = copy.get_layer("adaptive")
    router.offsets.assign(0 * router.offsets)  # What the hidden layer adds to no word's term.
    ids, labels = model.preprocessor(HELD[0][:5]), np.tile(np.arange(6), (5, 1))
    routed = keras.Model(copy.input, router.output[0])(ids).numpy()
    biases = router.bias + copy.get_layer("readout").bias * (
        labels[..., None] == routed[:, None]
    ).any(-1)
    logits = np.sum(copy.evidence(ids, labels), axis=-1) + biases
    assert_allclose(keras.ops.sigmoid(logits), copy(ids), atol=1e-4)


@pytest.mark.parametrize("length", [None, 12])
def test_a_users_own_layers_fit_save_export_and_calibrate(length, tmp_path):
    keras.utils.set_random_seed(0)
    mine = own_model(length)
    mine.compile(keras.optimizers.Adam(0.05), CrossEntropy(0.1))
    mine.fit(TEXTS, LABELS, epochs=6, validation_split=0.1, verbose=0)
    expected = mine.predict(HELD[0], verbose=0)
    assert ndcg_score(TRUTH, expected, k=5) > 0.9
    mine.save(tmp_path / "mine.keras")
    loaded = keras.saving.load_model(tmp_path / "mine.keras")
    assert_allclose(loaded.predict(HELD[0], verbose=0), expected, atol=1e-5)
    assert loaded.loss.softmax_share == 0.1 and type(loaded.optimizer) is keras.optimizers.Adam
    mine.export(tmp_path / "1")
    assert_allclose(serve(tmp_path / "1", HELD[0])["scores"], -np.sort(-expected), atol=1e-5)
    classifier = TextClassifier.from_keras(mine, *HELD)
    classifier.save(tmp_path / "model")
    assert TextClassifier.load(tmp_path / "model").predict(TEXTS) == classifier.predict(TEXTS)


def test_a_model_exports_though_its_config_cannot_rebuild_it(tmp_path):
    mine = own_model(middle=keras.layers.Lambda(lambda x: 2 * x))
    mine.export(tmp_path / "1")
    expected = mine(mine.preprocessor(HELD[0]))
    assert_allclose(serve(tmp_path / "1", HELD[0])["scores"], -np.sort(-expected), atol=1e-5)


def test_a_classifier_neither_holds_nor_loads_code(tmp_path):
    with pytest.raises(InputError, match="cannot hold `Lambda`"):
        TextClassifier.from_keras(own_model(middle=keras.layers.Lambda(keras.ops.tanh)), *HELD)
    TextClassifier.from_keras(own_model(), *HELD).save(tmp_path)
    manifest = json.loads((tmp_path / "classifier.json").read_text())
    layer = manifest["pipeline"]["sources"][0]["config"]["arguments"]["layers"][1]
    layer |= {"module": "this", "class_name": "Embedding"}
    (tmp_path / "classifier.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="runs no code"):
        TextClassifier.load(tmp_path)


@pytest.mark.parametrize(
    "name", [x for x in ZOO if not x.startswith(("svm", "sleec", "hypercaps-d"))]
)
def test_every_network_of_the_zoo_has_from_texts(name):
    architecture, recipe = name.split("-")
    options = {key: value for key, value in ZOO[name].items() if key != "refit"}
    network = find_recipe(architecture, recipe).model.from_texts(TEXTS, LABELS, recipe, **options)
    network.run_eagerly = True
    assert np.isfinite(network.fit(TEXTS[:9], LABELS[:9], epochs=1, verbose=0).history["loss"])
    assert network.predict(["a dragon", ""], verbose=0).shape == (2, 6)


def test_it_reads_an_encoder(encoder_folder, tmp_path):
    network = HyperCaps.from_texts(TEXTS, LABELS, encoder=encoder_folder, min_steps=100, **SMALL)
    losses = network.fit(TEXTS, LABELS, verbose=0).history["loss"]
    assert losses[-1] < 0.8 * losses[0]
    expected = network.predict(HELD[0], verbose=0)
    network.save(tmp_path / "a.keras")
    assert_allclose(
        keras.saving.load_model(tmp_path / "a.keras").predict(HELD[0]), expected, atol=1e-5
    )
    network.export(tmp_path / "1")
    assert_allclose(serve(tmp_path / "1", HELD[0])["scores"], -np.sort(-expected), atol=2e-3)
    classifier = TextClassifier.from_keras(network, *HELD)
    classifier.update(None, ["a rose", "the rose"], [["Plants"]] * 2)
    assert "Plants" in classifier.predict(["a rose"])[0]


def test_a_presets_network_is_a_keras_model_that_fit_trains_further():
    network, texts = HyperCaps.from_preset("goemotions"), ["Thank you so much!", "the library"]
    assert network.label_names[network.predict(texts, verbose=0)[0].argmax()] == "gratitude"
    labels = [["gratitude"], ["pride"]]
    assert len(network.fit(texts, labels, verbose=0).epoch) == 3  # More would make it forget.
    network.fit(texts * 8, labels * 8, epochs=20, verbose=0)
    best = network.predict(texts, verbose=0).argmax(axis=1)
    assert [network.label_names[place] for place in best] == ["gratitude", "pride"]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda _: HyperCaps(4, 10, routing=3), TypeError, "no argument `routing`"),
        (lambda _: CapsNet.from_texts(TEXTS, LABELS, rounds=3), TypeError, "no argument `rounds`"),
        (lambda _: CapsNet(4, 10).predict(["a text"]), InputError, "takes token ids"),
        (lambda x: x.fit(TEXTS, LABELS, class_weight={0: 2.0}), InputError, "label_weights"),
        (lambda x: x.fit(["a rose"], [["Plants"]]), InputError, "no column for 'Plants'"),
        (lambda _: CapsNet.from_texts(TEXTS, LABELS, patience=1), TypeError, "no argument"),
        (lambda x: x.fit(HELD[0], TRUTH.tolist()), InputError, "names no label"),
        (lambda x: x.fit(TEXTS, LABELS, batch_size=0), InputError, "at least 1"),
        (lambda x: x.fit(dataset(*HELD).take(0)), InputError, "empty dataset"),
        (lambda x: x.fit(dataset(*HELD).map(lambda x, _: x)), InputError, "holds the labels"),
        (lambda x: x.fit(dataset(*HELD), sample_weight=np.ones(61)), InputError, "any weights"),
        (lambda x: x(tf.constant(TEXTS)), InputError, "model.preprocessor"),
        (lambda x: x.predict("one text"), InputError, "list of texts"),
        (lambda x: x.predict(tf.data.Dataset.from_tensor_slices(TEXTS)), InputError, "batch"),
    ],
)
def test_mistakes_are_named(model, call, error, message):
    with pytest.raises(error, match=message):
        call(model)


@pytest.mark.parametrize("kind", [HyperCaps, CapsNet])
def test_padding_in_front_ragged_ids_and_no_columns_score_as_padding_behind_does(kind):
    network, lists = kind(5, 10), [row[row > 0].tolist() for row in IDS]
    expected = network(IDS)
    assert_allclose(network(keras.utils.pad_sequences(lists, 600)), expected, atol=1e-5)
    assert_allclose(network.predict(tf.ragged.constant(lists), verbose=0), expected, atol=1e-5)
    empty = network.predict(np.zeros((1, 0), int), verbose=0)
    assert_allclose(empty, network(np.zeros((1, 3), int)), atol=1e-5)


@pytest.mark.parametrize(
    "targets",
    [
        scipy.sparse.csr_matrix(MARKS),
        np.array([[2, 0], [1, -1], [-1, -1]]),
        np.array([[0, 2, -1, -1, -1], [1, -1, -1, -1, -1], [-1] * 5]),
        tf.ragged.constant([[0, 2], [1], []]),
    ],
)
def test_targets_may_be_ids_or_sparse(targets):
    def figures(y):
        keras.utils.set_random_seed(0)
        network = HyperCaps(5, 10, "wide", global_caps=False, dropout=0.0, **SMALL)
        network.compile("sgd", "binary_crossentropy", metrics=[NDCGAtK(3)], run_eagerly=True)
        return network.fit(IDS, y, shuffle=False, verbose=0).history

    assert figures(targets) == figures(MARKS)
    if scipy.sparse.issparse(targets):
        targets = tf.sparse.from_dense(MARKS)
    scores = np.linspace(0.1, 0.9, 15, dtype="float32").reshape(3, 5)
    for kind in (CrossEntropy, MarginLoss, NDCGAtK):
        assert kind()(targets, scores) == kind()(MARKS, scores)


def test_a_row_of_weight_0_trains_nothing():
    network = HyperCaps(5, 10, **SMALL)
    network.compile("sgd", "binary_crossentropy", run_eagerly=True)
    before = network.get_weights()
    network.fit(IDS, MARKS, sample_weight=np.zeros(3), verbose=0)
    for old, new in zip(before, network.get_weights(), strict=True):
        assert np.array_equal(old, new)


def test_cross_entropy_is_its_formula():
    logits, weights = np.linspace(-3, 2, 15).reshape(3, 5), np.arange(5)
    chances = 1 / (1 + np.exp(-logits))
    binary = -MARKS * np.log(chances) - (1 - MARKS) * np.log(1 - chances)
    softmax = -MARKS * np.log(np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True))
    expected = ((0.7 * binary + 0.3 * softmax) @ weights).mean()
    assert float(CrossEntropy(0.3, weights)(MARKS, chances)) == pytest.approx(expected, rel=1e-5)
