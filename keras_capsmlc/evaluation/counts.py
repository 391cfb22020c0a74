"""Precision, recall and F1: overall, and on parts of the data as Aly et al. report them."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from keras_capsmlc.evaluation.ranking import Ranking
from keras_capsmlc.evaluation.truth import Truth, label_matrix
from keras_capsmlc.hierarchy import Hierarchy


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
    def by_label(cls, ranking: Ranking, truth: Truth, axis: int = 0) -> "Matches":
        """Counts for each of `truth.names`."""
        chosen, true = truth.chosen(ranking), truth.matrix
        return cls(*(matrix.sum(axis=axis) for matrix in (chosen.multiply(true), chosen, true)))

    @classmethod
    def by_text(cls, ranking: Ranking, truth: Truth) -> "Matches":
        """Counts for each text."""
        return cls.by_label(ranking, truth, axis=1)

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


def micro_scores(ranking: Ranking, truth: Truth) -> MicroScores:
    """Pools the labels of all the texts.

    Args:
        ranking: The model's answers.
        truth: The true labels.

    Returns:
        Their precision, recall and F1.
    """
    return Matches.by_text(ranking, truth).micro()


def by_level(ranking: Ranking, truth: Truth, hierarchy: Hierarchy) -> dict[int, MicroScores]:
    """Scores each level of a hierarchy.

    Args:
        ranking: The model's answers.
        truth: The true labels.
        hierarchy: The label graph.

    Returns:
        The scores by level. Level 1 holds the labels that have no parent.
    """
    levels = np.array([hierarchy.depth(name) + 1 for name in truth.names])
    counts = Matches.by_label(ranking, truth)
    return {level: counts.micro(levels == level) for level in np.unique(levels).tolist()}


def by_label_count(ranking: Ranking, truth: Truth) -> dict[int, MicroScores]:
    """Groups the texts by their number of true labels.

    Args:
        ranking: The model's answers.
        truth: The true labels.

    Returns:
        The scores by that number.
    """
    counts = Matches.by_text(ranking, truth)
    return {size: counts.micro(counts.true == size) for size in np.unique(counts.true).tolist()}


def by_combination(
    ranking: Ranking, truth: Truth, train_label_lists: Iterable[Iterable[str]]
) -> dict[str, MicroScores]:
    """Groups the texts by whether a training text had exactly their set of labels.

    Args:
        ranking: The model's answers.
        truth: The true labels.
        train_label_lists: Each training text's labels.

    Returns:
        The scores under `"seen"` and `"unseen"`.
    """
    trained = {frozenset(labels) for labels in train_label_lists}
    seen = np.array([frozenset(labels) in trained for labels in truth.label_lists], bool)
    counts = Matches.by_text(ranking, truth)
    return {"seen": counts.micro(seen), "unseen": counts.micro(~seen)}


def hierarchical_scores(ranking: Ranking, truth: Truth, hierarchy: Hierarchy) -> MicroScores:
    """Scores after every ancestor is added to both the chosen labels and the true ones.

    Args:
        ranking: The model's answers.
        truth: The true labels.
        hierarchy: The label graph.

    Returns:
        Precision, recall and F1, in which a wrong sibling earns the credit of its parents.
    """
    closure, _ = label_matrix(([name, *hierarchy.ancestors(name)] for name in truth.names), ())
    chosen, true = truth.chosen(ranking) @ closure, truth.matrix @ closure
    return Matches(*(x.sum(axis=1) for x in (chosen.multiply(true), chosen, true))).micro()
