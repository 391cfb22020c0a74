import dataclasses
from typing import Annotated

from keras_capsmlc.support.options import AtLeast


@dataclasses.dataclass(frozen=True)
class NetworkOptions:
    """What a network reads, and how it trains.

    Attributes:
        max_length: The most tokens that it reads from a text.
        max_vocabulary: The most words that get a token id. Other words are dropped.
        min_count: A word needs this many training texts to get a token id.
        max_share: A word in more than this share of them, and in over 200, gets none.
        stop_words: False leaves English stop words out.
        svd_start: Whether the word table starts from an SVD of the training texts' words.
        compact: Whether the word table is stored in 8 bits.
        batch_size: Texts in one step, over all replicas.
        max_steps: Doubles `batch_size`, up to 512, until an epoch has at most this many steps.
        epochs: The most passes over the training texts.
        min_steps: Raises `epochs` until training has this many steps, for small corpora.
        patience: Epochs without a better validation score before training stops.
        learning_rate: Adam's, at the start.
        decay: Multiplies the rate after each epoch. None lowers it linearly to zero.
        lazy: Whether Adam skips the rows of a table that a batch does not read.
        word_dropout: The share of tokens left out of a training text; less from a short one.
        mixed_precision: Whether training computes in bfloat16 outside the geometry.
    """

    max_length: int = 256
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
    patience: int = 3
    learning_rate: Annotated[float, AtLeast(1e-12)] = 1e-3
    decay: Annotated[float | None, AtLeast(1e-6)] = None
    lazy: bool = True
    word_dropout: float = 0.0
    mixed_precision: bool = False
