import numpy as np

_BUFFER = 4_000_000


class KeyCounter:
    """Counts integer keys, in memory that grows with the distinct keys alone."""

    def __init__(self) -> None:
        self._keys = np.zeros(0, np.int32)
        self._counts = np.zeros(0, np.int64)
        self._waiting: list[np.ndarray] = []

    def add(self, keys: np.ndarray) -> None:
        self._waiting.append(keys)
        if sum(map(len, self._waiting)) > max(_BUFFER, len(self._keys)):
            self.totals()

    def reserve(self, keys: np.ndarray) -> None:
        """Raises the counts of these keys to 2, which a feature needs."""
        known, counts = self.totals()
        keys = np.unique(keys)
        self.add(np.concatenate([np.setdiff1d(keys, known[counts >= n]) for n in (1, 2)]))

    def totals(self) -> tuple[np.ndarray, np.ndarray]:
        """Returns the sorted distinct keys and how often each was added."""
        if self._waiting:
            keys, counts = np.unique(np.concatenate(self._waiting), return_counts=True)
            self._keys, places = np.unique(np.append(self._keys, keys), return_inverse=True)
            self._counts = np.bincount(places, np.append(self._counts, counts)).astype(np.int64)
            self._waiting = []
        return self._keys, self._counts
