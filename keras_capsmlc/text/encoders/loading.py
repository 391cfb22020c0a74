"""Reads a pretrained BERT-style encoder from a folder or from the Hugging Face hub."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from keras_capsmlc.errors import InputError
from keras_capsmlc.text.encoders.encoder import Encoder
from keras_capsmlc.text.pieces import Pieces

_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_SIZES = {
    "pieces": "vocab_size",
    "positions": "max_position_embeddings",
    "width": "hidden_size",
    "depth": "num_hidden_layers",
    "heads": "num_attention_heads",
    "inner": "intermediate_size",
    "epsilon": "layer_norm_eps",
}
# A block's parts as the checkpoint names them, in the order of `Transformer`'s weights.
_BLOCK = (
    *("attention.self.query", "attention.self.key", "attention.self.value"),
    *("attention.output.dense", "attention.output.LayerNorm"),
    *("intermediate.dense", "output.dense", "output.LayerNorm"),
)


def load_encoder(name: str, max_length: int) -> Encoder:
    """Loads JSON and safetensors alone, so none of the model's code runs."""
    try:
        import huggingface_hub
        import safetensors.numpy
    except ImportError as error:
        raise InputError(
            "An encoder needs the `encoders` extra: pip install '.[encoders]'"
        ) from error
    try:
        folder = Path(name)
        if not folder.is_dir():
            folder = Path(huggingface_hub.snapshot_download(name, allow_patterns=list(_FILES)))
        config, tokenizer = (json.loads((folder / file).read_bytes()) for file in _FILES[:2])
        kinds = (config["model_type"], config["hidden_act"], tokenizer["model"].get("type"))
        if kinds not in (("bert", "gelu", "WordPiece"), ("bert", "gelu", "Unigram")):
            raise ValueError(f"it is {', '.join(map(str, kinds))}")
        arrays = safetensors.numpy.load_file(folder / _FILES[2])
        pieces = Pieces.from_json(tokenizer, min(max_length, config["max_position_embeddings"]))
        sizes = {ours: config[theirs] for ours, theirs in _SIZES.items()}
        encoder = Encoder(
            {"kind": "pieces", "config": pieces.get_config()},
            {"kind": "transformer", "config": sizes},
        )
        encoder.tokenizer.set_weights(pieces.get_weights())
        encoder.transformer.set_weights(list(_in_order(arrays, config["num_hidden_layers"])))
    except (KeyError, OSError, ValueError, safetensors.SafetensorError) as error:
        raise InputError(
            f"{name}: expected the name or the folder of a BERT encoder with {', '.join(_FILES)}, "
            f"but: {str(error).splitlines()[0]}"
        ) from error
    return encoder


def _in_order(arrays: Mapping[str, np.ndarray], depth: int) -> Iterator[np.ndarray]:
    named = {
        name.removeprefix("bert.").replace("gamma", "weight").replace("beta", "bias"): array
        for name, array in arrays.items()
    }
    # Every text is one segment, so that segment's embedding joins the positions'.
    segment = named["embeddings.token_type_embeddings.weight"][0]
    yield named["embeddings.position_embeddings.weight"] + segment
    yield named["embeddings.word_embeddings.weight"]
    blocks = (f"encoder.layer.{n}.{part}" for n in range(depth) for part in _BLOCK)
    for part in ("embeddings.LayerNorm", *blocks):
        yield named[f"{part}.weight"].T
        yield named[f"{part}.bias"]
