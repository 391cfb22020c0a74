"""Fine-tunes an encoder's top blocks, on states that the frozen blocks below them made once.

A linear head is fitted to the frozen encoder first (Kumar et al. 2022). So the blocks learn from a
head that already knows the labels, and there is a frozen figure for the tuned one to beat.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Annotated

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.encoders.arithmetic import arithmetic
from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.encoders.top_layers import TopLayers
from keras_capsmlc.errors import InputError
from keras_capsmlc.fitting.batches import Batches, Inputs
from keras_capsmlc.fitting.epochs import Learner
from keras_capsmlc.fitting.options import NetworkOptions
from keras_capsmlc.labels import Label, Labels
from keras_capsmlc.losses import CrossEntropy
from keras_capsmlc.models.text_model import TextModel
from keras_capsmlc.sources.job import Job, Split
from keras_capsmlc.support.options import AtLeast, filled
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.support.spool import Rows
from keras_capsmlc.text.states import States

_MOST_VALIDATION_TEXTS = 2_000
# Multiplies the head's weights, so that under Adam it learns this much faster than the blocks.
_GAIN = 30.0
_HEAD_ALONE = NetworkOptions(batch_size=64, epochs=4, min_steps=600, learning_rate=0.1 / _GAIN)


@dataclasses.dataclass(frozen=True)
class TuningOptions:
    """How `fine_tune=true` trains the encoder.

    Attributes:
        tuned_layers: The top blocks that learn, or all of them if the encoder has no more.
        tuned_epochs: The most passes over the training texts.
        tuned_learning_rate: Adam's, for the blocks. It falls linearly to zero.
        tuned_batch_size: Texts in one step, over all replicas.
        tuned_texts: The most training texts that are used. Of more, this many are drawn.
        tuned_labels: The most labels that are learned. Of more, the most frequent are.
    """

    tuned_layers: int = 2
    tuned_epochs: int = 3
    tuned_learning_rate: Annotated[float, AtLeast(1e-12)] = 2e-4
    tuned_batch_size: int = 16
    tuned_texts: int = 50_000
    tuned_labels: int = 10_000


def fine_tuned(job: Job) -> Encoder:
    """Returns a copy of `job.encoder` whose top blocks have learned the job's labels.

    It has the weights of the epoch that is best on validation. If every epoch ranks the validation
    texts' labels worse than the frozen encoder does, that encoder is returned.

    Raises:
        InputError: The loss stopped being a number.
    """
    assert job.encoder is not None
    encoder, options = job.encoder, filled(TuningOptions, job.options)
    checkpoint, progress = job.checkpoint.within("tuning"), job.progress.within("Fine-tuning")
    top = encoder.top_layers(min(options.tuned_layers, encoder.depth))
    if saved := checkpoint.read("top"):
        weights = saved[1]
    else:
        own = dataclasses.replace(_bounded(job, options), checkpoint=checkpoint, progress=progress)
        weights = _learned(own, top, options)
        checkpoint.write("top", {}, weights)
    if not weights:
        progress.say("no epoch did better on validation, so the encoder stays as it was.")
        return encoder
    top.set_weights(weights)
    return encoder.with_top_layers(top)


def _bounded(job: Job, options: TuningOptions) -> Job:
    """Returns the job with no more texts and labels than tuning takes."""
    assert job.validation is not None
    random = np.random.default_rng(job.seed)

    def sample(split: Split, most: int) -> Split:
        if len(split) <= most:
            return split
        return split.take(np.sort(random.choice(len(split), most, replace=False)))

    splits = (
        sample(job.training, options.tuned_texts),
        sample(job.validation, _MOST_VALIDATION_TEXTS),
    )
    kept = np.sort(np.argsort(-splits[0].counts, kind="stable")[: options.tuned_labels])
    training, validation = (dataclasses.replace(s, labels=s.labels[:, kept]) for s in splits)
    codes = job.trained.codes
    labels = Labels(Label(codes[place]) for place in kept)
    return dataclasses.replace(job, training=training, validation=validation, labels=labels)


class _Head(keras.layers.Layer):
    """A linear classifier of a text's mean state, which is first centred and scaled."""

    def __init__(self, means: np.ndarray, counts: np.ndarray) -> None:
        super().__init__(dtype="float32")
        self._centre = means.mean(axis=0)
        self._scale = _GAIN / max(np.sqrt(means.var(axis=0).sum()), 1e-3)
        odds = np.log((counts + 0.5) / (len(means) - counts + 0.5)) / _GAIN
        self.kernel = self.add_weight((means.shape[1], len(counts)), "zeros")
        self.bias = self.add_weight((len(counts),), lambda shape, dtype: np.float32(odds))

    def call(self, means: tf.Tensor) -> tf.Tensor:
        logits = tf.matmul((means - self._centre) * self._scale, self.kernel) + _GAIN * self.bias
        return keras.activations.sigmoid(logits)


def _network(width: int, top: TopLayers | None, head: _Head | None) -> TextModel:
    """Returns a model of states, which are zero at padding: their top blocks, mean and head."""
    found = states = keras.Input((None, width))
    mask = keras.ops.any(keras.ops.not_equal(states, 0), axis=-1)
    if top is not None:
        found = top(found, mask=mask)
    found = keras.layers.GlobalAveragePooling1D(dtype="float32")(found, mask=mask)
    return TextModel(states, found if head is None else head(found))


def _learned(job: Job, top: TopLayers, options: TuningOptions) -> list[np.ndarray]:
    """Returns the weights that `top` should have, or none if it is best as it is."""
    assert job.encoder is not None and job.validation is not None
    encoder, width, lower, means = job.encoder, job.encoder.width, [], []
    encode, pool = (
        functools.partial(encoder.lower_states, top=len(top.blocks)),
        _network(width, top, None),
    )
    for split in (job.training, job.validation):
        states = States.of(split.texts.pieces(encoder), encoder, job.progress, encode=encode)
        lower.append(Inputs(states.tokens, states.table))
        # For the head alone, a text is one token: its mean state. Row 0 is padding.
        batches, table = (
            Batches(lower[-1], NetworkOptions()),
            np.zeros((1 + len(split), width), np.float32),
        )
        table[1 + batches.by_length] = pool.predict(batches.whole(), verbose=0)
        tokens = np.arange(1, len(table), dtype=np.int32)
        means.append(Inputs(Rows.of(tokens, np.ones_like(tokens)), table))

    head = functools.partial(_Head, np.asarray(means[0].table)[1:], job.training.counts)
    quiet = dataclasses.replace(
        job, checkpoint=job.checkpoint.within("head"), progress=Progress(False)
    )
    frozen, weights = _fit(quiet, lambda: _network(width, None, head()), [], _HEAD_ALONE, *means)
    job.progress.say(f"Frozen: validation nDCG@5 {100 * frozen:.1f}")
    settings = NetworkOptions(
        batch_size=options.tuned_batch_size,
        epochs=options.tuned_epochs,
        min_steps=0,
        learning_rate=options.tuned_learning_rate,
        mixed_precision=job.options.get("mixed_precision", arithmetic() == "bfloat16"),
    )
    start = [*top.get_weights(), *weights]
    tuned, weights = _fit(
        job, lambda: _network(width, TopLayers(**top.sizes), head()), start, settings, *lower
    )
    return weights[: len(top.weights)] if tuned >= frozen else []


def _fit(
    job: Job,
    build: Callable[[], TextModel],
    start: list[np.ndarray],
    options: NetworkOptions,
    training: Inputs,
    validation: Inputs,
) -> tuple[float, list[np.ndarray]]:
    """Returns the best epoch's validation nDCG@5, and its weights."""
    assert job.validation is not None
    learner = Learner(build, CrossEntropy(), options, job.strategy, ranks=True)
    history, stopped = learner.train(
        start,
        Batches(training, options, job.training.labels, job.training.weights, job.seed),
        Batches(validation, options.when_held(), job.validation.labels),
        job.checkpoint,
        job.progress,
    )
    if isinstance(stopped, FloatingPointError):
        raise InputError(
            "Fine-tuning's loss stopped being a number. The likely cause is too high a learning "
            "rate: lower --options=tuned_learning_rate=X."
        ) from stopped
    if stopped is not None:  # An interruption. There is no model yet for it to leave behind.
        raise stopped
    return max(epoch["nDCG@5"] for epoch in history), learner.model.get_weights()
