"""What an architecture tells the trainer, and what the trainer tells it."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import scipy.sparse


@dataclasses.dataclass(frozen=True)
class Task:
    """A training set, as far as a model's constructor may know it.

    Attributes:
        labels: `[texts, num_labels]`, 1 where a training text has a label.
        levels: Each label's depth in the hierarchy: 0 for a root, or with no hierarchy.
        vocabulary_size: The number of token ids, padding included.
        max_length: The most tokens that a text will have.
        seed: For anything random.
    """

    labels: scipy.sparse.csr_array
    levels: list[int]
    vocabulary_size: int
    max_length: int
    seed: int

    @property
    def num_labels(self) -> int:
        return self.labels.shape[1]

    def log_odds(self) -> np.ndarray:
        """Returns each label's smoothed log-odds in the training texts: where its bias starts."""
        counts = self.labels.sum(axis=0, dtype=np.float64)
        return np.log((counts + 0.5) / (self.labels.shape[0] - counts + 0.5))


@dataclasses.dataclass(frozen=True)
class Recipe:
    """How one architecture is trained. Users override its numbers through `options`.

    A recipe has a `network` that reads token ids, a `ranker` that reads tf-idf features, or
    both. With both, the ranker shortlists labels for the network and their logits are joined.

    Attributes:
        network: A `ZooModel` class.
        ranker: A `Ranker` class.
        arguments: Options for the network's constructor and for `Ranker.fit`, each of which
            gets those that it names.
        with_encoder: Options that take the place of the recipe's own when there is an encoder.
        max_length: The most tokens that the network reads from a text.
        max_vocabulary: The most words that get a token id. Other words are dropped.
        min_count: A word needs this many training texts to get a token id.
        max_share: A word in more than this share of them, and in over 200, gets none.
        stop_words: False leaves English stop words out of the tokens and the word features.
        bigrams: The weight of word bigrams among the tf-idf features; words have 1.
        characters: The weight of character 4-grams among them.
        max_features: The most tf-idf features of each of those three kinds.
        relevance: Each feature's idf is multiplied by what it says about the labels, to this power.
        label_names: A linear layer starts from each label's name, as a text, times this.
        loss: Makes the network's loss. None is binary cross-entropy, summed over labels.
        batch_size: Texts in one step, over all replicas.
        max_steps: Doubles `batch_size`, up to 512, until an epoch has at most this many steps.
        epochs: The most passes over the training texts.
        min_steps: Raises `epochs` until training has this many steps, for small corpora.
        patience: Epochs without a better validation score before training stops.
        learning_rate: Adam's, at the start.
        decay: Multiplies the rate after each epoch. None lowers it linearly to zero.
        lazy: Whether Adam skips the rows of the word table that a batch does not read.
        word_dropout: The share of tokens left out of a training text; less from a short one.
        mixed_precision: Whether training computes in bfloat16 outside the geometry.
        svd_start: Whether the word table starts from an SVD of the training texts' words.
        routed: The shortlisted labels that the network scores for each text.
        routed_in_training: The same, in training. A quarter of them are drawn at random.
        capsules: False drops the network from a recipe that has a ranker too.
        rich_calibration: Whether calibration reads a label's frequency and its rivals' scores.
            Otherwise it is Platt scaling, which leaves the ranking as it is.
        compact: Whether the word table is stored in 8 bits.
        correction: How predictions are made to fit the hierarchy; see `Hierarchy.correct`.
    """

    network: Any = None
    ranker: Any = None
    arguments: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    with_encoder: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    max_length: int = 256
    max_vocabulary: int = 100_000
    min_count: int = 2
    max_share: float = 1.0
    stop_words: bool = True
    bigrams: float = 0.0
    characters: float = 0.0
    max_features: int = 500_000
    relevance: float = 0.0
    label_names: float = 0.0

    loss: Callable[[], Any] | None = None
    batch_size: int = 32
    max_steps: int | None = None
    epochs: int = 10
    min_steps: int = 1_000
    patience: int = 3
    learning_rate: float = 1e-3
    decay: float | None = None
    lazy: bool = True
    word_dropout: float = 0.0
    mixed_precision: bool = False
    svd_start: bool = False

    routed: int = 96
    routed_in_training: int = 64
    capsules: bool = True
    rich_calibration: bool = False
    compact: bool = False
    correction: str = "extension"

    @property
    def drawn_in_training(self) -> int:
        return self.routed_in_training // 4
