"""Saves and loads a `TrainedModel`. A folder holds JSON and arrays, and never code."""

import json
import uuid
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from keras_capsmlc.errors import InputError
from keras_capsmlc.files import replacing
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.saving import format_1, format_2, format_3, format_4, model_folder
from keras_capsmlc.saving.format_4 import manifest_of, variables_of
from keras_capsmlc.saving.manifest import check_manifest

_FORMATS = {1: format_1.assemble, 2: format_2.assemble, 3: format_3.assemble, 4: format_4.assemble}
_VARIABLE = "/.ATTRIBUTES/VARIABLE_VALUE"


def arrays_of(model: TrainedModel) -> dict[str, Any]:
    """Returns the weights by name."""
    return {name: np.asarray(each.read_value()) for name, each in variables_of(model).items()}


def assemble(manifest: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> TrainedModel:
    """Returns the model that was saved as `manifest` and `arrays`, in any format."""
    return _FORMATS[manifest["format_version"]](manifest, arrays)


def save_model(model: TrainedModel, folder: Path, overwrite: bool) -> None:
    """Writes the weights under a new name, and then swaps in the manifest that names them.

    That swap is one rename, so at every moment the folder holds the old model or the new one.
    """
    with model_folder.writing(folder, overwrite):
        weights = folder / f"weights-{uuid.uuid4().hex[:12]}.npz"
        try:
            with replacing(weights) as stream:
                _write_arrays(stream, arrays_of(model))
            with replacing(folder / model_folder.MANIFEST) as stream:
                stream.write(json.dumps({**manifest_of(model), "weights": weights.name}).encode())
        except OSError as error:
            weights.unlink(missing_ok=True)
            raise InputError(f"{folder}: cannot save the model: {error.strerror}.") from error
        for old in set(filter(model_folder.is_leftover, folder.iterdir())) - {weights}:
            old.unlink()


def _write_arrays(stream: Any, arrays: Mapping[str, np.ndarray]) -> None:
    """As `np.savez_compressed`, whose level of compression takes four times as long to save 5%."""
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def load_model(name: str | Path) -> TrainedModel:
    """Opens a saved model, an exported one or a preset."""
    folder, manifest = model_folder.open_model(name)
    try:
        if "weights" not in manifest:
            return assemble(manifest, _exported_weights(folder))
        path = folder / Path(manifest["weights"]).name
        model_folder.refuse_pointer(path)
        with np.load(path, allow_pickle=False) as arrays:
            return assemble(manifest, arrays)
    except (
        *(AttributeError, EOFError, LookupError, OSError, RecursionError, TypeError, ValueError),
        *(zipfile.BadZipFile, zlib.error, tf.errors.OpError),
    ) as error:
        if isinstance(error, FileNotFoundError) and model_folder.open_model(name)[1] != manifest:
            return load_model(name)  # A save replaced the model while it was being opened.
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise InputError(f"{folder}: the model's files are damaged: {cause}.") from error


def asked_of(name: str | Path) -> Mapping[str, Any]:
    """Returns the `asked` of a saved model's operating point. A current one need not be built."""
    manifest = model_folder.open_model(name)[1]
    if manifest["format_version"] < model_folder.FORMAT_VERSION:
        return load_model(name).point.asked
    check_manifest(manifest)
    return manifest["operating_point"]["asked"]


def _exported_weights(version: Path) -> dict[str, np.ndarray]:
    """Reads a SavedModel's variables as arrays, without touching its graph."""
    # TensorFlow takes a path for a glob, and on Windows for ASCII. So it reads a copy in memory.
    copy = f"ram://{uuid.uuid4().hex}"
    tf.io.gfile.makedirs(copy)
    try:
        for path in (version / "variables").iterdir():
            model_folder.refuse_pointer(path)
            with tf.io.gfile.GFile(f"{copy}/{path.name}", "wb") as file:
                file.write(path.read_bytes())
        reader = tf.compat.v1.train.NewCheckpointReader(f"{copy}/variables")
        keys = (key for key in reader.get_variable_to_shape_map() if key.startswith("weights/"))
        return {_name_of(key): np.asarray(reader.get_tensor(key)) for key in keys}
    finally:
        tf.io.gfile.rmtree(copy)


def _name_of(key: str) -> str:
    # A checkpoint writes the slash in a name as ".S".
    return key.removeprefix("weights/").removesuffix(_VARIABLE).replace(".S", "/")
