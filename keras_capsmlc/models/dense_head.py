"""The last layer of Aly et al.'s two neural baselines."""

import keras
import numpy as np
import scipy.sparse

from keras_capsmlc.initializers import LabelCooccurrence
from keras_capsmlc.layers.memory import require_memory
from keras_capsmlc.poincare import Tensor

_NAME = "probabilities"


def dense_head(features: Tensor, num_labels: int, dropout: float) -> Tensor:
    """Returns float32 `[batch, num_labels]` probabilities from `[batch, features]`."""
    require_memory(
        features.shape[-1] * num_labels, "The last layer", "Make the layer before it narrower."
    )
    features = keras.layers.Dropout(dropout)(features)
    return keras.layers.Dense(num_labels, "sigmoid", dtype="float32", name=_NAME)(features)


def start_head(model: keras.Model, labels: scipy.sparse.csr_array, cooccurrence: bool) -> None:
    """Starts the biases at the labels' log-odds and, if asked, the kernel at their patterns."""
    head = model.get_layer(_NAME)
    counts = labels.sum(axis=0)
    head.bias.assign(np.log((counts + 0.5) / (labels.shape[0] - counts + 0.5)))
    if cooccurrence:
        head.kernel.assign(LabelCooccurrence.from_labels(labels)(head.kernel.shape))
