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
# A new label's prior falls once the new ones would be this common beside the trained ones, and once
# its name is mentioned in this share of a typical label's texts.
_MANY_NEW, _OFTEN_MENTIONED = 0.25, 0.5


class LabelCounts(keras.layers.Layer):
    """All that the blend knows of a label: its training texts, and how frequent it is.

    A frequency is a quarter of a logarithm, and is about 0 for a usual label. For one with no
    texts, it is what the label is expected to have.

    Args:
        num_labels: The number of labels.
        trained: Those that the sources learned from texts. They come first.
        offered: If `update` has changed the labels, how many there were in training. It then
            has `priors`, which are added to each label's log-odds.
    """

    def __init__(self, num_labels: int, trained: int, offered: int | None = None) -> None:
        super().__init__(dtype="float32")
        self.num_labels, self.trained, self.offered = num_labels, trained, offered
        self.texts = self.add_weight((num_labels,), "zeros", trainable=False)
        self.frequency = self.add_weight((num_labels,), "zeros", trainable=False)
        self.priors = self.add_weight((num_labels,), "zeros", trainable=False) if offered else None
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

    def extended(self, mentioning: np.ndarray, texts: int) -> Self:
        """Returns these and more labels, which the training texts could not have.

        The blend was calibrated on the labels of its training, and would choose a new one as
        readily as those. So the priors correct it for the label shift, in two ways. The more
        labels are new, the rarer each is. And a name that more texts mention than can have its
        label is right in fewer of them.

        Args:
            mentioning: For every label, old or new, the share of the training texts that mention
                a name which the model did not have.
            texts: The number of training texts.
        """
        num_labels, added = len(mentioning), len(mentioning) - self.num_labels
        counts, frequency = np.pad(self.texts.numpy(), (0, added)), self.frequency.numpy()
        if not counts.any():
            return self.of(np.zeros(0), 0, num_labels)
        offered = self.offered or self.num_labels
        typical = np.median(counts[counts > 0]) / texts
        share = min(typical, _MOST_SHARE)
        # The blend's softmax spreads a label's chance over its rivals, and a text has only so many.
        expected = np.log(share * (self.num_labels + min(added, ALL_SCORED))) / 4
        new_to_trained = (num_labels - offered) * share / (self.trained * typical)
        # The more of a vocabulary has no texts, the less it was made for the words of these.
        unused = 1 - self.trained / num_labels
        excess = np.maximum(unused * mentioning / typical / _OFTEN_MENTIONED, 1)
        # Without the root, no label of a large release could be chosen, whatever a text said.
        excess[self.num_labels :] *= np.sqrt(max(new_to_trained / _MANY_NEW, 1))
        earlier = np.zeros(self.num_labels) if self.priors is None else self.priors.numpy()
        priors = np.minimum(np.pad(earlier, (0, added)), -np.log(excess))
        layer = type(self)(num_labels, self.trained, offered)
        layer.set_weights([counts, np.append(frequency, np.full(added, expected)), priors])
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

    def prior(self, labels: tf.Tensor) -> Any:
        """Returns what to add to the log-odds of `[batch, k]` labels."""
        return 0.0 if self.priors is None else tf.gather(self.priors.value, tf.maximum(labels, 0))

    def get_config(self) -> dict[str, Any]:
        return {"num_labels": self.num_labels, "trained": self.trained, "offered": self.offered}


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
