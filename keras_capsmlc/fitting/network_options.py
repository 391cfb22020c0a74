import dataclasses
import math
from typing import Annotated, Self

from keras_capsmlc.support.options import AtLeast

# On a small corpus, an epoch is too few steps to show a gain or its absence.
_STEPS_THAT_COUNT = 60


@dataclasses.dataclass(frozen=True)
class NetworkOptions:
    """What a network reads, and how it trains.

    Attributes:
        max_length: The most words that it reads from a text.
        bag: Whether it reads each token once, and a long document's key passages first.
        stems: The most further tokens that are the first or the last five letters of a long word.
        pairs: The most further tokens that are pairs of words.
        max_vocabulary: The most tokens that get an id. Others are dropped.
        min_count: A word needs this many training texts to get a token id.
        max_share: A word in more than this share of them, and in over 200, gets none.
        stop_words: False leaves English stop words out.
        svd_start: Whether the word table starts from an SVD of the training texts' words.
        compact: Whether the word table is stored in 8 bits.
        batch_size: Texts in one step, over all replicas.
        max_steps: Doubles `batch_size`, up to 512, until an epoch has at most this many steps.
        epochs: The most passes over the training texts.
        min_steps: Raises `epochs` until training has this many steps, for small corpora.
        steps_per_label: Raises a `min_steps` above 0 by so many for each label.
        most_passes: The most epochs that `min_steps` may ask for.
        patience: Epochs without a better validation score before training stops.
        learning_rate: Adam's highest.
        decay: Multiplies the rate after each epoch. None lowers it linearly to zero.
        lazy: Whether Adam skips the rows of a table that a batch does not read.
        table_gain: If set, the word table learns as by Adagrad, at this many times the rate.
        weight_decay: Each step shrinks the other weights by this times the rate, or by less, in
            proportion, where there are over 1,000 steps.
        word_dropout: The share of tokens left out of a training text; less from a short one.
        mixed_precision: Whether training computes in bfloat16 outside the geometry.
    """

    max_length: int = 256
    bag: bool = False
    stems: Annotated[int, AtLeast(0)] = 0
    pairs: Annotated[int, AtLeast(0)] = 0
    max_vocabulary: int = 100_000
    min_count: int = 2
    max_share: float = 1.0
    stop_words: bool = True
    svd_start: bool = False
    compact: bool = False

    batch_size: int = 32
    max_steps: int | None = None
    epochs: int = 10
    min_steps: Annotated[int, AtLeast(0)] = 1_000
    steps_per_label: float = 0.0
    most_passes: int = 60
    patience: int = 3
    learning_rate: Annotated[float, AtLeast(1e-12)] = 1e-3
    decay: Annotated[float | None, AtLeast(1e-6)] = None
    lazy: bool = True
    table_gain: float | None = None
    weight_decay: float = 0.0
    word_dropout: float = 0.0
    mixed_precision: bool = False

    def epochs_for(self, steps: int, num_labels: int) -> int:
        """Returns `epochs`, or more if so many `steps` in each would not make `min_steps`."""
        least = self.min_steps and self.min_steps + self.steps_per_label * num_labels
        return max(self.epochs, min(math.ceil(least / steps), self.most_passes))

    def patience_for(self, steps: int) -> int:
        """Returns `patience`, counting epochs of few `steps` as parts of one."""
        return self.patience * min(math.ceil(_STEPS_THAT_COUNT / steps), 5)

    def when_held(self) -> Self:
        """Returns these with the larger batches that need no gradient."""
        return dataclasses.replace(self, batch_size=2 * self.batch_size, max_steps=None)
