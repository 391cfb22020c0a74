"""Exports a `TextModel` with its preprocessor, as a SavedModel that takes raw text."""

import os
from pathlib import Path

import keras
import tensorflow as tf

from keras_capsmlc.models.text_model import TextModel
from keras_capsmlc.pipeline.choosing import MOST_CHOSEN
from keras_capsmlc.serving.export_writer import write_saved_model
from keras_capsmlc.support.strategies import outside_strategy
from keras_capsmlc.text.words import TEXTS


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
