import math

import keras
import tensorflow as tf

from keras_capsmlc.sources.network.network_options import NetworkOptions

_WARM_UP_STEPS = 30
# On a small corpus, an epoch is too few steps to show a gain or its absence.
_STEPS_THAT_COUNT = 60


class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """How long a network trains, and its learning rate at each step.

    Args:
        options: The settings.
        steps: The steps in an epoch.

    Attributes:
        epochs: The options', or more if they would not make its `min_steps`.
        patience: The options', counting short epochs as parts of one.
    """

    def __init__(self, options: NetworkOptions, steps: int) -> None:
        self.options = options
        # However small the corpus, this many passes have shown the network all that it has.
        self.epochs = max(options.epochs, min(math.ceil(options.min_steps / steps), 60))
        self.patience = options.patience * min(math.ceil(_STEPS_THAT_COUNT / steps), 5)
        self.total = self.epochs * steps

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        step = tf.cast(step, tf.float32)
        if self.options.decay is not None:
            # Added epochs stretch those asked for, so the rate falls no further than planned.
            epoch = tf.floor(step * self.options.epochs / self.total)
            return self.options.learning_rate * self.options.decay**epoch
        warmth = tf.minimum((step + 1) / min(_WARM_UP_STEPS, self.total / 10), 1.0)
        return self.options.learning_rate * warmth * (1 - step / self.total)
