from collections.abc import Mapping
from typing import Any

from keras_capsmlc.encoders.bert import Bert


class DistilBert(Bert):
    """DistilBERT (Sanh et al. 2019): BERT with no segments, under other names.

    A sinusoidal position table is in the checkpoint like a learned one, so it needs no code.
    """

    SETTINGS = Bert.SETTINGS | {
        "width": "dim",
        "depth": "n_layers",
        "heads": "n_heads",
        "inner": "hidden_dim",
        "activation": "activation",
    }
    DEFAULTS = {"activation": "gelu"}
    BLOCK = "transformer.layer"
    PARTS = {
        "attend": ("attention.q_lin", "attention.k_lin", "attention.v_lin"),
        "mix": ("attention.out_lin",),
        "first_norm": ("sa_layer_norm",),
        "widen": ("ffn.lin1",),
        "narrow": ("ffn.lin2",),
        "second_norm": ("output_layer_norm",),
    }
    SEGMENTS = False

    def __init__(self, config: Mapping[str, Any]) -> None:
        super().__init__({**config, "layer_norm_eps": 1e-12})  # It is no setting in this family.
