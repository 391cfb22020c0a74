"""Format 1's BERT, which format 2 could hold too, becomes a float32 `PackedTransformer`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

_HOME = "encoder/transformer/"
_JOINED = ("query", "key", "value")
_BLOCK = (*_JOINED, "mix", "first_norm", "widen", "narrow", "second_norm")
_RENAMED = {"table/embeddings": "table", "/gamma": "/scale", "/beta": "/offset"}


def is_old(encoder: Mapping[str, Any] | None) -> bool:
    """Whether a format 2 manifest's `encoder` is of that kind."""
    return encoder is not None and encoder["transformer"]["kind"] == "transformer"


def translated(encoder: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the `encoder` that today's manifest would have."""
    config = encoder["transformer"]["config"] | {"precision": "float32"}
    return {**encoder, "transformer": {"kind": "packed", "config": config}}


def names(encoder: Mapping[str, Any]) -> list[str]:
    """Returns format 2's names for the weights, in format 1's order."""
    blocks = range(encoder["transformer"]["config"]["depth"])
    found = ["places", "table/embeddings"]
    for layer in ["norm", *(f"blocks/{number}/{part}" for number in blocks for part in _BLOCK)]:
        pair = ("gamma", "beta") if layer.endswith("norm") else ("kernel", "bias")
        found += [f"{layer}/{weight}" for weight in pair]
    return [_HOME + name for name in found]


def repacked(encoder: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Returns a model's arrays, with the transformer's as they are now held."""
    found = dict(arrays)
    for name in names(encoder):
        if "/query/" in name:
            parts = [found.pop(name.replace("query", part)) for part in _JOINED]
            found[name.replace("query", "attend")] = np.concatenate(parts, axis=-1)
        for old in filter(name.endswith, _RENAMED):
            found[name.removesuffix(old) + _RENAMED[old]] = found.pop(name)
    return found | {f"{_HOME}row_scales": np.ones(len(found[f"{_HOME}table"]), np.float32)}
