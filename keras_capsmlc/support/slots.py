import numpy as np
from numpy.typing import ArrayLike


def slots_of(counts: ArrayLike) -> np.ndarray:
    """Numbers the items of each row in turn. A short row repeats its last, which no maximum sees.

    Example:

    >>> slots_of([1, 3, 2]).tolist()
    [[0, 0, 0], [1, 2, 3], [4, 5, 5]]
    """
    sizes = np.asarray(counts, np.int32)[:, np.newaxis]
    return np.cumsum(sizes, axis=0) - sizes + np.minimum(np.arange(sizes.max()), sizes - 1)
