import math

import keras
import tensorflow as tf

from keras_capsmlc.models.recipe import Recipe

_WARM_UP_STEPS = 30
# On a small corpus, an epoch is too few steps to show a gain or its absence.
_STEPS_THAT_COUNT = 60


class Schedule(keras.optimizers.schedules.LearningRateSchedule):
    """How long a network trains, and its learning rate at each step.

    Args:
        recipe: The settings.
        steps: The steps in an epoch.

    Attributes:
        epochs: The recipe's, or more if they would not make its `min_steps`.
        patience: The recipe's, counting short epochs as parts of one.
    """

    def __init__(self, recipe: Recipe, steps: int) -> None:
        self.recipe = recipe
        # However small the corpus, this many passes have shown the network all that it has.
        self.epochs = max(recipe.epochs, min(math.ceil(recipe.min_steps / steps), 60))
        self.patience = recipe.patience * min(math.ceil(_STEPS_THAT_COUNT / steps), 5)
        self.total = self.epochs * steps

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        step = tf.cast(step, tf.float32)
        if self.recipe.decay is not None:
            # Added epochs stretch the recipe's own, so the rate falls no further than it says.
            epoch = tf.floor(step * self.recipe.epochs / self.total)
            return self.recipe.learning_rate * self.recipe.decay**epoch
        warmth = tf.minimum((step + 1) / min(_WARM_UP_STEPS, self.total / 10), 1.0)
        return self.recipe.learning_rate * warmth * (1 - step / self.total)
