"""BERT (Devlin et al. 2019), which MiniLM and E5 are too. Other families say how they differ."""

from collections.abc import Mapping
from typing import Any

from keras_capsmlc.encoders.model_files import Arrays, require_setting
from keras_capsmlc.encoders.packed_transformer import PackedTransformer

_ACTIVATIONS = {"gelu": "gelu", "gelu_python": "gelu", "relu": "relu"}
_ACTIVATIONS |= dict.fromkeys(("gelu_new", "gelu_fast", "gelu_pytorch_tanh"), "gelu_tanh")
_FIXED = {
    "position_embedding_type": "absolute",
    "is_decoder": False,
    "add_cross_attention": False,
    "pruned_heads": {},
    "quantization_config": None,
    "auto_map": None,  # It names code of the model's own, which may compute anything.
}


class Bert:
    """Reads a family's `config.json` and weights, for a `PackedTransformer`.

    Args:
        config: The contents of `config.json`.
    """

    SETTINGS = {
        "pieces": "vocab_size",
        "positions": "max_position_embeddings",
        "width": "hidden_size",
        "depth": "num_hidden_layers",
        "heads": "num_attention_heads",
        "inner": "intermediate_size",
        "epsilon": "layer_norm_eps",
        "activation": "hidden_act",
    }
    """The family's name for each of the transformer's arguments."""

    DEFAULTS: Mapping[str, Any] = {"layer_norm_eps": 1e-12, "hidden_act": "gelu"}

    BLOCK = "encoder.layer"
    PARTS = {
        "attend": ("attention.self.query", "attention.self.key", "attention.self.value"),
        "mix": ("attention.output.dense",),
        "first_norm": ("attention.output.LayerNorm",),
        "widen": ("intermediate.dense",),
        "narrow": ("output.dense",),
        "second_norm": ("output.LayerNorm",),
    }
    """The checkpoint's layers that make each part of a block."""

    SEGMENTS = True
    """Whether there is an embedding for the segment that a piece is in."""

    first_place = 0
    """The row of the position table that a text's first piece reads."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self.config = {**self.DEFAULTS, **config}

    def arguments(self) -> dict[str, Any]:
        """Returns the transformer's arguments, or refuses a setting that it cannot follow."""
        for name, value in _FIXED.items():
            require_setting(name, self.config.get(name, value), (value,))
        found = {ours: self.config[theirs] for ours, theirs in self.SETTINGS.items()}
        activation = require_setting(self.SETTINGS["activation"], found["activation"], _ACTIVATIONS)
        positions = found["positions"] - self.first_place
        return found | {"activation": _ACTIVATIONS[activation], "positions": positions}

    def fill(self, transformer: PackedTransformer, arrays: Arrays) -> None:
        """Gives the checkpoint's weights to a transformer that was made from `arguments`."""
        positions = transformer.positions
        places = arrays["embeddings.position_embeddings.weight"][self.first_place :][:positions]
        if self.SEGMENTS:  # Every text is one segment, so that one's embedding joins the places'.
            places = places + arrays["embeddings.token_type_embeddings.weight"][0]
        blocks = (
            {
                part: arrays.pair(*(f"{self.BLOCK}.{number}.{name}" for name in names))
                for part, names in self.PARTS.items()
            }
            for number in range(transformer.depth)
        )
        table, norm = arrays["embeddings.word_embeddings.weight"], "embeddings.LayerNorm"
        transformer.fill(table, places, arrays.pair(norm), blocks)
