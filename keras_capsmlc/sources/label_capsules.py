import dataclasses
import math
from typing import Annotated, Any

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.layers.label_caps import LabelCaps
from keras_capsmlc.sources.job import Job
from keras_capsmlc.sources.network.batches import Batches
from keras_capsmlc.sources.network.fitting import trace_once
from keras_capsmlc.sources.network.inputs import Inputs
from keras_capsmlc.sources.network.options import NetworkOptions
from keras_capsmlc.sources.source import MOST_FLAT_LABELS, Candidates, Fitted, Source
from keras_capsmlc.support.options import AtLeast, filled
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.label_states import centred

_BATCH = 96
_EPOCHS = 4


class LabelCapsules(Source):
    """`LabelCaps` on an encoder's states, started from the labels' names.

    Args:
        num_labels: The number of labels.
        width: The size of a state.
    """

    @dataclasses.dataclass(frozen=True)
    class Options:
        """
        Attributes:
            label_steps: The fewest steps of training. A large corpus gets four epochs.
            label_rate: Adam's learning rate.
            label_penalty: Holds the labels to their names. It is divided by the number of texts.
        """

        label_steps: int = 80
        label_rate: Annotated[float, AtLeast(1e-12)] = 0.02
        label_penalty: float = 0.4

    is_capsules = True

    def __init__(self, num_labels: int, width: int) -> None:
        super().__init__(num_labels=num_labels, width=width)
        self.capsules = LabelCaps(num_labels, dtype="float32")
        self.capsules.build((None, None, width))

    @classmethod
    def can_fit(cls, job: Job) -> bool:
        return job.encoder is not None and len(job.labels) <= MOST_FLAT_LABELS

    @classmethod
    def fit(cls, job: Job) -> Fitted:
        options, split, states = filled(cls.Options, job.options), job.training, job.states
        source = cls(len(job.labels), states.table.shape[1])
        source.capsules.start_from(centred(job.meanings), states.centre())
        if job.previous is not None:
            source._start_from(job.previous, *job.shared_labels())
        size = math.ceil(len(split) / math.ceil(len(split) / _BATCH))  # No batch is a stub.
        reading = NetworkOptions(batch_size=size)
        batches = Batches(split, Inputs.of(split.texts, None), reading, job.seed)
        steps = max(options.label_steps, _EPOCHS * batches.steps)
        with tf.device(None), job.strategy.scope():
            model = _model(source, options.label_penalty / len(split))
            rate = keras.optimizers.schedules.PolynomialDecay(
                options.label_rate, steps, options.label_rate * options.label_steps / steps / 2
            )
            model.compile(keras.optimizers.Adam(rate), _summed_cross_entropy, jit_compile=False)
            model.optimizer.build(model.trainable_weights)
        trace_once(model)
        with tf.device(None):
            epochs = batches.dataset(1, math.ceil(steps / batches.steps))
            model.fit(epochs, shuffle=False, verbose=0)
        source.capsules.set_weights(model.get_weights())
        return Fitted(source)

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        return {"score": self.capsules(batch.states, candidates.labels, mask=batch.present)}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        terms = self.capsules.terms(batch.states, labels, batch.present)
        return {"score": batch.tokens_to_words(tf.transpose(terms, [0, 2, 1]))}

    def label_vectors(self) -> np.ndarray:
        return self.capsules.vectors().numpy()

    def _start_from(self, previous: "LabelCapsules", new: np.ndarray, old: np.ndarray) -> None:
        for name in ("offsets", "label_biases"):
            table = getattr(self.capsules, name).numpy()
            table[new] = getattr(previous.capsules, name).numpy()[old]
            getattr(self.capsules, name).assign(table)


def _model(source: LabelCapsules, penalty: float) -> keras.Model:
    """Returns a functional model from states to logits, with a copy of the source's weights."""
    num_labels, width = source.capsules.names.shape
    states = keras.Input((None, width))
    present = keras.ops.any(keras.ops.not_equal(states, 0), axis=-1)
    logits = LabelCaps(num_labels, penalty=penalty, dtype="float32")(states, mask=present)
    model = keras.Model(states, logits)
    model.set_weights(source.capsules.get_weights())
    return model


def _summed_cross_entropy(truth: Any, logits: Any) -> Any:
    return keras.ops.sum(keras.ops.binary_crossentropy(truth, logits, from_logits=True), axis=-1)
