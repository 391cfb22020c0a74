"""Encoders, on a tiny BERT with random weights in the hub's layout."""

import json

import numpy as np
import pytest
from keras_capsmlc.text.encoder import load_encoder
from numpy.testing import assert_allclose
from safetensors.numpy import load_file, save_file
from scipy.special import erf, softmax

from keras_capsmlc import InputError, TextClassifier
from keras_capsmlc.text.pieces import Pieces
from keras_capsmlc.text.words import as_tensor, split_words
from tests.corpus import FILLER, ODD_TEXTS, WORDS, make_texts
from tests.serving.served import assert_serves_as_it_predicts

PIECES = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", ",", "un", "una", "##able", "##ble", "##s", "cafe"]
PIECES += [*FILLER, *(word for words in WORDS.values() for word in words)]
WIDTH = 16
PARTS = {
    **{f"attention.self.{name}": (WIDTH, WIDTH) for name in ("query", "key", "value")},
    "attention.output.dense": (WIDTH, WIDTH),
    "attention.output.LayerNorm": (WIDTH,),
    "intermediate.dense": (8, WIDTH),
    "output.dense": (WIDTH, 8),
    "output.LayerNorm": (WIDTH,),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("bert"), np.random.default_rng(0)
    parts = {f"encoder.layer.0.{name}": shape for name, shape in PARTS.items()}
    arrays = {}
    for name, shape in {**parts, "embeddings.LayerNorm": (WIDTH,)}.items():
        arrays[f"{name}.weight"] = random.normal(len(shape) == 1, 0.2, shape)
        arrays[f"{name}.bias"] = random.normal(0, 0.1, shape[0])
    for name, rows, spread in (
        ("word", len(PIECES), 1),
        ("position", 40, 0.1),
        ("token_type", 2, 0.1),
    ):
        arrays[f"embeddings.{name}_embeddings.weight"] = random.normal(0, spread, (rows, WIDTH))
    save_file({k: np.float32(v) for k, v in arrays.items()}, folder / "model.safetensors")
    config = {"model_type": "bert", "hidden_act": "gelu", "vocab_size": len(PIECES)}
    config |= {"max_position_embeddings": 40, "hidden_size": WIDTH, "num_hidden_layers": 1}
    config |= {"num_attention_heads": 2, "intermediate_size": 8, "layer_norm_eps": 1e-12}
    (folder / "config.json").write_text(json.dumps(config))
    model = {"type": "WordPiece", "vocab": {piece: n for n, piece in enumerate(PIECES)}}
    (folder / "tokenizer.json").write_text(
        json.dumps({"model": model, "normalizer": {"lowercase": True}})
    )
    return folder


def split(pieces, names, *texts):
    ids, places = (part.numpy() for part in pieces.encode(split_words(as_tensor(texts))))
    return [
        [(names[n - 1], p) for n, p in zip(*row, strict=True) if n]
        for row in zip(ids, places, strict=True)
    ]


def test_word_pieces_are_taken_longest_first_and_know_their_words(folder):
    assert split(load_encoder(str(folder), 6).pieces, PIECES, "Unable,CAFÉs the", "", "q the") == [
        [("[CLS]", -1), ("una", 0), ("##ble", 0), (",", -1), ("cafe", 1), ("[SEP]", -1)],
        [("[CLS]", -1), ("[SEP]", -1)],
        [("[CLS]", -1), ("[UNK]", 3), ("the", 4), ("[SEP]", -1)],
    ]


def test_unigram_pieces_are_the_likeliest_split():
    scores = {
        "<s>": 0,
        "</s>": 0,
        "<unk>": 0,
        "▁": -1,
        "▁un": -2,
        "▁una": -3,
        "able": -2,
        "ble": -4,
    }
    scores |= {",": -1, "fi": -1}
    pieces = Pieces.from_json({"model": {"type": "Unigram", "vocab": list(scores.items())}}, 20)
    (found,) = split(pieces, list(scores), "unable,able \ufb01x")
    assert [name for name, _ in found[1:-1]] == ["▁un", "able", ",", "able", "▁", "fi", "<unk>"]


def test_the_transformer_is_bert(folder):
    w = {
        name: array.astype(float) for name, array in load_file(folder / "model.safetensors").items()
    }

    def apply(name, x):
        if name.endswith("Norm"):
            x = (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True)
            return x * w[f"{name}.weight"] + w[f"{name}.bias"]
        return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]

    ids, block = [2, 12, 30, 3], "encoder.layer.0."
    tables = {"word": ids, "position": slice(4), "token_type": 0}
    x = sum(w[f"embeddings.{name}_embeddings.weight"][rows] for name, rows in tables.items())
    x = apply("embeddings.LayerNorm", x)
    heads = (
        np.split(apply(f"{block}attention.self.{n}", x), 2, 1) for n in ("query", "key", "value")
    )
    read = np.hstack(
        [softmax(q @ k.T / 8**0.5, axis=1) @ v for q, k, v in zip(*heads, strict=True)]
    )
    x = apply(
        f"{block}attention.output.LayerNorm", x + apply(f"{block}attention.output.dense", read)
    )
    inner = apply(f"{block}intermediate.dense", x)
    inner = inner * (1 + erf(inner / 2**0.5)) / 2
    expected = apply(f"{block}output.LayerNorm", x + apply(f"{block}output.dense", inner))
    found = load_encoder(str(folder), 40).transformer(np.array([[3, 13, 31, 4, 0, 0]]))
    assert_allclose(found[0, :4], expected, atol=1e-4)


@pytest.mark.parametrize("fine_tune", [False, True])
def test_a_saved_model_holds_its_encoder(fine_tune, folder, tmp_path):
    options = {
        "capsule_dim": 8,
        "global_caps": False,
        "learning_rate": 0.02,
        "fine_tune": fine_tune,
    }
    held = make_texts(40, 1)
    trained = TextClassifier(encoder=folder, epochs=3, options=options).fit(*make_texts(150), held)
    # The figures measured on cached states are those of the whole model on raw text.
    measured = trained.model_.training["validation"]["model"]
    assert trained.evaluate(*held) == pytest.approx(measured)
    ours = trained.model_.pipeline.network.get_layer("encoder").get_weights()
    theirs = load_encoder(str(folder), 40).transformer.get_weights()
    assert all(map(np.array_equal, ours, theirs)) != fine_tune
    if not fine_tune:
        trained.save(tmp_path / "model")
        version = TextClassifier.load(tmp_path / "model").export(tmp_path / "served")
        assert_serves_as_it_predicts(trained, version, [*held[0], *ODD_TEXTS])


def test_a_folder_that_is_no_encoder_is_named(tmp_path):
    with pytest.raises(InputError, match="config.json"):
        load_encoder(str(tmp_path), 10)
