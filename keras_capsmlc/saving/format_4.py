"""A model as a manifest, in which each part states its kind, and arrays, each with a name."""

import dataclasses
import hashlib
import json
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import OperatingPoint
from keras_capsmlc.labels import Label, Labels
from keras_capsmlc.pipeline.blend import Blend
from keras_capsmlc.pipeline.correction import HierarchyRule
from keras_capsmlc.pipeline.gate import Gate
from keras_capsmlc.pipeline.label_counts import LabelCounts
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.saving import format_2_parts
from keras_capsmlc.saving.format_3_capsules import ShortlistSource
from keras_capsmlc.saving.manifest import check_manifest
from keras_capsmlc.sources import kinds
from keras_capsmlc.sources.source import Source
from keras_capsmlc.sources.update_term import UpdateTerm
from keras_capsmlc.support.checks import require_choice
from keras_capsmlc.support.saveable import named_weights
from keras_capsmlc.text.words import OPENING_WORDS

CLASSES_DIGEST = "classes"
"""The array that ties the weights to the list of classes that they were saved with."""

_PARTS = {"encoder": Encoder, "counts": LabelCounts, "blend": Blend, "gate": Gate}


def manifest_of(model: TrainedModel) -> dict[str, Any]:
    """Returns everything but the weights."""
    pipeline = model.pipeline
    parts = {name: getattr(pipeline, name) for name in _PARTS}
    kind_of = {source: kind for kind, source in _source_kinds().items()}
    sources = [
        {"name": name, "kind": kind_of[type(source)], "config": source.get_config()}
        for name, source in pipeline.sources.items()
    ]
    if model.training.get("holds_lone_words"):
        warnings.warn(
            "This model was trained by an earlier release, so a word that only one of its "
            "training texts had can be recovered from it. Train it again before you share it.",
            stacklevel=1,
        )
    if model.settings["architecture"] == "sleec":
        warnings.warn(
            "A `sleec` model holds a vector and the labels of each of its training texts. "
            "Share it only as you would share those texts.",
            stacklevel=1,
        )
    return {
        "format_version": 4,
        "settings": model.settings,
        "operating_point": dataclasses.asdict(model.point),
        "classes": model.classes,
        "vocabulary": {label.code: words for label in model.labels if (words := _words(label))},
        "retired": {x.code: _words(x) for x in model.labels.retired},
        "hierarchy": model.hierarchy and model.hierarchy.edges,
        "pipeline": {
            "sources": sources,
            **{name: part and part.get_config() for name, part in parts.items()},
            "routed": pipeline.selected,
            "correction": pipeline.correction.method if pipeline.correction else "extension",
            "plain_i": pipeline.plain_i,
            "most_words": pipeline.most_words,
        },
        "training": model.training,
    }


def variables_of(model: TrainedModel) -> dict[str, Any]:
    """Returns the model's own weights by name, and its classes' digest, as TensorFlow variables."""
    digest = tf.Variable(classes_digest(model.classes), trainable=False)
    weights = {name: weight.value for name, weight in weights_of(model.pipeline).items()}
    return {CLASSES_DIGEST: digest, **weights}


def weights_of(pipeline: Pipeline) -> dict[str, keras.Variable]:
    """Returns every weight, named by its part and its path in that part."""
    return {
        f"{part}/{path}": weight
        for part, layer in layers_of(pipeline)
        for path, weight in named_weights(layer).items()
    }


def layers_of(pipeline: Pipeline) -> Iterator[tuple[str, keras.Layer]]:
    """Yields each part of a pipeline that has weights, with its name."""
    yield from ((f"sources/{name}", source) for name, source in pipeline.sources.items())
    yield from ((name, layer) for name in _PARTS if (layer := getattr(pipeline, name)) is not None)


def classes_digest(classes: Sequence[str]) -> np.ndarray:
    return np.frombuffer(hashlib.sha256(json.dumps(list(classes)).encode()).digest(), np.uint8)


def build(manifest: dict[str, Any]) -> TrainedModel:
    """Builds the model that a manifest describes, from this package's classes, with no weights."""
    check_manifest(manifest)
    parents: dict[str, list[str]] = {}
    for parent, child in manifest["hierarchy"] or ():
        parents.setdefault(child, []).append(parent)
    listed = (
        Label(code, **manifest["vocabulary"].get(code, {}), parents=tuple(parents.get(code, ())))
        for code in manifest["classes"]
    )
    labels = Labels(listed, retired=(Label(x, **words) for x, words in manifest["retired"].items()))
    described = manifest["pipeline"]
    with tf.device("/CPU:0"):
        parts = {name: described[name] and kind(**described[name]) for name, kind in _PARTS.items()}
        known = _source_kinds()
        sources = {
            each["name"]: known[require_choice("kind", each["kind"], known)](**each["config"])
            for each in described["sources"]
        }
    correction = HierarchyRule.of(labels, described["correction"])
    if correction is not None and "textless" in sources:
        trained = parts["counts"].trained
        correction = format_2_parts.CappedHierarchyRule(labels, correction.method, trained)
    plain = {name: described[name] for name in ("plain_i", "most_words")}
    # A model that was trained in format 1 or 2 reads only a text's opening, in its own order.
    plain["reads_key_passages"] = described["most_words"] > OPENING_WORDS
    pipeline = Pipeline(
        sources, selected=described["routed"], correction=correction, **parts, **plain
    )
    point = OperatingPoint(**manifest["operating_point"])
    return TrainedModel(manifest["settings"], pipeline, labels, point, manifest["training"])


def fill(weights: Mapping[str, keras.Variable], arrays: Mapping[str, np.ndarray]) -> None:
    """Gives each weight the array of its name, if the two sets agree in full."""
    if odd := sorted(weights.keys() ^ (arrays.keys() - {CLASSES_DIGEST})):
        where = "the manifest needs" if odd[0] in weights else "no part of the manifest has"
        raise InputError(f"the weights do not match: {where} `{odd[0]}`")
    for name, weight in weights.items():
        array = arrays[name]
        if (array.shape, array.dtype.name) != (tuple(weight.shape), weight.dtype):
            raise InputError(
                f"the manifest needs `{name}` as {weight.dtype} {tuple(weight.shape)}, and the "
                f"weights have {array.dtype} {array.shape}"
            )
        weight.assign(array)


def assemble(manifest: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> TrainedModel:
    """Returns the model that was saved as `manifest` and `arrays`."""
    model = build(manifest)
    if not np.array_equal(arrays[CLASSES_DIGEST], classes_digest(model.classes)):
        raise InputError(
            "`classes` is not the list that the weights were saved with. Restore it, and use "
            "`capsmlc update` to add or rename labels"
        )
    fill(weights_of(model.pipeline), arrays)
    return model


def _source_kinds() -> dict[str, type[Source]]:
    trained = {kind: kinds.find_source(kind) for kind in kinds.BLENDED | kinds.ALONE}
    others = {"corrections": UpdateTerm, "shortlist_capsules": ShortlistSource}
    return trained | others | format_2_parts.KINDS


def _words(label: Label) -> dict[str, Any]:
    stated = {field: value for field, value in vars(label).items() if value}
    return {field: value for field, value in stated.items() if field not in ("code", "parents")}
