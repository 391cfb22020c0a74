import dataclasses
from collections.abc import Iterator, Sequence

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.fitting.batches import Batches, Inputs
from keras_capsmlc.fitting.epochs import Learner
from keras_capsmlc.fitting.network_options import NetworkOptions
from keras_capsmlc.layers.label_caps import LabelCaps
from keras_capsmlc.losses import CrossEntropy
from keras_capsmlc.models.text_model import TextModel
from keras_capsmlc.sources.source import Candidates, Fitted, Fold, Setup, Source
from keras_capsmlc.sources.split import Split
from keras_capsmlc.support.options import filled
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.label_states import centred, label_meanings

_BATCH, _EPOCHS, _RATE = 96, 4, 0.03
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
    def fit(cls, training: Split, folds: Sequence[Fold], setup: Setup) -> Iterator[Fitted]:
        count, width = len(setup.trained), setup.encoder.width
        steps = filled(cls.Options, setup.options).label_steps
        options = NetworkOptions(
            batch_size=_BATCH, epochs=_EPOCHS, min_steps=steps, learning_rate=_RATE
        )
        # Tracing takes longer than training, so the folds share one model.
        learner = Learner(lambda: _network(count, width), CrossEntropy(), options, setup.strategy)
        meanings = centred(label_meanings(setup.trained, setup.encoder))
        for split, *_ in folds:
            assert split.texts.states is not None
            source, inputs = cls(count, width), Inputs.of(split.texts, None)
            source.capsules.start_from(meanings, split.texts.states.centre())
            start = [*source.capsules.get_weights(), np.float32(_PENALTY / len(split))]
            batches = Batches(inputs, options, split.labels, split.weights, setup.seed)
            if stopped := learner.train(start, batches).stopped:
                raise stopped
            source.capsules.set_weights(learner.model.get_weights()[:-1])
            yield Fitted(source)

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        return {"score": self.capsules(batch.states, candidates.labels, mask=batch.present)}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        terms = self.capsules.terms(batch.states, labels, batch.present)
        return {"score": batch.tokens_to_words(tf.transpose(terms, [0, 2, 1]))}

    def label_vectors(self) -> np.ndarray:
        return self.capsules.vectors().numpy()


class _PenalisedCaps(LabelCaps):
    """Its last weight is the penalty on the offsets, which each fold sets for itself."""

    def build(self, capsules_shape: tuple[int | None, ...]) -> None:
        super().build(capsules_shape)
        self.penalty = self.add_weight((), "zeros", trainable=False)
        self.offsets.regularizer = lambda offsets: self.penalty * keras.ops.sum(offsets * offsets)


def _network(num_labels: int, width: int) -> TextModel:
    states, capsules = keras.Input((None, width)), _PenalisedCaps(num_labels, dtype="float32")
    logits = capsules(states, mask=keras.ops.any(keras.ops.not_equal(states, 0), axis=-1))
    return TextModel(states, keras.layers.Activation("sigmoid", dtype="float32")(logits))
