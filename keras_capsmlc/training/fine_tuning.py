"""Fine-tunes an encoder's top blocks, on states that the frozen blocks below them made once.

A linear head is fitted to the frozen encoder first (Kumar et al. 2022). So the blocks learn from a
head that already knows the labels, and there is a frozen figure for the tuned one to beat.
"""

import dataclasses
import functools
from typing import Annotated

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.encoders.packed_transformer import arithmetic
from keras_capsmlc.encoders.top_layers import TopLayers
from keras_capsmlc.errors import InputError
from keras_capsmlc.fitting.batches import Batches, Inputs
from keras_capsmlc.fitting.epochs import Learner
from keras_capsmlc.fitting.network_options import NetworkOptions
from keras_capsmlc.losses import CrossEntropy
from keras_capsmlc.models.text_model import TextModel
from keras_capsmlc.sources.source import Fold, Setup
from keras_capsmlc.sources.split import Split
from keras_capsmlc.support.checkpoint import Checkpoint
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


def fine_tuned(fold: Fold, setup: Setup) -> Encoder:
    """Returns a copy of `setup.encoder` whose top blocks have learned the fold's labels.

    It has the weights of the epoch that is best on validation. If every epoch ranks the validation
    texts' labels worse than the frozen encoder does, that encoder is returned.

    Raises:
        InputError: The loss stopped being a number.
    """
    encoder, options = setup.encoder, filled(TuningOptions, setup.options)
    checkpoint, progress = fold.checkpoint.within("tuning"), fold.progress.within("Fine-tuning")
    top = encoder.top_layers(min(options.tuned_layers, encoder.depth))
    if saved := checkpoint.read("top"):
        weights = saved[1]
    else:
        assert fold.validation is not None
        splits = _bounded([fold.training, fold.validation], options, setup.seed)
        weights = _learned(top, splits, setup, checkpoint, progress)
        checkpoint.write("top", {}, weights)
    if not weights:
        progress.say("no epoch did better on validation, so the encoder stays as it was.")
        return encoder
    top.set_weights(weights)
    return encoder.with_top_layers(top)


def _bounded(splits: list[Split], options: TuningOptions, seed: int) -> list[Split]:
    """Returns the training and validation texts, with no more texts and labels than it takes."""
    random, limits = np.random.default_rng(seed), (options.tuned_texts, _MOST_VALIDATION_TEXTS)
    splits = [
        x if len(x) <= most else x.take(np.sort(random.choice(len(x), most, replace=False)))
        for x, most in zip(splits, limits, strict=True)
    ]
    kept = np.sort(np.argsort(-splits[0].counts, kind="stable")[: options.tuned_labels])
    codes = [splits[0].codes[place] for place in kept]
    return [dataclasses.replace(x, labels=x.labels[:, kept], codes=codes) for x in splits]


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


def _learned(
    top: TopLayers, splits: list[Split], setup: Setup, checkpoint: Checkpoint, progress: Progress
) -> list[np.ndarray]:
    """Returns the weights that `top` should have, or none if it is best as it is."""
    (training, held), encoder, width = splits, setup.encoder, setup.encoder.width
    encode = functools.partial(encoder.lower_states, top=len(top.blocks))
    pool, lower, means = _network(width, top, None), [], []
    for split in splits:
        states = States.of(split.texts.pieces(encoder), encoder, progress, encode=encode)
        lower.append(Inputs(states.tokens, states.table))
        # For the head alone, a text is one token: its mean state. Row 0 is padding.
        batches = Batches(lower[-1], NetworkOptions())
        table = np.zeros((1 + len(split), width), np.float32)
        table[1 + batches.by_length] = pool.predict(batches.whole(), verbose=0)
        tokens = np.arange(1, len(table), dtype=np.int32)
        means.append(Inputs(Rows.of(tokens, np.ones_like(tokens)), table))

    def fit(with_top: bool, start: list, options: NetworkOptions) -> tuple[float, list]:
        """Returns the best epoch's validation nDCG@5, and its weights."""

        def build() -> TextModel:
            blocks = TopLayers(**top.sizes) if with_top else None
            return _network(width, blocks, _Head(np.asarray(means[0].table)[1:], training.counts))

        learner = Learner(build, CrossEntropy(), options, setup.strategy, ranks=True)
        inputs = lower if with_top else means
        history, stopped = learner.train(
            start,
            Batches(inputs[0], options, training.labels, training.weights, setup.seed),
            Batches(inputs[1], options.when_held(), held.labels),
            *((checkpoint, progress) if with_top else (checkpoint.within("head"), Progress(False))),
        )
        if isinstance(stopped, FloatingPointError):
            raise InputError(
                "Fine-tuning's loss stopped being a number. The likely cause is too high a "
                "learning rate: lower --options=tuned_learning_rate=X."
            ) from stopped
        if stopped is not None:  # An interruption. There is no model yet for it to leave behind.
            raise stopped
        return max(epoch["nDCG@5"] for epoch in history), learner.model.get_weights()

    frozen, weights = fit(False, [], _HEAD_ALONE)
    progress.say(f"With the encoder frozen, validation nDCG@5 is {100 * frozen:.1f}.")
    chosen = filled(TuningOptions, setup.options)
    options = NetworkOptions(
        batch_size=chosen.tuned_batch_size,
        epochs=chosen.tuned_epochs,
        min_steps=0,
        learning_rate=chosen.tuned_learning_rate,
        mixed_precision=setup.options.get("mixed_precision", arithmetic() == "bfloat16"),
    )
    tuned, weights = fit(True, [*top.get_weights(), *weights], options)
    return weights[: len(top.weights)] if tuned >= frozen else []
