"""Right, chosen and true labels, counted for each label or text, and the F1 that follows."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class MicroScores:
    """Precision, recall and F1 over a pool of labels. Each is `None` where it would be 0/0.

    Args:
        precision: Right labels over chosen labels.
        recall: Right labels over true labels.
        f1: Twice the right labels over chosen plus true labels.
        support: The number of true labels.
        size: The number of texts, or of distinct labels, that were pooled.

    Example:

    >>> Matches(right=np.array([1]), chosen=np.array([1]), true=np.array([4])).micro()
    MicroScores(precision=1.0, recall=0.25, f1=0.4, support=4, size=1)
    """

    precision: float | None
    recall: float | None
    f1: float | None
    support: int
    size: int


@dataclass(frozen=True, eq=False)
class Matches:
    """How many labels were `right`, `chosen` and `true`, for each label or for each text."""

    right: np.ndarray
    chosen: np.ndarray
    true: np.ndarray

    @classmethod
    def by_label(cls, chosen: sparse.csr_array, true: sparse.csr_array) -> "Matches":
        """Counts down the columns of two bool `[texts, labels]` matrices."""
        return cls(chosen.multiply(true).sum(axis=0), chosen.sum(axis=0), true.sum(axis=0))

    @classmethod
    def by_text(cls, chosen: sparse.csr_array, true: sparse.csr_array) -> "Matches":
        """Counts along the rows of two bool `[texts, labels]` matrices."""
        return cls(chosen.multiply(true).sum(axis=1), chosen.sum(axis=1), true.sum(axis=1))

    @property
    def f1(self) -> np.ndarray:
        """Each entry's F1, and 0 where nothing is chosen or true."""
        return 2 * self.right / np.maximum(self.chosen + self.true, 1)

    @property
    def exact(self) -> np.ndarray:
        """Whether each entry's chosen labels are exactly its true ones."""
        return (self.right == self.chosen) & (self.right == self.true)

    def micro(self, where: np.ndarray | None = None) -> MicroScores:
        """Pools the entries where `where` is true, or all of them."""
        pool = slice(None) if where is None else where
        right, chosen, true = (int(c[pool].sum()) for c in (self.right, self.chosen, self.true))
        return MicroScores(
            precision=right / chosen if chosen else None,
            recall=right / true if true else None,
            f1=2 * right / (chosen + true) if chosen + true else None,
            support=true,
            size=len(self.true[pool]),
        )

    def macro_f1(self, where: np.ndarray | None = None) -> float | None:
        """The mean F1 of the entries that have a true label, within `where` if it is given."""
        present = self.true > 0 if where is None else where & (self.true > 0)
        return float(self.f1[present].mean()) if present.any() else None
