"""What the trainer gives a source to learn from."""

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.labels import Labels
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.support.checkpoint import Checkpoint
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.text.states import States
from keras_capsmlc.text.texts import Texts


@dataclasses.dataclass(frozen=True)
class Split:
    """Labelled texts.

    Attributes:
        texts: The texts.
        labels: `[texts, labels]`, 0 or 1, with every ancestor.
        weights: `[texts]`: how much each counts, where not all count as one text.
        rows: `[texts]`: the place of each among the texts that `prepare` was given, or -1.
    """

    texts: Texts
    labels: scipy.sparse.csr_array
    weights: np.ndarray | None = None
    rows: np.ndarray | None = None

    @property
    def places(self) -> np.ndarray:
        """`rows`, where these are all the texts too."""
        return np.arange(len(self)) if self.rows is None else self.rows

    def __len__(self) -> int:
        return self.labels.shape[0]

    @property
    def counts(self) -> np.ndarray:
        """`[labels]`: the texts that have each."""
        return np.bincount(self.labels.indices, minlength=self.labels.shape[1])

    def take(self, rows: np.ndarray) -> Self:
        """Returns some of the texts."""
        weights = None if self.weights is None else self.weights[rows]
        return type(self)(self.texts.take(rows), self.labels[rows], weights, self.places[rows])

    def encoded(self, encoder: Encoder | None, progress: Progress) -> Self:
        """Returns these texts with their states, if there is an encoder."""
        return dataclasses.replace(self, texts=self.texts.encoded(encoder, progress))

    def joined(self, other: "Split") -> Self:
        """Returns these texts and then `other`."""
        labels = scipy.sparse.vstack([self.labels, other.labels], "csr", np.float32)
        weights = None
        if self.weights is not None or other.weights is not None:
            parts = [np.ones(len(s)) if s.weights is None else s.weights for s in (self, other)]
            weights = np.concatenate(parts)
        rows = np.append(self.places, np.full(len(other), -1))
        return type(self)(self.texts.joined(other.texts), labels, weights, rows)


@dataclasses.dataclass(frozen=True)
class Job:
    """One fit of one source.

    Attributes:
        training: What to learn from.
        validation: Other texts. None in the last fit of cross-validation, which has them all.
        labels: All the model's. Those that the splits' columns stand for come first.
        recipe: The architecture's.
        options: The plan's.
        encoder: The one whose states the texts have.
        seed: For anything random.
        strategy: Where a Keras model trains.
        checkpoint: Where a slow source keeps what it has finished.
        progress: Where to report.
        prepared: What the source's `prepare` returned.
        stop_after: With no validation, the epochs that were best in the other fits.
    """

    training: Split
    validation: Split | None
    labels: Labels
    recipe: Recipe
    options: Mapping[str, Any]
    encoder: Encoder | None
    seed: int
    strategy: tf.distribute.Strategy
    checkpoint: Checkpoint
    progress: Progress
    prepared: Any = None
    stop_after: int | None = None

    @functools.cached_property
    def trained(self) -> Labels:
        """The labels that have texts."""
        return self.labels.select(self.labels.codes[: self.training.labels.shape[1]])

    @property
    def states(self) -> States:
        """The training texts' states."""
        assert self.training.texts.states is not None
        return self.training.texts.states


def hits(labels: scipy.sparse.csr_array, candidates: np.ndarray) -> np.ndarray:
    """Returns whether each of `[texts, k]` candidates is among its text's `labels`."""
    texts, true = labels.nonzero()
    width = labels.shape[1] + 1  # So that a padding -1 is nobody's label.
    firsts = np.arange(len(candidates))[:, np.newaxis] * width
    return np.isin(firsts + candidates, texts.astype(np.int64) * width + true, kind="sort")
