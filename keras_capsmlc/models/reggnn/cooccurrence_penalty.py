from typing import Any

import keras
import numpy as np
import scipy.sparse
from keras import ops

from keras_capsmlc.layers.true_labels import true_labels
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts, require_non_negative


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class CooccurrencePenalty(keras.layers.Layer):
    """Adds a loss that draws together the probabilities of labels that occur together.

    `strength · Σ_i y_i Σ_j P(j | i) (p_i - p_j)²`, averaged over texts. `y` is the truth, `j`
    runs over the labels most often seen with `i`, and `P(j | i)` is the share of the training
    texts with `i` that also have `j`. The loss is zero until `adapt` has counted those.

    Args:
        num_labels: The number of labels.
        strength: The loss's weight.
        partners: The most labels `j` kept for each `i`, so that memory is linear in the labels.

    Input shape: probabilities `[batch, num_labels]`, which are also the output.

    Example:

    >>> penalty = CooccurrencePenalty(2)
    >>> penalty.adapt(np.array([[1, 1], [1, 0]]))
    >>> penalty.shares.numpy()[:, 0].tolist()
    [0.5, 1.0]
    """

    def __init__(
        self, num_labels: int, strength: float = 0.1, partners: int = 16, **kwargs: Any
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        require_counts(num_labels=num_labels, partners=partners)
        require_non_negative(strength=strength)
        self.num_labels = num_labels
        self.strength = strength
        self.partners = partners
        table = {"shape": (num_labels, partners), "initializer": "zeros", "trainable": False}
        self.partner_ids = self.add_weight(name="partner_ids", dtype="int64", **table)
        self.shares = self.add_weight(name="shares", **table)

    def adapt(self, labels: Any) -> None:
        """Counts co-occurrences in dense or sparse `[texts, num_labels]` 0/1 training labels."""
        labels = scipy.sparse.csr_array(labels, dtype=np.float64)
        counts = scipy.sparse.csr_array(labels.T @ labels)
        ids, shares = np.zeros(self.shares.shape, np.int64), np.zeros(self.shares.shape)
        for label, texts in enumerate(counts.diagonal()):
            row = slice(*counts.indptr[label : label + 2])
            is_other = counts.indices[row] != label
            others, together = counts.indices[row][is_other], counts.data[row][is_other]
            best = np.lexsort((others, -together))[: self.partners]
            ids[label, : len(best)] = others[best]
            shares[label, : len(best)] = together[best] / texts
        self.partner_ids.assign(ids)
        self.shares.assign(shares)

    def call(self, probabilities: Tensor) -> Tensor:
        labels = true_labels()
        if labels is not None:
            gaps = probabilities[:, :, None] - ops.take(probabilities, self.partner_ids, axis=1)
            by_label = ops.sum(ops.square(gaps) * self.shares, axis=-1)
            total = ops.sum(ops.cast(labels, by_label.dtype) * by_label)
            texts = ops.cast(ops.shape(probabilities)[0], total.dtype)
            self.add_loss(self.strength * ops.divide_no_nan(total, texts))
        return probabilities

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape

    def get_config(self) -> dict[str, object]:
        return {
            **super().get_config(),
            "num_labels": self.num_labels,
            "strength": self.strength,
            "partners": self.partners,
        }
