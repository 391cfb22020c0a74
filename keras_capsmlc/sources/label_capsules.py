import dataclasses
import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.layers.label_caps import LabelCaps
from keras_capsmlc.sources.job import Job
from keras_capsmlc.sources.network.batches import Batches
from keras_capsmlc.sources.network.epochs import summed_cross_entropy, trace_once
from keras_capsmlc.sources.network.network_inputs import Inputs
from keras_capsmlc.sources.network.network_options import NetworkOptions
from keras_capsmlc.sources.source import Candidates, Fitted, Source
from keras_capsmlc.support.options import filled
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.label_states import centred, label_meanings

_BATCH, _EPOCHS, _RATE = 96, 4, 0.02
_PENALTY = 0.4  # Holds the labels to their names. It is divided by the number of texts.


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
        """

        label_steps: int = 80

    is_capsules = needs_encoder = True

    def __init__(self, num_labels: int, width: int) -> None:
        super().__init__(num_labels=num_labels, width=width)
        self.capsules = LabelCaps(num_labels, dtype="float32")
        self.capsules.build((None, None, width))

    @classmethod
    def prepare(cls, job: Job) -> "_Learner":
        """Tracing takes longer than training, so the folds share one model."""
        assert job.encoder is not None
        return _Learner(job, len(job.trained), job.encoder.width)

    @classmethod
    def fit(cls, job: Job) -> Fitted:
        options, split, states = filled(cls.Options, job.options), job.training, job.states
        assert job.encoder is not None
        source = cls(len(job.trained), states.table.shape[1])
        source.capsules.start_from(
            centred(label_meanings(job.trained, job.encoder)), states.centre()
        )
        size = math.ceil(len(split) / math.ceil(len(split) / _BATCH))  # No batch is a stub.
        reading = NetworkOptions(batch_size=size)
        batches = Batches(split, Inputs.of(split.texts, None), reading, job.seed)
        steps = max(options.label_steps, _EPOCHS * batches.steps)
        epochs = batches.dataset(1, math.ceil(steps / batches.steps))
        rates = _RATE, _RATE * options.label_steps / steps / 2
        job.prepared.fit(source.capsules, epochs, rates, _PENALTY / len(split))
        return Fitted(source)

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        return {"score": self.capsules(batch.states, candidates.labels, mask=batch.present)}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        terms = self.capsules.terms(batch.states, labels, batch.present)
        return {"score": batch.tokens_to_words(tf.transpose(terms, [0, 2, 1]))}

    def label_vectors(self) -> np.ndarray:
        return self.capsules.vectors().numpy()


class _Learner(keras.callbacks.Callback):
    """A functional model from states to logits, which can be trained again from another start."""

    def __init__(self, job: Job, num_labels: int, width: int) -> None:
        super().__init__()
        with tf.device(None), job.strategy.scope():
            states, capsules = keras.Input((None, width)), LabelCaps(num_labels, dtype="float32")
            present = keras.ops.any(keras.ops.not_equal(states, 0), axis=-1)
            self._learner = keras.Model(states, capsules(states, mask=present))
            self._penalty = keras.Variable(0.0, trainable=False)
            capsules.offsets.regularizer = lambda v: self._penalty * keras.ops.sum(v * v)
            self._learner.compile("adam", summed_cross_entropy, jit_compile=False)
            self._learner.optimizer.build(self._learner.trainable_weights)
        trace_once(self._learner)

    def fit(
        self, capsules: LabelCaps, batches: Any, rates: tuple[float, float], penalty: float
    ) -> None:
        """Trains `capsules`, with a learning rate that moves evenly between two `rates`."""
        self._rates = np.linspace(*rates, len(batches))
        self._penalty.assign(penalty)
        self._learner.set_weights(capsules.get_weights())
        for variable in self._learner.optimizer.variables:
            variable.assign(np.zeros(variable.shape, variable.dtype))
        with tf.device(None):
            self._learner.fit(batches, shuffle=False, verbose=0, callbacks=[self])
        capsules.set_weights(self._learner.get_weights())

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        self._learner.optimizer.learning_rate = self._rates[min(batch, len(self._rates) - 1)]
