"""Makes and changes models from a vocabulary, with no texts."""

import dataclasses
from typing import Any

import numpy as np
import tensorflow as tf

from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import OperatingPoint
from keras_capsmlc.labels import Labels
from keras_capsmlc.pipeline.correction import Correction
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.textless import TextlessLabels
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.training.settings import Settings
from keras_capsmlc.training.textless import expected_rate, reference_of, usual_kernel
from keras_capsmlc.training.vocabulary import with_parents

# With no texts, nothing measures these. F1 is best near half of its own value.
_LABELS_OF_A_TEXT, _THRESHOLD = 1.5, 0.25


def from_vocabulary(settings: Settings, labels: Labels, encoder: Encoder | None) -> TrainedModel:
    """Returns a model that knows the labels by their words alone."""
    labels, options = with_parents(labels), settings.plan().trainer
    if not labels:
        raise InputError("Training needs texts with labels, or a vocabulary, and has neither.")
    rates = np.full(len(labels), _even_rate(labels))
    with tf.device("/CPU:0"):
        textless = TextlessLabels.of(
            0, labels, rates, reference_of(labels), encoder, usual_kernel(encoder)
        )
    correction = Correction.of(labels, options.correction, 0)
    pipeline = Pipeline(
        len(labels), {}, None, None, options.routed, encoder, correction, True, textless
    )
    training: dict[str, Any] = {"texts": 0, "label_counts": [0] * len(labels), "finished": True}
    training |= {"validation": {}, "precision_curve": [], "history": []}
    return TrainedModel(settings.to_json(), pipeline, labels, OperatingPoint(_THRESHOLD), training)


def updated(model: TrainedModel, newer: Labels) -> TrainedModel:
    """Returns a model that also knows the new labels, names and parents of a vocabulary."""
    if not isinstance(newer, Labels):
        raise InputError(f"Expected `Labels`, such as `Labels.read` gives. Received: {newer!r:.80}")
    labels, pipeline = with_parents(model.labels | newer), model.pipeline
    trained = len(model.trained_labels)
    with tf.device("/CPU:0"):
        textless = _textless(model, labels) if len(labels) > trained else None
    method = pipeline.correction.method if pipeline.correction else "extension"
    pipeline = dataclasses.replace(
        pipeline,
        num_labels=len(labels),
        correction=Correction.of(labels, method, trained),
        textless=textless,
    )
    counts = model.training["label_counts"] + [0] * (len(labels) - len(model.labels))
    training = {**model.training, "label_counts": counts}
    return dataclasses.replace(model, pipeline=pipeline, labels=labels, training=training)


def _textless(model: TrainedModel, labels: Labels) -> TextlessLabels:
    old, encoder, trained = (
        model.pipeline.textless,
        model.pipeline.encoder,
        len(model.trained_labels),
    )
    own, added = labels.select(labels.codes[trained:]), len(labels) - len(model.labels)
    rate = _even_rate(labels)
    if trained:
        counts = np.array(model.training["label_counts"][:trained])
        rate = expected_rate(counts, model.training["texts"], len(own), was_offered=False)
    if old is not None:
        rates = np.append(old.rates.numpy(), np.full(added, rate))
        kernel = old.kernel.numpy()
        return TextlessLabels.of(trained, own, rates, old.reference_labels, encoder, kernel)
    reference = reference_of(labels.select(labels.codes[:trained]))
    # The calibration was fitted on the names of that time.
    kept = np.mean([label.names == model.labels[label.code].names for label in reference]) > 0.5
    kernel = (kept and model.training.get("name_calibration")) or usual_kernel(encoder)
    return TextlessLabels.of(trained, own, np.full(added, rate), reference, encoder, kernel)


def _even_rate(labels: Labels) -> float:
    return min(_LABELS_OF_A_TEXT / len(labels), 0.5)
