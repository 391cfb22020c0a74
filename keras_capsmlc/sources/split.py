"""Labelled texts, as training holds them from reading to fitting."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np
import scipy.sparse

from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.labels import Labels
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.text.texts import Texts


@dataclasses.dataclass(frozen=True)
class Split:
    """Labelled texts.

    Attributes:
        texts: The texts.
        labels: `[texts, len(codes)]`, 1 where a text has a label.
        codes: The label of each column.
        weights: `[texts]`: how much each counts, where not all count as one text.
        rows: `[texts]`: the place of each among all the run's texts, or -1 for an added one.
    """

    texts: Texts
    labels: scipy.sparse.csr_array
    codes: Sequence[str]
    weights: np.ndarray | None
    rows: np.ndarray

    def __len__(self) -> int:
        return self.labels.shape[0]

    @property
    def counts(self) -> np.ndarray:
        """`[labels]`: the texts that have each."""
        return np.bincount(self.labels.indices, minlength=len(self.codes))

    @property
    def is_blank(self) -> np.ndarray:
        """`[texts]`: whether each has no label."""
        return np.diff(self.labels.indptr) == 0

    def all_weights(self) -> np.ndarray:
        """Returns `weights`, or ones."""
        return np.ones(len(self)) if self.weights is None else self.weights

    def lists(self, rows: np.ndarray) -> Iterator[list[str]]:
        """Yields the labels of some texts."""
        labels = self.labels[rows]
        for start, end in itertools.pairwise(labels.indptr):
            yield [self.codes[place] for place in labels.indices[start:end]]

    def take(self, rows: np.ndarray) -> Self:
        """Returns some of the texts."""
        texts, weights = self.texts.take(rows), None if self.weights is None else self.weights[rows]
        return type(self)(texts, self.labels[rows], self.codes, weights, self.rows[rows])

    def numbered(self, labels: Labels, first_row: int = 0) -> Self:
        """Gives the texts a column for each of `labels`, with ancestors added, and new `rows`."""
        place = {code: index for index, code in enumerate(labels.codes)}
        implied = scipy.sparse.lil_array((len(self.codes), len(labels)), dtype=np.float32)
        for row, code in enumerate(self.codes):
            implied[row, [place[c] for c in labels.hierarchy.close([code]) if c in place]] = 1
        found = (self.labels @ implied.tocsr() > 0).astype(np.float32).sorted_indices()
        # With wider indices than the features', a product would copy those into memory.
        found.indices, found.indptr = found.indices.astype(np.int32), found.indptr.astype(np.int32)
        rows = first_row + np.arange(len(self))
        return type(self)(self.texts, found, labels.codes, self.weights, rows)

    def encoded(self, encoder: Encoder | None, progress: Progress) -> Self:
        """Returns these texts with their states, if there is an encoder."""
        return dataclasses.replace(self, texts=self.texts.encoded(encoder, progress))

    def joined(self, texts: Texts, labels: scipy.sparse.csr_array, weights: np.ndarray) -> Self:
        """Returns these texts and then some others."""
        weights = np.append(self.all_weights(), weights)
        return type(self)(
            self.texts.joined(texts),
            scipy.sparse.vstack([self.labels, labels], "csr", np.float32),
            self.codes,
            None if np.all(weights == 1) else weights,
            np.append(self.rows, np.full(len(texts), -1)),
        )


def hits(labels: scipy.sparse.csr_array, candidates: np.ndarray) -> np.ndarray:
    """Returns whether each of `[texts, k]` candidates is among its text's `labels`."""
    texts, true = labels.nonzero()
    width = labels.shape[1] + 1  # So that a padding -1 is nobody's label.
    firsts = np.arange(len(candidates))[:, np.newaxis] * width
    return np.isin(firsts + candidates, texts.astype(np.int64) * width + true, kind="sort")
