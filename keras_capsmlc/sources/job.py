"""What the trainer gives a source to learn from."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Protocol, Self

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.labels import Labels
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.support.checkpoint import Checkpoint
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.text.encoders.encoder import Encoder
from keras_capsmlc.text.texts import Texts


@dataclasses.dataclass(frozen=True)
class Split:
    """Labelled texts.

    Attributes:
        texts: The texts.
        labels: `[texts, labels]`, 0 or 1, with every ancestor.
        weights: `[texts]`: how much each counts, where not all count as one text.
    """

    texts: Texts
    labels: scipy.sparse.csr_array
    weights: np.ndarray | None = None

    def __len__(self) -> int:
        return self.labels.shape[0]

    @property
    def counts(self) -> np.ndarray:
        """`[labels]`: the texts that have each."""
        return np.bincount(self.labels.indices, minlength=self.labels.shape[1])

    def take(self, rows: np.ndarray) -> Self:
        """Returns some of the texts."""
        weights = None if self.weights is None else self.weights[rows]
        return type(self)(self.texts.take(rows), self.labels[rows], weights)


class Shortlists(Protocol):
    """The first source's `[texts, k]` labels and scores, for a later source to train on."""

    def training(self, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns the training texts' best `width`, scored as if the texts had not been seen."""

    def validation(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the validation texts'."""


@dataclasses.dataclass(frozen=True)
class Job:
    """One fit of one source.

    Attributes:
        training: What to learn from.
        validation: What to choose settings on. None in cross-validation, where texts are too few
            to choose by.
        labels: The labels that the splits' columns stand for.
        recipe: The architecture's.
        options: The recipe's options, with the user's over them.
        given: The names of the options and the settings that the user gave.
        encoder: The one whose states the texts have.
        vectors: The path of a file of word vectors.
        previous: The source of this name in the model that training starts from.
        previous_labels: That source's labels.
        shortlists: From the first source.
        routed: The leading candidates that later sources score.
        seed: For anything random.
        strategy: Where a Keras model trains.
        checkpoint: Where a slow source keeps what it has finished.
        progress: Where to report.
    """

    training: Split
    validation: Split | None
    labels: Labels
    recipe: Recipe
    options: Mapping[str, Any]
    given: frozenset[str]
    encoder: Encoder | None
    vectors: str | None
    routed: int
    seed: int
    strategy: tf.distribute.Strategy
    checkpoint: Checkpoint
    progress: Progress
    previous: Any = None
    previous_labels: Labels = dataclasses.field(default_factory=Labels)
    shortlists: Shortlists | None = None

    def shared_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the places, now and in `previous`, of the labels that both have."""
        codes = (np.array(each.codes, object) for each in (self.labels, self.previous_labels))
        return np.intersect1d(*codes, return_indices=True)[1:]


def hits(labels: scipy.sparse.csr_array, candidates: np.ndarray) -> np.ndarray:
    """Returns whether each of `[texts, k]` candidates is among its text's `labels`."""
    texts, true = labels.nonzero()
    width = labels.shape[1] + 1  # So that a padding -1 is nobody's label.
    firsts = np.arange(len(candidates))[:, np.newaxis] * width
    return np.isin(firsts + candidates, texts.astype(np.int64) * width + true, kind="sort")
