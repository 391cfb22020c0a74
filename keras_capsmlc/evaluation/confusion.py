"""Which label is given in place of which."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from keras_capsmlc.evaluation.ranking import Ranking
from keras_capsmlc.evaluation.truth import Truth, label_matrix
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.support.printable import aligned, printable, shortened

_MOST_PRINTED = 15


@dataclass(frozen=True, eq=False)
class ConfusionMatrix:
    """Counts of texts by true and by chosen label. A path counts as its last label.

    Args:
        labels: The places in `Truth.names` of the labels that are true or chosen somewhere.
        counts: `[labels, labels + 1]`, sparse, with a row for each true label. The last column
            counts the texts that got no single label.
        left_out: How many texts have no true label, or several.

    Example:

    >>> truth = Truth.of([["a"], ["b"], ["b"]], ["a", "b"], train_counts=[5, 5])
    >>> ranking = Ranking.from_dense([[0.9, 0.1], [0.8, 0.2], [0.3, 0.7]])
    >>> ConfusionMatrix.of(ranking, truth).counts.toarray().tolist()
    [[1, 0, 0], [1, 1, 0]]
    """

    labels: np.ndarray
    counts: sparse.csr_array
    left_out: int

    @classmethod
    def of(
        cls, ranking: Ranking, truth: Truth, hierarchy: Hierarchy | None = None
    ) -> "ConfusionMatrix":
        """Counts a model's answers.

        Args:
            ranking: The model's answers.
            truth: The true labels.
            hierarchy: The label graph, if there is one.

        Returns:
            Their matrix.
        """
        size = len(truth.names)
        true, chosen = map(_only, _deepest(truth, hierarchy, truth.matrix, truth.chosen(ranking)))
        true, chosen = true[true < size], chosen[true < size]
        labels = np.setdiff1d(np.concatenate([true, chosen]), [size])
        cells = np.searchsorted(labels, true), np.searchsorted(labels, chosen)
        shape = len(labels), len(labels) + 1
        counts = sparse.csr_array((np.ones(len(true), int), cells), shape=shape)
        return cls(labels, counts, len(truth) - len(true))

    def most_confused(self, most: int) -> tuple[np.ndarray, np.ndarray]:
        """Keeps the labels of the commonest mistakes.

        Args:
            most: How many labels to keep.

        Returns:
            Their places in `Truth.names`, and their counts. A last column has all the others.
        """
        pairs = self.counts[:, :-1].tocoo()
        order = np.lexsort((-pairs.data, pairs.row == pairs.col))
        met = np.stack([pairs.row[order], pairs.col[order]], axis=1).ravel().tolist()
        kept = np.array(sorted([*dict.fromkeys([*met, *range(len(self.labels))])][:most]), int)
        inner = self.counts[kept][:, kept].toarray()
        rest = self.counts[kept].sum(axis=1) - inner.sum(axis=1)
        return self.labels[kept], np.column_stack([inner, rest])

    def caption(self, shown: int) -> str:
        """Says how to read the matrix.

        Args:
            shown: How many of the labels are shown.

        Returns:
            A few sentences.
        """
        words = "Each row is a true label, and each column the label chosen."
        if shown < len(self.labels) or self.counts[:, [-1]].nnz:
            words += " 'Other' counts the texts that got no label, several, or one not shown."
        if shown < len(self.labels):
            words += f" These are the {shown} most confused of {len(self.labels):,} labels."
        if self.left_out:
            words += f" It leaves out the texts with no true label or several ({self.left_out:,})."
        return words

    def to_json(self, names: Sequence[str]) -> dict[str, Any]:
        """Gives every count that is not 0.

        Args:
            names: `Truth.names`.

        Returns:
            `{true label: {chosen label: texts}}`, with `""` for no single label.
        """
        called = [*(names[label] for label in self.labels), ""]
        found: dict[str, dict[str, int]] = {}
        cells = self.counts.tocoo()
        for row, column, count in zip(cells.row, cells.col, cells.data.tolist(), strict=True):
            found.setdefault(called[row], {})[called[column]] = count
        return found

    def format(self, names: Sequence[str]) -> str:
        """Draws the 15 most confused labels for a terminal.

        Args:
            names: `Truth.names`.

        Returns:
            The table and its caption, with no final newline.
        """
        labels, counts = self.most_confused(_MOST_PRINTED)
        width = len(labels) + bool(counts[:, -1].any())
        rows = [["", *[*map(str, range(1, len(labels) + 1)), "other"][:width]]]
        for number, (label, row) in enumerate(zip(labels, counts.tolist(), strict=True), 1):
            name = shortened(printable(names[label]), 40)
            rows.append([f"{number:2} {name}", *(str(count or ".") for count in row[:width])])
        return f"{aligned(rows)}\n\n{self.caption(len(labels))}"


def confused_pairs(
    ranking: Ranking, truth: Truth, hierarchy: Hierarchy | None = None, limit: int = 12
) -> list[tuple[int, int, int]]:
    """The commonest `(missed label, wrongly chosen label, texts that have both)`.

    An error on a child stands for its ancestors too.
    """
    chosen = truth.chosen(ranking)
    missed, wrong = _deepest(truth, hierarchy, truth.matrix > chosen, chosen > truth.matrix)
    pairs = (missed.T.astype(np.int32) @ wrong).tocoo()
    order = np.lexsort((pairs.col, pairs.row, -pairs.data))[:limit]
    return [(int(pairs.row[i]), int(pairs.col[i]), int(pairs.data[i])) for i in order]


def _deepest(truth: Truth, hierarchy: Hierarchy | None, *matrices: Any) -> list[sparse.csr_array]:
    """Takes out of each `[texts, labels]` matrix the ancestors of a text's other labels."""
    above, _ = label_matrix(map((hierarchy or Hierarchy()).ancestors, truth.names), truth.names)
    return [matrix > matrix @ above[:, : len(truth.names)] for matrix in matrices]


def _only(matrix: sparse.csr_array) -> np.ndarray:
    """Each row's one column, or the matrix's width for a row that has none or several."""
    columns = matrix @ np.arange(matrix.shape[1])
    return np.where(matrix.sum(axis=1) == 1, columns, matrix.shape[1])
