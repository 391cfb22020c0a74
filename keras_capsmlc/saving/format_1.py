"""Opens format 1, whose parts state no kind and whose weights are matched by their order.

So the order of the weights in a layer that format 1 could hold must never change.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from keras_capsmlc.encoders.encoder import TOKENIZERS
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.saving import format_2, format_3, format_4
from keras_capsmlc.saving.format_1_pieces import Pieces

TOKENIZERS["pieces"] = Pieces  # Such a model keeps it when it is saved in a later format.

_CLASSES = ("HyperCaps", "CapsNet", "CNN", "LSTM", "FastText", "XMLCNN", "NLPCap", "RegGNN", "SGM")
_NETWORKS = {name.lower(): name for name in _CLASSES}
_RANKERS = {"hypercaps": "LabelTree", "svm": "LabelTree", "sleec": "SLEEC"}
_CALIBRATIONS = {
    f"{old}_{place}": f"{new}/{weight}"
    for old, new in (("calibration", "calibration"), ("joint_calibration", "blend"))
    for place, weight in enumerate(("kernel", "frequency"))
}
_BLENDED = ["linear/score", "word_capsules/words", "word_capsules/labels"]


def assemble(manifest: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> TrainedModel:
    """Returns the model that was saved as `manifest` and `arrays`."""
    manifest = _translated(manifest)
    model = format_4.build(format_3.translated(format_2.translated(manifest)))
    parts = _parts(model.pipeline)
    if encoder := manifest["pipeline"]["encoder"]:
        parts["network"][:0] = format_2.bert_names(encoder)
    names = _CALIBRATIONS | {
        f"{part}_{place}": name for part, own in parts.items() for place, name in enumerate(own)
    }
    renamed = {names.get(name, name): arrays[name] for name in arrays}
    renamed[format_4.CLASSES_DIGEST] = format_4.classes_digest(model.classes)
    return format_2.assemble(manifest, renamed)


def _translated(manifest: dict[str, Any]) -> dict[str, Any]:
    """Returns the format 2 manifest of the same model."""
    old, architecture = dict(manifest["pipeline"]), manifest["settings"]["architecture"]
    parts, compact = old.pop("parts"), old.pop("compact")
    is_default = architecture == "hypercaps" and "ranker" in parts
    sources, encoder = [], None

    def add(kind: str, **config: Any) -> None:
        sources.append({"name": kind, "kind": kind, "config": config})

    if "ranker" in parts:
        ranker = {"model": _RANKERS[architecture], "arguments": parts["ranker"]}
        add("linear" if is_default else "ranker", features=parts["features"], **ranker)
    if "network" in parts:
        arguments, vocabulary = dict(parts["network"]), parts["tokenizer"]
        for name in ("name", "trainable", "fine_tune", "cached_states"):
            arguments.pop(name, None)
        if sizes := arguments.pop("encoder", None):
            encoder = {
                "tokenizer": {"kind": "pieces", "config": vocabulary},
                "transformer": {"kind": "transformer", "config": sizes},
            }
            arguments["state_width"], vocabulary = sizes["width"], None
        add(
            "word_capsules" if is_default else "network",
            vocabulary=vocabulary,
            model="ShortlistCaps" if is_default else _NETWORKS[architecture],
            arguments=arguments,
            compact=compact,
        )

    blend = parts.get("joint_calibration")
    pipeline = old | {
        "sources": sources,
        "encoder": encoder,
        "calibration": _calibration(parts["calibration"], [f"{sources[0]['name']}/score"]),
        "blend": blend and _calibration(blend, _BLENDED),
        "correction": manifest["correction"] or "extension",
        "plain_i": False,
        "textless": None,
    }
    kept = {key: value for key, value in manifest.items() if key != "correction"}
    kept["settings"] = kept["settings"] | {"single_label": False, "distil": False}
    kept["operating_point"] = kept["operating_point"] | {"exclude": []}
    return {**kept, "vocabulary": {}, "pipeline": pipeline}


def _calibration(old: dict[str, Any], inputs: list[str]) -> dict[str, Any]:
    return {
        "num_labels": old["num_labels"],
        "inputs": inputs,
        "in_context": old["rich"],
        "ranked_among": old.get("rivals", 0),
    }


def _parts(pipeline: Pipeline) -> dict[str, list[str]]:
    """Returns the names of the weights that made up each of format 1's parts, in order."""
    name_of = {id(weight): name for name, weight in format_4.weights_of(pipeline).items()}
    layers = {"tokenizer": pipeline.tokenizer, "network": pipeline.network}
    layers |= {part: getattr(pipeline.first[1], part, None) for part in ("features", "ranker")}
    return {
        part: [name_of[id(weight)] for weight in layer.weights]
        for part, layer in layers.items()
        if layer
    }
