"""A pipeline's layers to and from JSON and arrays. Only the package's own classes are built."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.pipeline.calibration import Calibration
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.text.pieces import Pieces
from keras_capsmlc.text.tf_idf import TfIdf
from keras_capsmlc.text.vocabulary import Vocabulary

_PARTS = ("tokenizer", "network", "features", "ranker", "calibration", "joint_calibration")


def describe(pipeline: Pipeline) -> dict[str, Any]:
    """Returns what `rebuild` needs, apart from the weights."""
    configs = {name: layer.get_config() for name, layer in _layers(pipeline).items()}
    return {"routed": pipeline.routed, "compact": _is_compact(pipeline), "parts": configs}


def weights_of(pipeline: Pipeline) -> dict[str, keras.Variable]:
    """Returns every weight, named by its part and its place in it."""
    return {
        f"{name}_{place}": weight
        for name, layer in _layers(pipeline).items()
        for place, weight in enumerate(layer.weights)
    }


def make_compact(pipeline: Pipeline) -> None:
    """Rounds the word table to 8 bits a number."""
    pipeline.network.get_layer("embedding").quantize("int8", type_check=False)


def rebuild(
    description: dict[str, Any], recipe: Recipe, num_labels: int, read: Callable[[str], np.ndarray]
) -> Pipeline:
    """Builds a pipeline, taking each weight from `read(name)`. It has no correction yet."""
    classes = {
        "tokenizer": Pieces
        if "unigram" in description["parts"].get("tokenizer", ())
        else Vocabulary,
        "network": recipe.network,
        "features": TfIdf,
        "ranker": recipe.ranker,
        "calibration": Calibration,
        "joint_calibration": Calibration,
    }
    with tf.device("/CPU:0"):
        # Not `from_config`, which would build any Keras class that a config names.
        layers = {name: classes[name](**config) for name, config in description["parts"].items()}
        pipeline = Pipeline(num_labels, description["routed"], **layers)
        if description["compact"]:
            make_compact(pipeline)
    for name, weight in weights_of(pipeline).items():
        weight.assign(read(name))
    return pipeline


def _layers(pipeline: Pipeline) -> dict[str, keras.Layer]:
    return {name: layer for name in _PARTS if (layer := getattr(pipeline, name)) is not None}


def _is_compact(pipeline: Pipeline) -> bool:
    return any(weight.dtype == "int8" for weight in getattr(pipeline.network, "weights", ()))
