"""Opens format 2, in which labels with no texts were scored apart from the blend."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_capsmlc.evaluation.operating_point import MAX_DOUBT
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.saving import format_3

_KINDS = {"near_in_words": "stored_texts", "near_in_meaning": "stored_states"}
_MOVED = {
    "calibration/kernel": "blend/first/kernel",
    "blend/kernel": "blend/with_texts/kernel",
    "textless/": "sources/textless/",
}
_MOST_WORDS = 5_000
_HOME = "encoder/transformer/"
_JOINED = ("query", "key", "value")
_BLOCK = (*_JOINED, "mix", "first_norm", "widen", "narrow", "second_norm")
_RENAMED = {"table/embeddings": "table", "/gamma": "/scale", "/beta": "/offset"}


def assemble(manifest: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> TrainedModel:
    """Returns the model that was saved as `manifest` and `arrays`."""
    encoder, manifest = manifest["pipeline"]["encoder"], translated(manifest)
    if encoder != manifest["pipeline"]["encoder"]:
        arrays = _repacked(encoder, arrays)
    moved = {_moved(name): arrays[name] for name in arrays if name != "blend/frequency"}
    frequency = moved.pop("calibration/frequency", np.zeros(0, np.float32))
    untrained = (0, manifest["pipeline"]["counts"]["num_labels"] - len(frequency))
    counts = np.maximum(manifest["training"]["label_counts"][: len(frequency)], 1)
    moved["counts/texts"] = np.pad(counts, untrained).astype(np.float32)
    moved["counts/frequency"] = np.pad(frequency, untrained)
    if manifest["pipeline"]["blend"]["without_texts"]:
        moved["blend/without_texts/kernel"] = np.array([1, 0], np.float32)
    return format_3.assemble(manifest, moved)


def translated(manifest: dict[str, Any]) -> dict[str, Any]:
    """Returns the format 3 manifest of the same model."""
    pipeline, training = dict(manifest["pipeline"]), dict(manifest["training"])
    first, blend, textless = (pipeline.pop(name) for name in ("calibration", "blend", "textless"))
    sources = [
        each | {"kind": _KINDS.get(each["kind"], each["kind"])} for each in pipeline["sources"]
    ]
    if (encoder := pipeline["encoder"]) and encoder["transformer"]["kind"] == "transformer":
        # Format 1's BERT, which format 2 could hold too, becomes a float32 `PackedTransformer`.
        config = encoder["transformer"]["config"] | {"precision": "float32"}
        pipeline["encoder"] = encoder | {"transformer": {"kind": "packed", "config": config}}
    trained = num_labels = first["num_labels"] if first else 0
    if textless:
        config = {name: textless[name] for name in ("first", "names", "reference")}
        sources.append({"name": "textless", "kind": "textless", "config": config})
        num_labels += textless["names"]["spelling"][0]
    first, blend = (x and {k: v for k, v in x.items() if k != "num_labels"} for x in (first, blend))
    by_name = textless and {"inputs": ["textless/score"], "in_context": False}
    pipeline |= {
        "sources": sources,
        "counts": {"num_labels": num_labels, "trained": trained},
        "blend": {"first": first, "with_texts": blend, "without_texts": by_name, "network": None},
        "gate": None,
        "most_words": _MOST_WORDS,
    }
    training.pop("name_calibration", None)
    training["knows_none"] = training.get("baseline_allows_empty", False)
    training.pop("sketch", None)
    return manifest | {
        "settings": manifest["settings"] | {"parents": None},
        "operating_point": manifest["operating_point"]
        | {"only_familiar": False, "max_doubt": MAX_DOUBT},
        "retired": {},
        "pipeline": pipeline,
        "training": training,
    }


def _moved(name: str) -> str:
    return next((new + name[len(x) :] for x, new in _MOVED.items() if name.startswith(x)), name)


def bert_names(encoder: Mapping[str, Any]) -> list[str]:
    """Returns format 2's names for the weights of format 1's BERT, in their order."""
    blocks = range(encoder["transformer"]["config"]["depth"])
    found = ["places", "table/embeddings"]
    for layer in ["norm", *(f"blocks/{number}/{part}" for number in blocks for part in _BLOCK)]:
        pair = ("gamma", "beta") if layer.endswith("norm") else ("kernel", "bias")
        found += [f"{layer}/{weight}" for weight in pair]
    return [_HOME + name for name in found]


def _repacked(
    encoder: Mapping[str, Any], arrays: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Returns a model's arrays, with the transformer's as they are now held."""
    found = dict(arrays)
    for name in bert_names(encoder):
        if "/query/" in name:
            parts = [found.pop(name.replace("query", part)) for part in _JOINED]
            found[name.replace("query", "attend")] = np.concatenate(parts, axis=-1)
        for old in filter(name.endswith, _RENAMED):
            found[name.removesuffix(old) + _RENAMED[old]] = found.pop(name)
    return found | {f"{_HOME}row_scales": np.ones(len(found[f"{_HOME}table"]), np.float32)}
