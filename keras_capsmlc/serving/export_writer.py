"""Writes a model as a SavedModel that takes raw text, with what TensorFlow Serving reads beside."""

import dataclasses
import itertools
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
from tensorflow_serving.apis import prediction_log_pb2

from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation.operating_point import overridden
from keras_capsmlc.files import PARTIAL, replacing, require_room
from keras_capsmlc.models.text_model import TextModel
from keras_capsmlc.pipeline.choosing import MOST_CHOSEN
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.saving import model_folder
from keras_capsmlc.saving.storage import asked_of, manifest_of
from keras_capsmlc.serving.capacity import BATCH_TEXTS, MAX_QUEUED_TEXTS, MAX_REQUEST_TEXTS
from keras_capsmlc.serving.client import predict_request
from keras_capsmlc.serving.signatures import servable
from keras_capsmlc.serving.versions import served_name
from keras_capsmlc.support.threads import outside_strategy
from keras_capsmlc.text.words import TEXTS

_LOCK = ".export.lock"
_SECONDS_FOR_ANOTHER = 600
_STAGED = f".{'[a-z0-9_]' * 8}{PARTIAL}"  # As `tempfile` names it.

WARM_UP = Path("assets.extra", "tf_serving_warmup_requests")
WARM_UP_TEXT = "A first request, in café German or 中文, makes the server prepare its kernels!"
_BATCH_SIZES = (1, 32)

BATCHING = f"""\
# For --enable_batching --batching_parameters_file=THIS_FILE.
# A request of more texts than max_batch_size is refused. A smaller one is split to run.
max_batch_size {{ value: {MAX_REQUEST_TEXTS} }}
enable_large_batch_splitting {{ value: true }}
max_execution_batch_size {{ value: {BATCH_TEXTS} }}
batch_timeout_micros {{ value: 1000 }}
max_enqueued_batches {{ value: {MAX_QUEUED_TEXTS // BATCH_TEXTS} }}
num_batch_threads {{ value: 4 }}
"""
_MODELS = """\
model_config_list {
  config {
    name: "NAME"
    base_path: "/models/NAME"
    model_platform: "tensorflow"
  }
}
"""


def export_model(model: TrainedModel, folder: Path, reset: bool = False) -> Path:
    """Writes the next version under `folder`, and returns its path.

    The version is built under a name that the server ignores, and then renamed, so a running
    server never sees half of one. Older versions, and settings already there, are not touched.
    Exports into one folder take turns. Unless `reset`, the last version's operating point is kept.
    """
    require_room(folder)
    settings = {
        "models.config": _MODELS.replace("NAME", served_name(folder)),
        "batching.config": BATCHING,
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


def write_saved_model(module: tf.Module, signatures: dict[str, Any], folder: Path) -> None:
    """Writes the graph, the weights, and a warm-up request for each signature and batch size."""
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(folder), signatures, options)
    (folder / WARM_UP).parent.mkdir(exist_ok=True)
    with tf.io.TFRecordWriter(str(folder / WARM_UP)) as writer:
        for signature, size in itertools.product(signatures, _BATCH_SIZES):
            log, texts = prediction_log_pb2.PredictionLog(), [WARM_UP_TEXT] * size
            log.predict_log.request.CopyFrom(predict_request(texts, signature=signature))
            writer.write(log.SerializeToString())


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
        write_saved_model(module, signatures, staged)
        (staged / model_folder.EXPORTED_MANIFEST).write_text(json.dumps(manifest_of(model)))
        return staged.rename(folder / str(max(model_folder.versions(folder), default=0) + 1))


def export_network(model: TextModel, folder: str | os.PathLike[str]) -> None:
    """Writes one version, whose `serving_default` gives each text's best `labels` and `scores`."""
    outside_strategy(_export, model, Path(folder))


def _export(model: TextModel, folder: Path) -> None:
    with tf.device("/CPU:0"):
        # The model's own variables may be mirrored, so the graph reads plain copies of them.
        copies = [(each, tf.Variable(each.numpy())) for each in model.variables]
        count, preprocessor = min(MOST_CHOSEN, len(model.label_names)), model.preprocessor

        def serve(text: tf.Tensor) -> dict[str, tf.Tensor]:
            tokens = preprocessor(text)
            with keras.StatelessScope(copies):
                scores, labels = tf.math.top_k(model(tokens, training=False), count)
            return {"labels": tf.gather(model.label_names, labels), "scores": scores}

        module, function = tf.Module(), tf.function(serve, autograph=False)
        module.weights = [copy for _, copy in copies] + [x.value for x in preprocessor.variables]
        signatures = {"serving_default": function.get_concrete_function(TEXTS)}
    write_saved_model(module, signatures, folder)
