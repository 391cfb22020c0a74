"""An encoder's states for many texts, computed once and kept on disk."""

import dataclasses
from collections.abc import Callable
from typing import Self

import numpy as np

from keras_capsmlc.support.progress import Progress
from keras_capsmlc.support.spool import Rows, Spool
from keras_capsmlc.text.encoders.encoder import Encoder

_BATCH_TOKENS = 1_500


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
        encoder: Encoder,
        progress: Progress,
        encode: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> Self:
        """Runs the encoder, or `encode` in its place, over each text's ids."""
        encode, table = encode or encoder.states, Spool(np.float16)
        order = np.argsort(pieces.lengths, kind="stable")
        ends = np.cumsum(pieces.lengths[order])
        table.append(np.zeros(encoder.width))
        batches = np.split(order, np.flatnonzero(np.diff(ends // _BATCH_TOKENS)) + 1)
        for rows in progress.track(batches if len(order) else [], "Encoder"):
            ids = pieces.padded(rows)
            table.append(encode(ids)[ids > 0])

        firsts = np.empty_like(ends)
        firsts[order] = ends - pieces.lengths[order] + 1
        shifts = np.repeat(firsts - pieces.starts[:-1], pieces.lengths)
        places = (np.arange(len(pieces.values)) + shifts).astype(np.int32)
        return cls(Rows.of(places, pieces.lengths), table.finish().reshape(-1, encoder.width))

    def take(self, rows: np.ndarray) -> Self:
        """Returns those of some texts."""
        return dataclasses.replace(self, tokens=self.tokens.take(rows))

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """Returns `[len(rows), longest, width]`, padded with zeros."""
        return self.table[self.tokens.padded(rows)].astype(np.float32)
