"""Fine-tunes an encoder's top blocks, on states that the frozen blocks below them made once.

A linear head is fitted to the frozen encoder first (Kumar et al. 2022). So the blocks learn from a
head that already knows the labels, and there is a frozen figure for the tuned one to beat.
"""

import dataclasses
import functools
from typing import Annotated

import numpy as np
import tensorflow as tf

from keras_capsmlc.encoders.arithmetic import arithmetic
from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.encoders.top_layers import TopLayers
from keras_capsmlc.errors import InputError
from keras_capsmlc.labels import Label, Labels
from keras_capsmlc.sources.job import Job, Split
from keras_capsmlc.sources.network.epochs import fit_network, summed_cross_entropy
from keras_capsmlc.sources.network.network_inputs import Inputs
from keras_capsmlc.sources.network.network_options import NetworkOptions
from keras_capsmlc.sources.network.validation import validator
from keras_capsmlc.support.options import AtLeast, filled
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.support.spool import Rows
from keras_capsmlc.text.states import States
from keras_capsmlc.training.tuning_network import (
    GAIN,
    TuningBatches,
    TuningNetwork,
)

_MOST_VALIDATION_TEXTS = 2_000
_HEAD_ALONE = NetworkOptions(batch_size=64, epochs=4, min_steps=600, learning_rate=0.1 / GAIN)
_BATCH = 32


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


def _learned(job: Job, top: TopLayers, options: TuningOptions) -> list[np.ndarray]:
    """Returns the weights that `top` should have, or none if it is best as it is."""
    assert job.encoder is not None and job.validation is not None
    encoder, lower = job.encoder, []
    encode = functools.partial(encoder.lower_states, top=len(top.blocks))
    for split in (job.training, job.validation):
        states = States.of(split.texts.pieces(encoder), encoder, job.progress, encode=encode)
        lower.append(Inputs(states.tokens, states.table))
    network = TuningNetwork(len(job.trained), encoder.width, dict(top.sizes))
    network.get_layer("top").set_weights(top.get_weights())

    means = _means(network, lower, job.progress)
    probe = TuningNetwork(len(job.trained), encoder.width)
    probe.head.start(means[0].read(means[0].tokens.values), job.training.counts)
    quiet = dataclasses.replace(
        job, checkpoint=job.checkpoint.within("head"), progress=Progress(False)
    )
    frozen = _fit(quiet, probe, _HEAD_ALONE, *means)
    job.progress.say(f"Frozen: validation nDCG@5 {100 * frozen:.1f}")

    network.head.set_weights(probe.head.get_weights())
    settings = NetworkOptions(
        batch_size=options.tuned_batch_size,
        epochs=options.tuned_epochs,
        min_steps=0,
        learning_rate=options.tuned_learning_rate,
        mixed_precision=job.options.get("mixed_precision", arithmetic() == "bfloat16"),
    )
    tuned = _fit(job, network, settings, *lower)
    return network.get_layer("top").get_weights() if tuned >= frozen else []


def _means(network: TuningNetwork, splits: list[Inputs], progress: Progress) -> list[Inputs]:
    """Returns each split's texts as one token each: the mean state that the head would read."""
    pool, found = tf.function(network.means, [splits[0].spec], autograph=False), []
    for inputs in splits:
        order = np.argsort(inputs.tokens.lengths, kind="stable")
        table = np.zeros((1 + len(order), inputs.spec.shape[-1]), np.float32)  # Row 0 is padding.
        for rows in progress.track(np.split(order, range(_BATCH, len(order), _BATCH)), "Means"):
            table[1 + rows] = pool(inputs.read(inputs.tokens.padded(rows)))
        tokens = np.arange(1, len(table), dtype=np.int32)
        found.append(Inputs(Rows.of(tokens, np.ones_like(tokens)), table))
    return found


def _fit(
    job: Job, network: TuningNetwork, options: NetworkOptions, training: Inputs, validation: Inputs
) -> float:
    """Leaves the best epoch's weights in `network`, and returns their validation nDCG@5."""
    batches = TuningBatches(job.training, training, options, job.seed)
    validate = validator(job, validation, network.scored)
    history, stopped = fit_network(job, network, lambda: summed_cross_entropy, batches, validate)
    if isinstance(stopped, FloatingPointError):
        raise InputError(
            "Fine-tuning's loss stopped being a number. The likely cause is too high a learning "
            "rate: lower --options=tuned_learning_rate=X."
        ) from stopped
    if stopped is not None:  # An interruption. There is no model yet for it to leave behind.
        raise stopped
    return max(epoch["nDCG@5"] for epoch in history)
