"""Very small checkpoints with random weights, in the hub's layout. They need no download."""

import json
import os
import string
import unicodedata
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from tests.corpus import FILLER, WORDS

WIDTH, DEPTH, HEADS, INNER, POSITIONS = 32, 2, 2, 24, 64
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]


def _folded(word):
    letters = unicodedata.normalize("NFD", word)
    return "".join(c.lower() for c in letters if not unicodedata.combining(c))


_WORDS = [*FILLER, *(word for words in WORDS.values() for word in words), *WORDS]
_LETTERS = [start + letter for start in ("", "##") for letter in string.ascii_lowercase]
PIECES = list(dict.fromkeys([*SPECIAL, *map(_folded, _WORDS), *_LETTERS, *".,:?!+"]))

BERT_CONFIG = {
    **{"model_type": "bert", "vocab_size": len(PIECES), "max_position_embeddings": POSITIONS},
    **{"hidden_size": WIDTH, "num_hidden_layers": DEPTH, "num_attention_heads": HEADS},
    **{"intermediate_size": INNER, "hidden_act": "gelu", "layer_norm_eps": 1e-12},
}
BERT_BLOCK = [
    f"encoder.layer.{{}}.{name}"
    for name in (
        *("attention.self.query", "attention.self.key", "attention.self.value"),
        *("attention.output.dense", "attention.output.LayerNorm"),
        *("intermediate.dense", "output.dense", "output.LayerNorm"),
    )
]


def tiny_encoder(folder) -> Path:
    """Writes a BERT that has a piece for each word and label of `tests.corpus`."""
    # So that a test's tolerances hold on a CPU with bfloat16 too.
    os.environ.setdefault("CAPSMLC_BFLOAT16", "0")
    return write_checkpoint(folder, BERT_CONFIG, random_weights(BERT_BLOCK), word_piece_file())


def write_checkpoint(folder, config, weights, tokenizer) -> Path:
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    if weights is not None:
        save_file(weights, folder / "model.safetensors")
    return folder


def random_weights(block, segments=True):
    """`block` names a block's query, key, value, output, norm, two dense layers and last norm."""
    random, arrays = np.random.default_rng(0), {}
    shapes = [*[(WIDTH, WIDTH)] * 4, (WIDTH,), (INNER, WIDTH), (WIDTH, INNER), (WIDTH,)]
    layers = {"embeddings.LayerNorm": (WIDTH,)}
    for number in range(DEPTH):
        layers |= {name.format(number): shape for name, shape in zip(block, shapes, strict=True)}
    for name, shape in layers.items():
        arrays[f"{name}.weight"] = random.normal(len(shape) == 1, 0.12, shape)
        arrays[f"{name}.bias"] = random.normal(0, 0.1, shape[0])
    tables = {"word": (len(PIECES), 1), "position": (POSITIONS, 0.1), "token_type": (2, 0.1)}
    for name, (rows, spread) in list(tables.items())[: 2 + segments]:
        arrays[f"embeddings.{name}_embeddings.weight"] = random.normal(0, spread, (rows, WIDTH))
    return {name: np.float32(array) for name, array in arrays.items()}


def added_token(content, number, **flags):
    off = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    return {"id": number, "content": content, "special": True, **off, **flags}


def word_piece_file(pieces=PIECES):
    """Returns the contents of an uncased BERT's `tokenizer.json`."""
    return {
        "version": "1.0",
        "added_tokens": [added_token(content, n) for n, content in enumerate(SPECIAL)],
        "normalizer": {
            **{"type": "BertNormalizer", "clean_text": True, "handle_chinese_chars": True},
            **{"strip_accents": None, "lowercase": True},
        },
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 2], "sep": ["[SEP]", 3]},
        "model": {
            **{"type": "WordPiece", "unk_token": "[UNK]", "continuing_subword_prefix": "##"},
            "max_input_chars_per_word": 100,
            "vocab": {piece: number for number, piece in enumerate(pieces)},
        },
    }
