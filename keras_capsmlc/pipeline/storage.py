"""Saves and loads a `TrainedModel`. A folder holds JSON and arrays, and never code."""

import dataclasses
import json
import uuid
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import OperatingPoint
from keras_capsmlc.files import replacing
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.models.registry import find_recipe
from keras_capsmlc.pipeline import model_folder, parts
from keras_capsmlc.pipeline.correction import Correction
from keras_capsmlc.pipeline.trained_model import TrainedModel


def manifest_of(model: TrainedModel) -> dict[str, Any]:
    """Returns everything but the weights."""
    correction = model.pipeline.correction
    return {
        "format_version": model_folder.FORMAT_VERSION,
        "settings": model.settings,
        "operating_point": dataclasses.asdict(model.point),
        "correction": correction and correction.method,
        "pipeline": parts.describe(model.pipeline),
        "classes": model.classes,
        "hierarchy": None if model.hierarchy is None else model.hierarchy.edges,
        "training": model.training,
    }


def arrays_of(model: TrainedModel) -> dict[str, Any]:
    """Returns the weights by name."""
    return {name: weight.numpy() for name, weight in parts.weights_of(model.pipeline).items()}


def save_model(model: TrainedModel, folder: Path, overwrite: bool) -> None:
    """Writes the weights under a new name, and then swaps in the manifest that names them.

    That swap is one rename, so at every moment the folder holds the old model or the new one.
    """
    model_folder.require_writable(folder, overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    weights = folder / f"weights-{uuid.uuid4().hex[:12]}.npz"
    try:
        with replacing(weights) as stream:
            np.savez(stream, allow_pickle=False, **arrays_of(model))
        with replacing(folder / model_folder.MANIFEST) as stream:
            stream.write(json.dumps({**manifest_of(model), "weights": weights.name}).encode())
    except OSError as error:
        weights.unlink(missing_ok=True)
        raise InputError(f"{folder}: cannot save the model: {error.strerror}.") from error
    for old in set(filter(model_folder.is_weights, folder.iterdir())) - {weights}:
        old.unlink()


def load_model(name: str | Path) -> TrainedModel:
    """Opens a saved model, an exported one or a preset."""
    folder, manifest = model_folder.open_model(name)
    try:
        if "weights" not in manifest:
            return assemble(manifest, _exported_weights(folder))
        with np.load(folder / Path(manifest["weights"]).name, allow_pickle=False) as arrays:
            return assemble(manifest, arrays.__getitem__)
    except (
        *(AttributeError, EOFError, LookupError, OSError, TypeError, ValueError),
        *(zipfile.BadZipFile, tf.errors.OpError),
    ) as error:
        raise InputError(f"{folder}: the model's files are damaged: {error}") from error


def assemble(manifest: dict[str, Any], read: Callable[[str], np.ndarray]) -> TrainedModel:
    """Builds the model that a manifest describes, taking each weight from `read(name)`."""
    settings, classes = manifest["settings"], manifest["classes"]
    recipe = find_recipe(settings["architecture"], settings["recipe"])
    pipeline = parts.rebuild(manifest["pipeline"], recipe, len(classes), read)
    hierarchy = None
    if manifest["hierarchy"] is not None:
        hierarchy = Hierarchy([tuple(edge) for edge in manifest["hierarchy"]])
        pipeline.correction = Correction(classes, hierarchy, manifest["correction"])
    point = OperatingPoint(**manifest["operating_point"])
    return TrainedModel(settings, pipeline, classes, hierarchy, point, manifest["training"])


def _exported_weights(version: Path) -> Callable[[str], np.ndarray]:
    """Reads a SavedModel's variables as arrays, without touching its graph."""
    reader = tf.train.load_checkpoint(str(version / "variables" / "variables"))
    return lambda name: reader.get_tensor(f"weights/{name}/.ATTRIBUTES/VARIABLE_VALUE")
