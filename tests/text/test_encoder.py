"""Encoders that were saved: they open, give what they gave, and serve without Python.

`encoders/saved` holds tiny ones in format 2, and must never be written anew. Their ids came from
Hugging Face's `tokenizers`, and their mean states from the oracle of `test_families`.
"""

import json
from pathlib import Path

import numpy as np
import tensorflow as tf
from numpy.testing import assert_allclose
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.saving.format_4 import fill
from keras_capsmlc.saving.storage import load_model
from keras_capsmlc.support.saveable import named_weights
from keras_capsmlc.text.words import TEXTS, as_tensor, split_words
from tests.serving.served import serve

SAVED = Path(__file__).parents[1] / "encoders" / "saved"
FORMAT_1 = Path(__file__).parents[1] / "saving" / "formats" / "1"


def opened(name):
    expected = json.loads((SAVED / f"{name}.json").read_text())
    encoder = Encoder(**expected["config"])
    with np.load(SAVED / f"{name}.npz") as arrays:
        fill(named_weights(encoder), dict(arrays))
    return encoder, expected


def test_saved_encoders_give_their_ids_and_serve_their_states_in_stock_ops(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPSMLC_BFLOAT16", "0")
    encoders, expected = zip(*map(opened, ("word_piece", "unigram")), strict=True)

    def answer(text):
        words, means, found = split_words(text), [], {}
        for number, encoder in enumerate(encoders):
            ids, places = encoder.tokenizer.encode(words)
            count = tf.reduce_sum(tf.cast(ids > 0, tf.float32), axis=1, keepdims=True)
            means.append(tf.reduce_sum(encoder.transformer(ids), axis=1) / count)
            found[f"ids_{number}"] = tf.cast(ids, tf.float32)
            found[f"places_{number}"] = tf.cast(places, tf.float32)
        return {"scores": tf.concat(means, axis=1), **found}

    module = tf.Module()
    module.weights = [weight.value for encoder in encoders for weight in encoder.weights]
    signature = tf.function(answer, autograph=False).get_concrete_function(TEXTS)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, tmp_path, signature, options)
    graph = SavedModel.FromString((tmp_path / "saved_model.pb").read_bytes()).meta_graphs[0]
    used = {node.op for each in graph.graph_def.library.function for node in each.node_def}
    assert "UnicodeDecode" in used
    assert not [op for op in used if any(mark in op for mark in ("PyFunc", "Xla", "Mkl", ">"))]

    served = serve(tmp_path, expected[0]["texts"])
    for number, own in enumerate(expected):
        assert [list(row[row > 0] - 1) for row in served[f"ids_{number}"]] == own["ids"]
    rounded, exact = np.split(served["scores"], 2, axis=1)
    assert_allclose(rounded, expected[0]["means"], atol=0.03)
    assert_allclose(exact, expected[1]["means"], atol=1e-4)


def test_a_format_1_encoder_keeps_its_tokeniser_even_when_it_is_tuned():
    encoder = load_model(FORMAT_1 / "hypercaps-wordpiece").pipeline.encoder
    tuned = encoder.with_top_layers(encoder.top_layers(1))
    words = split_words(as_tensor(["the жжж"]))
    for each in (encoder, tuned):
        ids = each.tokenizer.encode(words)[0].numpy()
        # One unknown piece for each character, where Hugging Face has one for the word.
        assert np.count_nonzero(ids == each.tokenizer.special[2]) == 3
    assert_allclose(tuned.transformer(ids), encoder.transformer(ids), atol=1e-5)
