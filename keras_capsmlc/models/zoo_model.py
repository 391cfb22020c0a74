import json
from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.layers.true_labels import showing_labels
from keras_capsmlc.layers.word_table import WordTable
from keras_capsmlc.models.recipe import Task
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.memory import require_memory
from keras_capsmlc.support.options import declared_by


class ZooModel(keras.Model):
    """The base of the zoo's functional models.

    A model takes token ids `[batch, length]`, with 0 for padding, and returns probabilities
    `[batch, num_labels]`. Its constructor takes `num_labels`, `vocabulary_size` and options
    that JSON can hold, and reads its tokens through `word_embedding`. Each layer that has
    weights is given a name, under which they are saved.

    Args:
        inputs: The functional graph's inputs.
        outputs: Its outputs.
        arguments: The constructor's arguments, from which the model is rebuilt on loading.
    """

    given_by_task: tuple[str, ...] = ()
    """The constructor's arguments that have a default, and yet are no options."""

    def __init__(self, inputs: Any, outputs: Any, arguments: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(inputs=inputs, outputs=outputs, **kwargs)
        self._arguments = keras.saving.serialize_keras_object(arguments)

    @classmethod
    def for_task(cls, task: Task, **options: Any) -> Self:
        """Builds the model for a training set.

        Override it to derive options, or starting weights, from the training labels.
        """
        return cls(task.num_labels, task.vocabulary_size, **options)

    @classmethod
    def option_types(cls) -> dict[str, Any]:
        """Returns the type of each argument, here and in `for_task`, that a user may set."""
        return declared_by(cls.__init__, cls.given_by_task) | declared_by(cls.for_task)

    @staticmethod
    def arguments_of(constructor_locals: dict[str, Any]) -> dict[str, Any]:
        """Returns a constructor's arguments, given `locals()` from its first line."""
        skipped = ("self", "kwargs", "__class__")
        return {name: value for name, value in constructor_locals.items() if name not in skipped}

    @property
    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments, as JSON holds them."""
        return json.loads(json.dumps(keras.saving.deserialize_keras_object(dict(self._arguments))))

    def label_vectors(self) -> np.ndarray | None:
        """Returns a `[num_labels, d]` tangent vector for each label, if the model learns any."""
        return None

    def get_config(self) -> dict[str, Any]:
        return {**self._arguments, "name": self.name, "trainable": self.trainable}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(**keras.saving.deserialize_keras_object(config))

    def train_step(self, *step: Any) -> Any:
        _, labels, _ = keras.utils.unpack_x_y_sample_weight(step[-1])
        with showing_labels(labels):
            return super().train_step(*step)

    def compute_metrics(self, *args: Any, **kwargs: Any) -> dict[str, Tensor]:
        metrics = super().compute_metrics(*args, **kwargs)
        if not isinstance(self.distribute_strategy, tf.distribute.MultiWorkerMirroredStrategy):
            return metrics
        # Across workers, Keras averages each metric along an axis 0 that a scalar lacks.
        return {name: tf.reshape(value, [1]) for name, value in metrics.items()}

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        # Under a strategy, Keras sums the replicas' first batches to learn their shapes, and
        # fails when they differ in size. The strategy's own first step builds the model too.
        if self.distribute_strategy.num_replicas_in_sync == 1:
            super()._maybe_symbolic_build(iterator=iterator, data_batch=data_batch)


def token_input() -> Tensor:
    """Returns the symbolic `[batch, length]` token ids."""
    return keras.Input((None,), dtype="int32", name="token_ids")


def word_embedding(vocabulary_size: int, embedding_dim: int, **kwargs: Any) -> keras.Layer:
    """Returns the word table, under the name by which pretrained vectors find it."""
    require_memory(
        vocabulary_size * embedding_dim,
        "The word table",
        "Lower `vocabulary_size` or `embedding_dim`.",
    )
    return WordTable(vocabulary_size, embedding_dim, name="embedding", **kwargs)
