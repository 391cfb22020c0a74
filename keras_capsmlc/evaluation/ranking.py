"""A model's answers: each text's best labels, their scores, and which of them are chosen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from keras_capsmlc.evaluation.operating_point import OperatingPoint

PADDING = -1
REVIEW_REASONS = (
    "",
    "no text",
    "unread pages",
    "cut",
    "unfamiliar",
    "no label",
    "doubtful",
    "unmeasured",
)
"""Why a person should see a text. Where several hold, the first is given."""


def ranking_width(num_labels: int) -> int:
    """Returns the labels that a text's ranking holds: all of up to 1,000, or else its best 100."""
    return num_labels if num_labels <= 1_000 else 100


@dataclass(frozen=True, eq=False)
class Ranking:
    """The best `k` labels of each of `n` texts, best first.

    A parent comes before its children, so any prefix of a row agrees with the hierarchy.

    Args:
        labels: int32 `[n, k]`. Indices into the model's classes; -1 pads the end of a row.
        scores: float32 `[n, k]`. The labels' probabilities.
        selected: bool `[n, k]`. The labels that the model chooses. Padding is never chosen.
        doubt: float32 `[n]`. 1 minus the F1 that the probabilities expect of each answer. For a
            single label it is the chance that it is wrong, and for no label that there is one.
        review_reason: `[n]` strings from `REVIEW_REASONS`. A model's ranking has this and `doubt`.

    Example:

    >>> Ranking.from_dense([[0.1, 0.9, 0.6], [0.3, 0.2, 0.1]]).chosen(["a", "b", "c"])
    [['b', 'c'], ['a']]
    """

    labels: np.ndarray
    scores: np.ndarray
    selected: np.ndarray
    doubt: np.ndarray | None = None
    review_reason: np.ndarray | None = None

    def __post_init__(self) -> None:
        labels = np.asarray(self.labels, np.int32)
        scores = np.asarray(self.scores, np.float32)
        selected = np.asarray(self.selected, bool)
        if labels.ndim != 2 or not labels.shape == scores.shape == selected.shape:
            raise ValueError(
                "Expected labels, scores and selected of one shape [n, k]. Received: "
                f"labels={labels.shape}, scores={scores.shape}, selected={selected.shape}"
            )
        object.__setattr__(self, "labels", labels)
        object.__setattr__(self, "scores", scores)
        object.__setattr__(self, "selected", selected & (labels != PADDING))

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def needs_review(self) -> np.ndarray | None:
        """bool `[n]`. Whether a text has a `review_reason`."""
        return None if self.review_reason is None else self.review_reason != ""

    @classmethod
    def from_dense(
        cls, scores: ArrayLike, threshold: float = 0.5, k: int | None = None
    ) -> "Ranking":
        """Ranks a full table of scores. Equal scores keep the order of their columns.

        Args:
            scores: `[n, classes]`.
            threshold: Labels that score at least this are chosen, and so is each text's best.
            k: How many labels to keep. By default, `ranking_width`.

        Returns:
            Each text's best `k` labels.
        """
        dense = np.asarray(scores, np.float32)
        if dense.ndim != 2:
            raise ValueError(f"Expected scores of shape [n, classes]. Received: {dense.shape}")
        if k is None:
            k = ranking_width(dense.shape[1])
        elif k < 1:
            raise ValueError(f"Expected k to be at least 1. Received: k={k}")
        labels = _best_columns(dense, k)
        best = np.take_along_axis(dense, labels, axis=1)
        return cls(labels, best, OperatingPoint(threshold).select(best))

    def chosen(self, classes: Sequence[str]) -> list[list[str]]:
        """Names the chosen labels.

        Args:
            classes: The model's labels.

        Returns:
            Each text's, best first.
        """
        names = [str(classes[label]) for label in self.labels[self.selected].tolist()]
        ends = np.cumsum(self.selected.sum(axis=1)).tolist()
        return [names[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _best_columns(scores: np.ndarray, k: int) -> np.ndarray:
    """The first `k` columns of a stable descending sort, without sorting the rest."""
    if k >= scores.shape[1] or np.isnan(scores).any():
        return np.argsort(-scores, axis=1, kind="stable")[:, :k]
    cut = np.partition(scores, -k, axis=1)[:, -k, None]
    keep, tied = scores > cut, scores == cut
    room = k - keep.sum(axis=1, keepdims=True)
    keep |= tied & (np.cumsum(tied, axis=1, dtype=np.int32) <= room)
    columns = np.nonzero(keep)[1].reshape(len(scores), k)
    order = np.argsort(-np.take_along_axis(scores, columns, axis=1), axis=1, kind="stable")
    return np.take_along_axis(columns, order, axis=1)
