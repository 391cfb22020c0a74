"""Lets the transformer of a format 1 model be fine-tuned as any other is."""

from typing import Any

import numpy as np

from keras_capsmlc.encoders.frozen_block import BLOCK_PARTS
from keras_capsmlc.encoders.packed_transformer import PackedTransformer, Pretrained
from keras_capsmlc.encoders.transformer import Transformer


def repacked(old: Transformer) -> PackedTransformer:
    """Returns a transformer that gives the same states."""

    def pair(*layers: Any) -> tuple[np.ndarray, np.ndarray]:
        kernels, biases = zip(*(layer.get_weights() for layer in layers), strict=True)
        return np.concatenate(kernels, axis=-1), np.concatenate(biases)

    blocks = (
        {"attend": pair(block.query, block.key, block.value)}
        | {name: pair(getattr(block, name)) for name in BLOCK_PARTS if name != "attend"}
        for block in old.blocks
    )
    new = PackedTransformer(**old.sizes, epsilon=old.epsilon, precision="float32")
    new.fill(Pretrained(old.table.get_weights()[0], old.places.numpy(), pair(old.norm), blocks))
    return new
