"""Makes a classifier's model of a Keras model that the user has trained."""

import functools

import numpy as np
import tensorflow as tf

from keras_capsmlc.errors import InputError
from keras_capsmlc.evaluation import Truth
from keras_capsmlc.models.registry import build_network
from keras_capsmlc.models.text_model import TextModel
from keras_capsmlc.pipeline.correction import Correction
from keras_capsmlc.pipeline.label_counts import LabelCounts
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.scoring import score
from keras_capsmlc.pipeline.trained_model import TrainedModel
from keras_capsmlc.sources.network import NetworkSource
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.training import hints
from keras_capsmlc.training.blending import fit_blend
from keras_capsmlc.training.held_out import HeldOut, scored
from keras_capsmlc.training.judging import gated, judge, measured
from keras_capsmlc.training.label_set import with_parents
from keras_capsmlc.training.reading import Read
from keras_capsmlc.training.run import Outcome
from keras_capsmlc.training.settings import Settings, TrainerOptions


def calibrated(network: TextModel, texts: Read, settings: Settings) -> Outcome:
    """Fits the probabilities, the threshold and the gate on texts that the network has not seen."""
    preprocessor, options, held_out = network.preprocessor, TrainerOptions(), texts.training
    names, size = preprocessor.label_names, preprocessor.num_texts
    if set(names).isdisjoint(held_out.codes):
        raise InputError("None of these texts has one of the model's labels.")
    hints.warn_if_few(len(held_out), True)
    graph = preprocessor.hierarchy | texts.hierarchy
    labels = with_parents(texts.vocabulary.select(names), graph, "implied")
    label_counts = np.pad(preprocessor.label_counts, (0, len(labels) - len(names)))
    counts = LabelCounts.of(label_counts[: len(names)], size, len(labels))
    with tf.device("/CPU:0"):
        copy = build_network(*network.described())  # Which refuses what could not be loaded.
        copy.set_weights(network.get_weights())
        sources = {"network": NetworkSource.of(preprocessor.vocabulary, copy)}

    read, routed = (
        held_out.texts.encoded(preprocessor.encoder, Progress(False)),
        min(options.routed, len(names)),
    )
    scores = scored(read, functools.partial(score, sources, counts, routed=routed))
    lists = map(labels.hierarchy.close, held_out.lists(np.arange(len(read))))
    held = HeldOut(
        scores, Truth.of(lists, labels.codes, label_counts), np.ones(len(read), bool), routed
    )
    blend = fit_blend(held, sources, counts, size, options, True)
    correction = Correction.of(labels, options.correction)
    pipeline = Pipeline(sources, counts, blend, routed, preprocessor.encoder, correction)
    judged = judge(
        pipeline, held, labels, label_counts.tolist() if settings.single_label else None, False
    )
    record = measured(judged, None)
    record |= {"texts": size, "label_counts": label_counts.tolist(), "folds": 0}
    record |= {"history": [], "finished": True}
    pipeline = gated(judged, options.handed_over, read, texts.off_topic)
    model = TrainedModel(settings.to_json(), pipeline, labels, judged.point, record)
    return Outcome(model, judged.ranking, held.truth)
