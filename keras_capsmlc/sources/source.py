"""What every source of scores does."""

import dataclasses
import json
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.sources.job import Job, Shortlists
from keras_capsmlc.support.options import declared_by
from keras_capsmlc.text.batch import Batch

MOST_FLAT_LABELS = 1_000
"""The most labels for a source whose cost grows with all of them."""


class Candidates(NamedTuple):
    """Each text's likeliest labels, best first, from a model's first source.

    Attributes:
        labels: `[batch, k]` int32, distinct within a row, and -1 where there are fewer.
        scores: `[batch, k]`, finite.
    """

    labels: Any
    scores: Any


class Fitted(NamedTuple):
    """What fitting a source gives.

    Attributes:
        source: The source.
        shortlists: If it is a first source, what later ones train on.
        history: If it has epochs, each one's `epoch`, `loss` and validation `nDCG@5`.
        stopped: Why its training ended before its time, if it did.
    """

    source: "Source"
    shortlists: Shortlists | None = None
    history: tuple[dict[str, Any], ...] = ()
    stopped: BaseException | None = None


@dataclasses.dataclass(frozen=True)
class NoOptions:
    """For a source that has none."""


class Source(keras.layers.Layer):
    """The base of the things that score labels.

    A model's first source ranks the labels, and each later one scores the leading candidates.
    The blend then weighs the scores, so they need only be about linear in the log-odds.

    A source makes all its weights in a constructor whose arguments JSON can hold, and keeps each
    in an attribute, by which it is saved. It uses stock TensorFlow ops alone, and no text's score
    depends on the rest of the batch.

    Args:
        **config: The subclass's arguments, for `get_config`.

    Attributes:
        Options: A dataclass of what users may set, with the defaults.
        is_capsules: Whether the option `capsules=false` leaves it out.
        is_slow: Whether it takes so long that cross-validation should have fewer folds.
        reads_vectors: Whether it can start from a file of word vectors.
        is_linear: Whether, as a first source, it is the linear baseline.
        has_evidence: Whether it has `evidence`. If the first source has none, a model is explained
            by deleting words.
        adding_to_shortlist: The outputs that are the first source's score plus a term of their own.
    """

    Options: ClassVar[type] = NoOptions
    is_capsules: ClassVar[bool] = False
    is_slow: ClassVar[bool] = False
    reads_vectors: ClassVar[bool] = False
    adding_to_shortlist: ClassVar[tuple[str, ...]] = ()
    is_linear, has_evidence = False, True

    def __init__(self, **config: Any) -> None:
        super().__init__(dtype="float32")
        self._config = json.dumps(config)  # As text, since Keras would wrap a dictionary.
        self.built = True

    @classmethod
    def option_types(cls, recipe: Recipe) -> dict[str, Any]:
        """Returns the type of each of its options."""
        return declared_by(cls.Options)

    @classmethod
    def suits(cls, job: Job) -> bool:
        """Whether it is worth its cost here. An option with the source's name overrules this."""
        return True

    @classmethod
    def can_fit(cls, job: Job) -> bool:
        """Whether the job has what it needs, such as an encoder."""
        return True

    @classmethod
    def fit(cls, job: Job) -> Fitted:
        """Learns from the job's texts, starting from `job.previous` if it can."""
        raise NotImplementedError

    def rank(self, batch: Batch) -> Candidates:
        """Ranks the labels. Only a first source need do so."""
        raise NotImplementedError

    def score(self, batch: Batch, candidates: Candidates) -> Mapping[str, tf.Tensor]:
        """Returns `[batch, k]` scores under each of its outputs' names. No label is -1."""
        raise NotImplementedError

    def evidence(self, batch: Batch, labels: tf.Tensor) -> Mapping[str, tf.Tensor]:
        """Returns what each word adds to an output for its text's `[batch, k]` labels.

        Returns:
            `[words, k]`, for each output that words account for. A first source's is "score".
        """
        raise NotImplementedError

    def label_vectors(self) -> np.ndarray | None:
        """Returns a `[labels, d]` vector for each label, if it learns any."""
        return None

    def get_config(self) -> dict[str, Any]:
        return json.loads(self._config)

    def _table(self, shape: tuple[int, ...], dtype: str = "float32") -> keras.Variable:
        """Returns a weight for `fit` or a saved model to fill."""
        return self.add_weight(shape, "zeros", dtype, trainable=False, autocast=False)
