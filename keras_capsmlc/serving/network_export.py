"""Exports a `TextModel` with its preprocessor, as a SavedModel that takes raw text."""

import os
from pathlib import Path

import tensorflow as tf

from keras_capsmlc.models.text_model import TextModel
from keras_capsmlc.pipeline.choosing import MOST_CHOSEN
from keras_capsmlc.serving import server_files
from keras_capsmlc.support.strategies import outside_strategy
from keras_capsmlc.text.words import TEXTS


def export_network(model: TextModel, folder: str | os.PathLike[str]) -> None:
    """Writes one version, whose `serving_default` gives each text's best `labels` and `scores`."""
    outside_strategy(_export, model, Path(folder))


def _export(model: TextModel, folder: Path) -> None:
    with tf.device("/CPU:0"):
        network, preprocessor = model.plain_copy(), model.preprocessor
        count = min(MOST_CHOSEN, len(model.label_names))

        def serve(text: tf.Tensor) -> dict[str, tf.Tensor]:
            scores, labels = tf.math.top_k(network(preprocessor(text), training=False), count)
            return {"labels": tf.gather(model.label_names, labels), "scores": scores}

        module, function = tf.Module(), tf.function(serve, autograph=False)
        module.weights = [each.value for each in (*network.variables, *preprocessor.variables)]
        signatures = {"serving_default": function.get_concrete_function(TEXTS)}
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(module, str(folder), signatures, options)
    (folder / "assets.extra").mkdir(exist_ok=True)
    server_files.write_warm_up(folder, signatures)
