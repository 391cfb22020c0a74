"""What the trainer gives a source to learn from."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Protocol, Self

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.labels import Labels
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.support.checkpoint import Checkpoint
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.text.label_states import label_meanings
from keras_capsmlc.text.states import States
from keras_capsmlc.text.texts import Texts

FEW_TEXTS = 2_000
"""Up to this many labelled texts are a small corpus."""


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

    def joined(self, other: "Split") -> Self:
        """Returns these texts and then `other`."""
        labels = scipy.sparse.vstack([self.labels, other.labels], "csr", np.float32)
        weights = None
        if self.weights is not None or other.weights is not None:
            parts = [np.ones(len(s)) if s.weights is None else s.weights for s in (self, other)]
            weights = np.concatenate(parts)
        return type(self)(self.texts.joined(other.texts), labels, weights)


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
        validation: Other texts. None in the last fit of cross-validation, which has them all.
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
        cross_validated: Whether it is one of several fits that should have the same settings.
        stop_after: With no validation, the epochs that were best in the other fits.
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
    cross_validated: bool = False
    stop_after: int | None = None
    _made: dict[str, Any] = dataclasses.field(default_factory=dict)

    @property
    def states(self) -> States:
        """The training texts' states."""
        assert self.training.texts.states is not None
        return self.training.texts.states

    @property
    def meanings(self) -> np.ndarray:
        """The encoder's `[labels, width]` unit vectors of the labels' words."""
        encoder = self.encoder
        assert encoder is not None
        return self.once("meanings", lambda: label_meanings(self.labels, encoder))

    def once(self, name: str, make: Callable[[], Any]) -> Any:
        """Makes what depends on the labels and the encoder alone, once for all of a run's fits."""
        key = f"{name} {id(self.encoder)}"
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def shared_labels(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the places, now and in `previous`, of the labels that both have."""
        new, old = (np.array(each.codes, object) for each in (self.labels, self.previous_labels))
        return np.intersect1d(new, old, return_indices=True)[1:]


def hits(labels: scipy.sparse.csr_array, candidates: np.ndarray) -> np.ndarray:
    """Returns whether each of `[texts, k]` candidates is among its text's `labels`."""
    texts, true = labels.nonzero()
    width = labels.shape[1] + 1  # So that a padding -1 is nobody's label.
    firsts = np.arange(len(candidates))[:, np.newaxis] * width
    return np.isin(firsts + candidates, texts.astype(np.int64) * width + true, kind="sort")
