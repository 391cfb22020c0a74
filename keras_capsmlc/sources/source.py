"""What every source of scores does."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.labels import Labels
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.sources.split import Split
from keras_capsmlc.support.checkpoint import Checkpoint
from keras_capsmlc.support.options import declared_by
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.text.batch import Batch


class Candidates(NamedTuple):
    """Each text's likeliest labels.

    Attributes:
        labels: `[batch, k]` int32, distinct within a row, and -1 where there are fewer.
        scores: `[batch, k]`, finite, from the model's first source.
    """

    labels: Any
    scores: Any

    def scores_of(self, labels: tf.Tensor) -> tf.Tensor:
        """Returns the scores of `[batch, n]` labels. One that is not here scores below the last."""
        ranked = self.scores[:, tf.newaxis]
        floor = tf.minimum(tf.reduce_min(ranked, axis=2, keepdims=True), 0) - 1
        found = tf.where(labels[..., tf.newaxis] == self.labels[:, tf.newaxis], ranked, floor)
        return tf.maximum(tf.reduce_max(found, axis=2), floor[..., 0])


class Fitted(NamedTuple):
    """What fitting a source gives.

    Attributes:
        source: The source.
        history: If it has epochs, each one's `epoch`, `loss` and validation `nDCG@5`.
        stopped: Why its training ended before its time, if it did.
    """

    source: "Source"
    history: tuple[dict[str, Any], ...] = ()
    stopped: BaseException | None = None


class Fold(NamedTuple):
    """The texts of one fit: a fold of cross-validation, or the last fit, which the model keeps.

    Attributes:
        training: What to learn from.
        validation: The texts that are held out. None in a last fit that has them all.
        checkpoint: Where a slow source keeps what it has finished.
        progress: Where to report.
    """

    training: Split
    validation: Split | None
    checkpoint: Checkpoint
    progress: Progress


class Setup(NamedTuple):
    """What is the same for every fit of a model.

    Attributes:
        labels: All the model's.
        trained: Those that have texts. They come first, and are the splits' columns.
        recipe: The architecture's.
        options: The plan's.
        encoder: The one whose states the texts have.
        seed: For anything random.
        strategy: Where a Keras model trains.
    """

    labels: Labels
    trained: Labels
    recipe: Recipe
    options: Mapping[str, Any]
    encoder: Any
    seed: int
    strategy: tf.distribute.Strategy


class Source(keras.layers.Layer):
    """The base of the things that propose labels for a text, score them, or both.

    A model's first source ranks the labels that have texts. Its best, and those that any other
    source proposes, are the text's candidates, and every source scores them all. The blend then
    weighs the scores, so they need only be about linear in the log-odds.

    A source makes all its weights in a constructor whose arguments JSON can hold, and keeps each
    in an attribute, by which it is saved. It uses stock TensorFlow ops alone, no text's score
    depends on the rest of the batch, and it stores nothing for a single text.

    Args:
        **config: The subclass's arguments, for `get_config`.

    Attributes:
        Options: A dataclass of what users may set, with the defaults.
        is_capsules: Whether the option `capsules=false` leaves it out.
        is_slow: Whether it takes so long that cross-validation should have fewer folds.
        needs_encoder: Whether it learns from an encoder's states.
        reads_vectors: Whether it can start from a file of word vectors.
        most_texts: The most that it can learn from.
        by_name: The outputs that are zero-shot: they hold for a label with no texts. A source that
            has any is made by `of_names` where there are no texts, and when the vocabulary changes.
        details: The outputs that are no scores, and that only the blend's network reads.
        adding_to_shortlist: The outputs that are the first source's score plus a term of their own.
        is_linear: Whether, as a first source, it is the linear baseline.
        has_evidence: Whether it has `evidence`. If the first source has none, a model is explained
            by deleting words.
        num_labels: The labels that it can score. None is those that have texts, which come first.
    """

    Options: ClassVar[type] = object
    is_capsules: ClassVar[bool] = False
    is_slow: ClassVar[bool] = False
    needs_encoder: ClassVar[bool] = False
    reads_vectors: ClassVar[bool] = False
    most_texts: ClassVar[float] = math.inf
    by_name: ClassVar[tuple[str, ...]] = ()
    details: ClassVar[tuple[str, ...]] = ()
    adding_to_shortlist: ClassVar[tuple[str, ...]] = ()
    is_linear, has_evidence = False, True
    num_labels: int | None = None

    def __init__(self, **config: Any) -> None:
        super().__init__(dtype="float32")
        self._config = json.dumps(config)  # As text, since Keras would wrap a dictionary.
        self.built = True

    @classmethod
    def option_types(cls, recipe: Recipe) -> dict[str, Any]:
        """Returns the type of each of its options."""
        return declared_by(cls.Options)

    @classmethod
    def most_pseudo_labelled(cls, options: Mapping[str, Any]) -> float:
        """Returns the most texts that it takes, counting those with pseudo-labels."""
        return cls.most_texts

    @classmethod
    def of_names(
        cls, labels: Labels, encoder: Encoder | None, options: Mapping[str, Any], earlier: Any
    ) -> "Source":
        """Reads the labels' own words, and keeps what the `earlier` source, if any, learned."""
        raise NotImplementedError

    @classmethod
    def fit(cls, training: Split, folds: Sequence[Fold], setup: Setup) -> Iterator[Fitted]:
        """Yields a source for each fold in turn. What they share comes of all `training` texts."""
        raise NotImplementedError

    def rank(self, batch: Batch) -> Candidates:
        """Ranks the labels, best first. Only a first source need do so."""
        raise NotImplementedError

    def propose(self, batch: Batch) -> tf.Tensor | None:
        """Returns `[batch, n]` labels to add to the candidates, with -1 for none."""
        return None

    def score(self, batch: Batch, candidates: Candidates) -> Mapping[str, tf.Tensor]:
        """Returns `[batch, k]` scores under each of its outputs' names. No label is -1."""
        raise NotImplementedError

    def evidence(self, batch: Batch, labels: tf.Tensor) -> Mapping[str, tf.Tensor]:
        """Returns what each word adds to an output for its text's `[batch, k]` labels.

        Returns:
            `[words, k]`, for each output that words account for. A first source's is "score".
        """
        raise NotImplementedError

    def familiarity(self, batch: Batch) -> Mapping[str, tf.Tensor]:
        """Returns `[batch]` measures, by name, that are low for a text on no known topic."""
        return {}

    def label_vectors(self) -> np.ndarray | None:
        """Returns a `[labels, d]` vector for each label, if it learns any."""
        return None

    def get_config(self) -> dict[str, Any]:
        return json.loads(self._config)

    def _table(self, shape: tuple[int, ...], dtype: str = "float32") -> keras.Variable:
        """Returns a weight for `fit` or a saved model to fill."""
        return self.add_weight(shape, "zeros", dtype, trainable=False, autocast=False)
