"""The last layer of the baselines that end in one vector for each text."""

from typing import Any, Self

import keras

from keras_capsmlc.initializers import LabelCooccurrence
from keras_capsmlc.models.recipe import Task
from keras_capsmlc.models.zoo_model import ZooModel
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_memory

_NAME = "probabilities"


def dense_head(features: Tensor, num_labels: int, dropout: float) -> Tensor:
    """Returns float32 `[batch, num_labels]` probabilities from `[batch, features]`."""
    require_memory(
        features.shape[-1] * num_labels, "The last layer", "Make the layer before it narrower."
    )
    features = keras.layers.Dropout(dropout)(features)
    return keras.layers.Dense(num_labels, "sigmoid", dtype="float32", name=_NAME)(features)


class DenseHeadModel(ZooModel):
    """The base of the models that end in `dense_head`."""

    starts_at_cooccurrence = False

    @classmethod
    def for_task(cls, task: Task, cooccurrence: bool | None = None, **options: Any) -> Self:
        """Builds the model, with its last layer's biases at the labels' log-odds.

        Args:
            task: The training set.
            cooccurrence: Whether that layer's kernel starts from `LabelCooccurrence`. By
                default, it does in Aly et al.'s models.
            **options: For the constructor.
        """
        model = super().for_task(task, **options)
        head = model.get_layer(_NAME)
        head.bias.assign(task.log_odds())
        if cls.starts_at_cooccurrence if cooccurrence is None else cooccurrence:
            head.kernel.assign(LabelCooccurrence.from_labels(task.labels)(head.kernel.shape))
        return model
