from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

TEXTS, FREQUENCY = "label/texts", "label/frequency"
ALL_SCORED = 256
"""Up to this many labels with no texts are candidates for every text."""

_LABELS_OF_A_TEXT = 1.5  # With no texts, nothing measures this.
# Among a few labels a typical one is so common that a new one would be chosen with no word for it.
_MOST_SHARE = 0.05


class LabelCounts(keras.layers.Layer):
    """All that the blend knows of a label: its training texts, and how frequent it is.

    A frequency is a quarter of a logarithm, and is about 0 for a usual label. For one with no
    texts, it is what the label is expected to have.

    Args:
        num_labels: The number of labels.
        trained: Those that the sources learned from texts. They come first.
    """

    def __init__(self, num_labels: int, trained: int) -> None:
        super().__init__(dtype="float32")
        self.num_labels, self.trained = num_labels, trained
        self.texts = self.add_weight((num_labels,), "zeros", trainable=False)
        self.frequency = self.add_weight((num_labels,), "zeros", trainable=False)
        self.built = True

    @classmethod
    def of(cls, counts: np.ndarray, texts: int, num_labels: int) -> Self:
        """Returns those of a training set, whose labels have `counts` and come first."""
        layer, counts = cls(num_labels, len(counts)), np.pad(counts, (0, num_labels - len(counts)))
        logs = np.log1p(counts)
        frequency = (logs - np.average(logs, weights=counts + 1e-9)) / 4
        expected = _expected(counts, texts, int(np.sum(counts == 0)), was_offered=True)
        layer.set_weights([counts, np.where(counts > 0, frequency, expected)])
        return layer

    def extended(self, num_labels: int, texts: int) -> Self:
        """Returns these and more labels, which the `texts` training texts could not have."""
        layer, added = type(self)(num_labels, self.trained), num_labels - self.num_labels
        counts, frequency = np.pad(self.texts.numpy(), (0, added)), self.frequency.numpy()
        expected = _expected(counts, texts, added, was_offered=False)
        if texts:
            expected = min(expected, np.log(_MOST_SHARE * num_labels) / 4)
        layer.set_weights([counts, np.append(frequency, np.full(added, expected))])
        return layer

    def of_new_label(self, texts: int) -> float:
        """Returns the frequency that one more label would have, if it were a typical one."""
        return _expected(self.texts.numpy(), texts, 1, was_offered=False)

    def always(self, batch_size: tf.Tensor) -> tf.Tensor | None:
        """Returns the labels with no texts, for each text, if they are few."""
        count = self.num_labels - self.trained
        if not 0 < count <= ALL_SCORED:
            return None
        return tf.broadcast_to(tf.range(self.trained, self.num_labels), [batch_size, count])

    def learned(self, labels: tf.Tensor) -> tf.Tensor:
        """Returns what a source that learns from texts may propose, with -1 for the rest.

        In a fold, it also knows the labels of the held-out texts. If it could propose those, but
        not the many others that have no texts, it would give the answer away.
        """
        if self.num_labels - self.trained <= ALL_SCORED:
            return labels
        return tf.where(self.read(labels)[TEXTS] > 0, labels, -1)

    def read(self, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns both figures of `[batch, k]` labels."""
        tables = {TEXTS: self.texts, FREQUENCY: self.frequency}
        return {name: tf.gather(x.value, tf.maximum(labels, 0)) for name, x in tables.items()}

    def get_config(self) -> dict[str, Any]:
        return {"num_labels": self.num_labels, "trained": self.trained}


def _expected(counts: np.ndarray, texts: int, added: int, was_offered: bool) -> float:
    """Returns the frequency of each of `added` labels with no texts.

    Together they are no commoner than the others. One that the training texts could have had is,
    by the rule of three, in at most 3 of as many texts. Any other is like a typical label.
    """
    seen = counts[counts > 0]
    if not len(seen):
        return float(np.log(_LABELS_OF_A_TEXT) / 4)
    count = min(np.quantile(seen, 0.1), 3) if was_offered else np.median(seen)
    return float(np.log(min(count, seen.sum() / max(added, 1)) / texts * len(counts)) / 4)
