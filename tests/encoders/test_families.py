"""Each family's states, against its paper's formulas in float64."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import erf, softmax

from keras_capsmlc.encoders import pretrained
from keras_capsmlc.encoders.bert import Bert
from keras_capsmlc.encoders.pretrained import load_encoder
from tests.encoders import tiny
from tests.encoders.tiny import BERT_BLOCK, BERT_CONFIG, DEPTH, HEADS, WIDTH

DISTIL_BLOCK = [
    f"transformer.layer.{{}}.{name}"
    for name in (
        *("attention.q_lin", "attention.k_lin", "attention.v_lin", "attention.out_lin"),
        *("sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
    )
]
DISTIL_CONFIG = {"vocab_size": len(tiny.PIECES), "max_position_embeddings": tiny.POSITIONS}
DISTIL_CONFIG |= {"dim": WIDTH, "n_layers": DEPTH, "n_heads": HEADS, "hidden_dim": tiny.INNER}
MPNET_BLOCK = [f"encoder.layer.{{}}.attention.attn.{name}" for name in "qkvo"]
MPNET_BLOCK += ["encoder.layer.{}.attention.LayerNorm", *BERT_BLOCK[5:]]
DISTANCES = "encoder.relative_attention_bias.weight"

# The config, a block's layers, whether there are segments, and the first piece's position.
FAMILIES = {
    "bert": (BERT_CONFIG, BERT_BLOCK, True, 0),
    "distilbert": (DISTIL_CONFIG | {"activation": "relu"}, DISTIL_BLOCK, False, 0),
    "mpnet": (BERT_CONFIG | {"layer_norm_eps": 0.1}, MPNET_BLOCK, False, 2),
    "xlm-roberta": (BERT_CONFIG | {"hidden_act": "gelu_new"}, BERT_BLOCK, True, 2),
}
ACTIVATIONS = {
    "gelu": lambda x: x * (1 + erf(x / 2**0.5)) / 2,
    "gelu_new": lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    "relu": lambda x: np.maximum(x, 0),
}
IDS = np.random.default_rng(0).integers(1, len(tiny.PIECES) + 1, (5, 60), np.int32)
IDS *= np.arange(60) < np.c_[[3, 60, 17, 16, 5]]


def bucket(query, key):
    apart = abs(query - key)
    near = apart if apart < 8 else min(8 + int(math.log(apart / 8, 16) * 8 + 1e-9), 15)
    return near + 16 * (key > query)


def oracle(family, weights, ids):
    config, block, segments, first = FAMILIES[family]
    w, places = {name: np.float64(array) for name, array in weights.items()}, range(len(ids))

    def layer(name, x):
        if w[f"{name}.weight"].ndim == 2:
            return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]
        spread = np.sqrt(x.var(1, keepdims=True) + config.get("layer_norm_eps", 1e-12))
        return (x - x.mean(1, keepdims=True)) / spread * w[f"{name}.weight"] + w[f"{name}.bias"]

    x = w["embeddings.word_embeddings.weight"][ids - 1]
    x = x + w["embeddings.position_embeddings.weight"][first : first + len(ids)]
    x = x + (w["embeddings.token_type_embeddings.weight"][0] if segments else 0)
    x, bias = layer("embeddings.LayerNorm", x), np.zeros(HEADS)
    if DISTANCES in w:
        bias = w[DISTANCES][np.array([[bucket(q, k) for k in places] for q in places])]
    for number in range(DEPTH):
        *attend, mix, norm, widen, narrow, last_norm = (name.format(number) for name in block)
        q, k, v = (layer(name, x).reshape(len(ids), HEADS, -1) for name in attend)
        shares = softmax(np.einsum("qhd,khd->qkh", q, k) / (WIDTH / HEADS) ** 0.5 + bias, axis=1)
        x = layer(norm, x + layer(mix, np.einsum("qkh,khd->qhd", shares, v).reshape(x.shape)))
        inner = ACTIVATIONS[config.get("hidden_act") or config["activation"]](layer(widen, x))
        x = layer(last_norm, x + layer(narrow, inner))
    return x


def written(family, folder, rename=lambda name: name, **changes):
    """Returns a checkpoint's folder, and the states that it should give `IDS`."""
    config, block, segments, _ = FAMILIES[family]
    weights = tiny.random_weights(block, segments)
    if family == "mpnet":
        weights[DISTANCES] = np.float32(np.random.default_rng(1).normal(size=(32, HEADS)))
    states = np.zeros((*IDS.shape, WIDTH))
    states[IDS > 0] = np.concatenate([oracle(family, weights, row[row > 0]) for row in IDS])
    config = config | {"model_type": family} | changes
    renamed = {rename(name): array for name, array in weights.items()}
    return tiny.write_checkpoint(folder, config, renamed, tiny.word_piece_file()), states


@pytest.mark.parametrize("family", FAMILIES)
def test_a_familys_states_are_its_papers_whole_or_in_two_parts(family, tmp_path):
    folder, expected = written(family, tmp_path)
    encoder = load_encoder(folder, 500, "float32")
    assert encoder.tokenizer.max_length == tiny.POSITIONS - FAMILIES[family][3]
    assert_allclose(encoder.transformer(IDS), expected, atol=2e-5)
    lower = encoder.transformer.states_after(IDS, DEPTH - 1)
    assert_allclose(encoder.top_layers(1)(lower, mask=IDS > 0), expected, atol=2e-5)


@pytest.mark.parametrize(("switch", "least", "most"), [("0", 1e-4, 0.06), ("1", 0.01, 0.15)])
def test_rounded_weights_give_nearly_those_states(switch, least, most, tmp_path, monkeypatch):
    monkeypatch.setenv("CAPSMLC_BFLOAT16", switch)
    folder, expected = written("mpnet", tmp_path)
    transformer = load_encoder(folder, 60).transformer
    states = transformer(IDS).numpy()
    assert least < np.abs(states - expected).max() < most
    assert_allclose(transformer(IDS[2:3, :17])[0], states[2, :17], atol=least * 5)


def test_googles_names_for_the_weights_are_read(tmp_path):
    def rename(name):
        return "bert." + name.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta")

    folder, expected = written("bert", tmp_path, rename)
    assert_allclose(load_encoder(folder, 60, "float32").transformer(IDS), expected, atol=2e-5)


def test_a_new_family_is_one_class_and_one_registry_line(tmp_path, monkeypatch):
    class Stacked(Bert):
        BLOCK = "stack"

    monkeypatch.setitem(pretrained.FAMILIES, "stacked", Stacked)
    folder, expected = written(
        "bert", tmp_path, lambda name: name.replace("encoder.layer", "stack"), model_type="stacked"
    )
    assert_allclose(load_encoder(folder, 60, "float32").transformer(IDS), expected, atol=2e-5)
