import contextlib
import json
import shutil
import tempfile
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import OperatingPoint
from keras_capsmlc.files import PARTIAL, replacing, require_room
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.saving import model_folder
from keras_capsmlc.saving.storage import manifest_of
from keras_capsmlc.serving import server_files
from keras_capsmlc.serving.signatures import servable

_LOCK = ".export.lock"
_SECONDS_FOR_ANOTHER = 600
_RULES = {"only_familiar": "--precision", "allow_empty": "--allow_empty", "top_k": "--choose"}
_STAGED = f".{'[a-z0-9_]' * 8}{PARTIAL}"  # As `tempfile` names it.


def export_model(model: TrainedModel, folder: Path) -> Path:
    """Writes the next version under `folder`, and returns its path.

    The version is built under a name that the server ignores, and then renamed, so a running
    server never sees half of one. Older versions, and settings already there, are not touched.
    Exports into one folder take turns.
    """
    require_room(folder)
    module, signatures = servable(model)
    settings = {
        "models.config": server_files.models_config([server_files.served_name(folder)]),
        "batching.config": server_files.BATCHING,
    }
    try:
        with model_folder.locked(folder / _LOCK, _SECONDS_FOR_ANOTHER):
            for staged in folder.glob(_STAGED):  # What a killed export left.
                shutil.rmtree(staged, ignore_errors=True)
            _warn_of_lost_rules(model.point, folder)
            version = _write_version(model, module, signatures, folder)
            for name, text in settings.items():
                if not (folder / name).exists():
                    with replacing(folder / name) as stream:
                        stream.write(text.encode())
    except (OSError, tf.errors.OpError) as error:
        raise InputError(f"{folder}: cannot export the model: {error}") from error
    return version


def _warn_of_lost_rules(point: OperatingPoint, folder: Path) -> None:
    """A running server moves to the new version, so a forgotten flag takes effect at once."""
    with contextlib.suppress(InputError):  # There is no earlier version of ours.
        earlier = model_folder.open_model(folder.absolute())[1].get("operating_point", {})
        lost = [x for name, x in _RULES.items() if earlier.get(name) and not getattr(point, name)]
        back = [code for code in earlier.get("exclude", ()) if code not in point.exclude]
        # The first says enough, since --precision allows empty answers too.
        lost = lost[:1] + ([f"--exclude for {listed(back)}"] if back else [])
        if lost:
            warn(f"{folder}: the last version had {' and '.join(lost)}, and this one does not.")


def _write_version(
    model: TrainedModel, module: tf.Module, signatures: dict[str, Any], folder: Path
) -> Path:
    with tempfile.TemporaryDirectory(PARTIAL, ".", folder) as scratch:
        staged = Path(scratch, "version")
        options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
        tf.saved_model.save(module, str(staged), signatures, options)
        (staged / model_folder.EXPORTED_MANIFEST).parent.mkdir()
        (staged / model_folder.EXPORTED_MANIFEST).write_text(json.dumps(manifest_of(model)))
        server_files.write_warm_up(staged, signatures)
        return staged.rename(folder / str(max(model_folder.versions(folder), default=0) + 1))
