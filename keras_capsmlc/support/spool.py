import contextlib
import itertools
import mmap
import tempfile
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from keras_capsmlc.errors import InputError

_RUN, _RUN_VALUES = 2_000, 400_000


class Spool:
    """An array that grows on disk, in a file that vanishes with the process, however it ends."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = np.dtype(dtype)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - It lives as long as the spool.

    def append(self, values: np.ndarray) -> None:
        with _naming_the_folder():
            self._file.write(np.ascontiguousarray(values, self._dtype).data)

    def finish(self) -> np.ndarray:
        """Returns the values, flat and mapped from the disk. Nothing more can be added."""
        with _naming_the_folder(), self._file as file:
            file.flush()
            if not file.tell():
                return np.zeros(0, self._dtype)
            return np.frombuffer(mmap.mmap(file.fileno(), 0), self._dtype)


class Rows:
    """Rows of different lengths on disk: `append` them, `finish`, and then read."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._spool = Spool(dtype)
        self._lengths = [np.zeros(1, np.int64)]

    def append(self, values: np.ndarray, lengths: ArrayLike) -> None:
        self._spool.append(values)
        self._lengths.append(np.asarray(lengths, np.int64))

    def finish(self) -> "Rows":
        self.values = self._spool.finish()
        self.starts = np.cumsum(np.concatenate(self._lengths))
        self._lengths = []
        return self

    @classmethod
    def of(cls, values: np.ndarray, lengths: np.ndarray) -> "Rows":
        """Returns finished rows."""
        rows = cls(values.dtype)
        rows.append(values, lengths)
        return rows.finish()

    def take(self, rows: np.ndarray) -> "Rows":
        """Returns a copy of some rows."""
        taken, all_lengths = Rows(self.values.dtype), self.lengths[rows]
        for first, stop in _runs_of(all_lengths):
            lengths = all_lengths[first:stop]
            shifts = self.starts[rows[first:stop]] - (np.cumsum(lengths) - lengths)
            places = np.arange(lengths.sum()) + np.repeat(shifts, lengths)
            taken.append(self.values[places], lengths)
        return taken.finish()

    def runs(self) -> Iterator[tuple[int, int]]:
        """As the function `runs`, with fewer rows in a run where they are long."""
        return _runs_of(self.lengths)

    def joined(self, other: "Rows", values: np.ndarray | None = None) -> "Rows":
        """Returns these rows and then `other`, with `values` in place of its own if given."""
        rows = Rows(self.values.dtype)
        rows.append(self.values, self.lengths)
        rows.append(other.values if values is None else values, other.lengths)
        return rows.finish()

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.starts[row] : self.starts[row + 1]]

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.starts)

    def span(self, first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns the values of a run of rows, and each value's row within the run."""
        starts = self.starts[first : stop + 1]
        rows = np.repeat(np.arange(len(starts) - 1, dtype=np.int32), np.diff(starts))
        return self.values[starts[0] : starts[-1]], rows

    def padded(self, rows: np.ndarray) -> np.ndarray:
        """Returns `[len(rows), longest]`, padded with zeros."""
        lengths = self.starts[rows + 1] - self.starts[rows]
        steps = np.arange(max(lengths.max(initial=0), 1))
        present = steps < lengths[:, np.newaxis]
        table = np.zeros(present.shape, self.values.dtype)
        table[present] = self.values[(self.starts[rows, np.newaxis] + steps)[present]]
        return table


def runs(count: int) -> Iterator[tuple[int, int]]:
    """Yields the first and the stop of each run of rows that is small enough for memory."""
    return ((first, min(first + _RUN, count)) for first in range(0, count, _RUN))


def _runs_of(lengths: np.ndarray) -> Iterator[tuple[int, int]]:
    run_of = np.cumsum(lengths + _RUN_VALUES // _RUN) // (2 * _RUN_VALUES)
    return itertools.pairwise([*np.unique(run_of, return_index=True)[1].tolist(), len(lengths)])


@contextlib.contextmanager
def _naming_the_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{tempfile.gettempdir()}: cannot hold the texts' features: {error.strerror}. "
            "Make room, or set TMPDIR to another folder."
        ) from error
