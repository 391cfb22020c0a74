from typing import Any

import numpy as np

from keras_capsmlc.encoders.bert import Bert
from keras_capsmlc.encoders.model_files import Arrays, require_setting
from keras_capsmlc.encoders.packed_transformer import PackedTransformer

_BUCKETS, _EXACT, _FARTHEST = 32, 8, 128


class MpNet(Bert):
    """MPNet (Song et al. 2020): BERT with no segments, whose attention also weighs distance."""

    PARTS = Bert.PARTS | {
        "attend": ("attention.attn.q", "attention.attn.k", "attention.attn.v"),
        "mix": ("attention.attn.o",),
        "first_norm": ("attention.LayerNorm",),
    }
    SEGMENTS = False
    first_place = 2  # After padding's id, which is always 1 here.

    def arguments(self) -> dict[str, Any]:
        name = "relative_attention_num_buckets"
        require_setting(name, self.config.get(name, _BUCKETS), (_BUCKETS,))
        return super().arguments() | {"relative": True}

    def fill(self, transformer: PackedTransformer, arrays: Arrays) -> None:
        super().fill(transformer, arrays)
        # Each direction has half the buckets: one for each short distance, then wider ones.
        signed = np.arange(1 - transformer.positions, transformer.positions)
        apart, half = np.abs(signed), _BUCKETS // 2
        growth = np.log2(np.maximum(apart, _EXACT) / _EXACT) / np.log2(_FARTHEST / _EXACT)
        far = np.minimum(_EXACT + (growth * (half - _EXACT)).astype(int), half - 1)
        buckets = np.where(apart < _EXACT, apart, far) + half * (signed > 0)
        transformer.distances.assign(arrays["encoder.relative_attention_bias.weight"][buckets])
