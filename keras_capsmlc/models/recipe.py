"""What an architecture tells the trainer, and what the trainer tells it."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, Self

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
    """How one architecture is trained. With no arguments, it is the default model's blend.

    Attributes:
        source: The kind of source that scores alone: "network" or "ranker".
        model: The `ZooModel` or `Ranker` class that it trains.
        options: What differs from the defaults of the source, the model and the trainer. Users
            override these by the same names.
        loss: Makes a network's loss. None is binary cross-entropy, summed over labels.
    """

    source: str | None = None
    model: Any = None
    options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    loss: Callable[[], Any] | None = None

    @classmethod
    def of_network(cls, model: type, loss: Callable[[], Any] | None = None, **options: Any) -> Self:
        """Returns the recipe of a Keras model that reads token ids."""
        return cls("network", model, options, loss)

    @classmethod
    def of_ranker(cls, model: type, **options: Any) -> Self:
        """Returns the recipe of a model that a solver fits on tf-idf features."""
        return cls("ranker", model, options)
