"""The true labels of some texts, in the model's numbering."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from keras_capsmlc.evaluation.ranking import PADDING, Ranking

_MOST_NAMED = 10
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class Truth:
    """Which labels each text has. Build one with `Truth.of`.

    Args:
        matrix: bool `[n, len(names)]`, sparse.
        names: The model's classes, then the labels that only these texts have.
        train_counts: `[len(names)]`. Training texts for each label.
        num_classes: How many of `names` the model has.

    Example:

    >>> Truth.of([["b"], ["a", "b"]], ["a", "b"], train_counts=[1, 9]).support.tolist()
    [1, 2]
    """

    matrix: sparse.csr_array
    names: tuple[str, ...]
    train_counts: np.ndarray
    num_classes: int

    @classmethod
    def of(
        cls, label_lists: Iterable[Iterable[str]], classes: Iterable[str], train_counts: ArrayLike
    ) -> "Truth":
        """Numbers the labels. Those that the model lacks count as missed, with one warning.

        Args:
            label_lists: Each text's label names.
            classes: The model's label names.
            train_counts: The number of training texts for each of `classes`.

        Returns:
            The texts' labels.
        """
        known = dict.fromkeys(map(str, classes))
        counts = np.asarray(train_counts, np.int64)
        if counts.shape != (len(known),):
            raise ValueError(
                f"Expected one training count for each of {len(known)} distinct classes. "
                f"Received: train_counts of shape {counts.shape}"
            )
        matrix, names = label_matrix(label_lists, known)
        if unknown := sorted(names[len(known) :]):
            warnings.warn(_unknown_message(unknown), stacklevel=2)
        return cls(matrix, names, np.pad(counts, (0, len(unknown))), len(known))

    def __len__(self) -> int:
        return self.matrix.shape[0]

    @cached_property
    def label_lists(self) -> list[list[str]]:
        """Each text's labels, in alphabetical order."""
        return [sorted(self.names[label] for label in row) for row in self.matrix.tolil().rows]

    @property
    def sizes(self) -> np.ndarray:
        """`[n]`. How many labels each text has."""
        return np.diff(self.matrix.indptr)

    @property
    def support(self) -> np.ndarray:
        """`[len(names)]`. How many of these texts have each label."""
        return np.bincount(self.matrix.indices, minlength=len(self.names))

    @property
    def tail(self) -> np.ndarray:
        """bool `[len(names)]`. Labels with fewer training texts than the mean trained label."""
        trained = self.train_counts[self.train_counts > 0]
        return self.train_counts < (trained.mean() if trained.size else 0)

    def hits(self, ranking: Ranking, k: int | None = None) -> np.ndarray:
        """Marks the ranked labels that are true.

        Args:
            ranking: The model's answers.
            k: How many places to look at. By default, all.

        Returns:
            bool `[n, k]`.
        """
        self._check(ranking)
        labels = ranking.labels[:, :k]
        hits = np.zeros(labels.shape, bool)
        step = max(1, _CELLS_AT_ONCE // max(1, labels.shape[1]))
        for start in range(0, len(labels), step):
            block = labels[start : start + step]
            rows, places = np.nonzero(block != PADDING)
            if rows.size:
                hits[start + rows, places] = self.matrix[start + rows, block[rows, places]]
        return hits

    def chosen(self, ranking: Ranking) -> sparse.csr_array:
        """Marks the labels that a model chose.

        Args:
            ranking: The model's answers.

        Returns:
            A matrix like `matrix`.
        """
        self._check(ranking)
        rows, places = np.nonzero(ranking.selected)
        cells = rows, ranking.labels[rows, places]
        return sparse.csr_array((np.ones(len(rows), bool), cells), shape=self.matrix.shape)

    def _check(self, ranking: Ranking) -> None:
        if len(ranking) != len(self):
            raise ValueError(
                f"Expected a ranking of {len(self)} texts. Received: {len(ranking)} texts"
            )


def label_matrix(
    label_lists: Iterable[Iterable[str]], first: Iterable[str]
) -> tuple[sparse.csr_array, tuple[str, ...]]:
    """Returns bool `[lists, labels]`, and its columns' labels: the `first`, and then any others."""
    columns = {name: column for column, name in enumerate(first)}
    indices: list[int] = []
    ends = [0]
    for labels in label_lists:
        indices += sorted({columns.setdefault(str(name), len(columns)) for name in labels})
        ends.append(len(indices))
    cells = np.ones(len(indices), bool), indices, ends
    return sparse.csr_array(cells, shape=(len(ends) - 1, len(columns))), tuple(columns)


def _unknown_message(names: Sequence[str]) -> str:
    listed = ", ".join(repr(name) for name in names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        listed += f" and {len(names) - _MOST_NAMED:,} more"
    if len(names) == 1:
        return f"The model lacks 1 label in these texts, which counts as missed: {listed}."
    return f"The model lacks {len(names):,} labels in these texts, which count as missed: {listed}."
