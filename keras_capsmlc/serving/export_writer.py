import dataclasses
import json
import shutil
import tempfile
from pathlib import Path

import tensorflow as tf

from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation.operating_point import overridden
from keras_capsmlc.files import PARTIAL, replacing, require_room
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.saving import model_folder
from keras_capsmlc.saving.storage import asked_of, manifest_of
from keras_capsmlc.serving import server_files
from keras_capsmlc.serving.signatures import servable

_LOCK = ".export.lock"
_SECONDS_FOR_ANOTHER = 600
_STAGED = f".{'[a-z0-9_]' * 8}{PARTIAL}"  # As `tempfile` names it.


def export_model(model: TrainedModel, folder: Path, reset: bool = False) -> Path:
    """Writes the next version under `folder`, and returns its path.

    The version is built under a name that the server ignores, and then renamed, so a running
    server never sees half of one. Older versions, and settings already there, are not touched.
    Exports into one folder take turns. Unless `reset`, the last version's operating point is kept.
    """
    require_room(folder)
    settings = {
        "models.config": server_files.models_config([server_files.served_name(folder)]),
        "batching.config": server_files.BATCHING,
    }
    try:
        with model_folder.locked(folder / _LOCK, _SECONDS_FOR_ANOTHER):
            for staged in folder.glob(_STAGED):  # What a killed export left.
                shutil.rmtree(staged, ignore_errors=True)
            version = _write_version(model if reset else _like_the_last(model, folder), folder)
            for name, text in settings.items():
                if not (folder / name).exists():
                    with replacing(folder / name) as stream:
                        stream.write(text.encode())
    except (OSError, tf.errors.OpError) as error:
        raise InputError(f"{folder}: cannot export the model: {error}") from error
    return version


def _like_the_last(model: TrainedModel, folder: Path) -> TrainedModel:
    """A running server moves to the new version, so a forgotten flag would take effect at once."""
    earlier = (folder / str(number) for number in reversed(model_folder.versions(folder)))
    last = next((x for x in earlier if (x / model_folder.EXPORTED_MANIFEST).is_file()), None)
    if last is None:
        return model
    try:
        rule = overridden(asked_of(last), model.point.asked)
        if "exclude" in rule:  # A label that the model no longer has is excluded anyway.
            rule["exclude"] = [
                x for x in model.labels.resolve(rule["exclude"]) if x in model.labels
            ]
        return dataclasses.replace(model, point=model.point_for(**rule))
    except InputError as error:
        raise InputError(
            f"{folder}: the last version's operating point cannot be kept. Give another, or pass "
            f"--reset (reset=True in Python). {error}"
        ) from error


def _write_version(model: TrainedModel, folder: Path) -> Path:
    module, signatures = servable(model)
    with tempfile.TemporaryDirectory(PARTIAL, ".", folder) as scratch:
        staged = Path(scratch, "version")
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, str(staged), signatures, options)
        (staged / model_folder.EXPORTED_MANIFEST).parent.mkdir()
        (staged / model_folder.EXPORTED_MANIFEST).write_text(json.dumps(manifest_of(model)))
        server_files.write_warm_up(staged, signatures)
        return staged.rename(folder / str(max(model_folder.versions(folder), default=0) + 1))
