"""An encoder's states for many texts, computed once and kept on disk."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

import numpy as np

from keras_capsmlc.support.progress import Progress
from keras_capsmlc.support.spool import Rows, Spool

_BATCH_TOKENS = 1_500
_SAMPLED_PIECES = 20_000


class PieceEncoder(Protocol):
    """What this folder needs of a pretrained model. `Encoder` describes each part."""

    width: int
    tokenizer: Any
    transformer: Any

    def ids(self, texts: Sequence[str]) -> np.ndarray: ...

    def states(self, ids: np.ndarray) -> np.ndarray: ...


@dataclasses.dataclass(frozen=True)
class States:
    """The state of each piece of each text.

    Attributes:
        tokens: Each text's pieces, as rows of `table`.
        table: `[1 + pieces, width]` in float16. Row 0 is padding's, and is zero.
    """

    tokens: Rows
    table: np.ndarray

    @classmethod
    def of(
        cls,
        pieces: Rows,
        encoder: PieceEncoder,
        progress: Progress,
        encode: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> Self:
        """Runs the encoder, or `encode` in its place, over each text's ids."""
        encode, table = encode or encoder.states, Spool(np.float16)
        order = np.argsort(pieces.lengths, kind="stable")
        ends = np.cumsum(lengths := pieces.lengths[order])
        table.append(np.zeros(encoder.width))
        batches = np.split(order, np.flatnonzero(np.diff(ends // _BATCH_TOKENS)) + 1)
        for rows in progress.track(batches if len(order) else [], "Encoder"):
            ids = pieces.padded(rows)
            table.append(encode(ids)[ids > 0])

        by_length = Rows.of(np.arange(len(pieces.values), dtype=np.int32) + 1, lengths)
        return cls(by_length.take(np.argsort(order)), table.finish().reshape(-1, encoder.width))

    def take(self, rows: np.ndarray) -> Self:
        """Returns those of some texts."""
        return dataclasses.replace(self, tokens=self.tokens.take(rows))

    def joined(self, other: "States") -> Self:
        """Returns these and then `other`."""
        table = Spool(np.float16)
        table.append(self.table)
        table.append(other.table)
        tokens = self.tokens.joined(other.tokens, other.tokens.values + len(self.table))
        return type(self)(tokens, table.finish().reshape(-1, self.table.shape[1]))

    def pooled(self) -> np.ndarray:
        """Returns `[texts, width]`, as `Batch.pooled` does."""
        sums = np.zeros((len(self.tokens), self.table.shape[1]), np.float32)
        for row in range(len(sums)):
            sums[row] = self.table[self.tokens[row][1:-1]].sum(axis=0, dtype=np.float32)
        return unit(sums)

    def centre(self) -> np.ndarray:
        """Returns the mean of the pieces' states, each scaled to unit length."""
        step = len(self.tokens.values) // _SAMPLED_PIECES + 1
        return unit(self.table[self.tokens.values[::step]]).mean(axis=0)

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """Returns `[len(rows), longest, width]`, padded with zeros."""
        return self.table[self.tokens.padded(rows)].astype(np.float32)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Scales each vector to length 1, in float32. A zero vector stays one."""
    vectors = vectors.astype(np.float32)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-6)
