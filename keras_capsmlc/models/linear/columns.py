import numpy as np
import scipy.sparse


def without_empty_columns(*matrices: scipy.sparse.csr_array) -> tuple:
    """Returns the columns that any of the matrices uses, and then each with those alone."""
    is_used = np.zeros(matrices[0].shape[1], bool)
    for matrix in matrices:
        is_used[matrix.indices] = True
    used = np.flatnonzero(is_used).astype(np.int32)
    place_of = np.cumsum(is_used, dtype=np.int32) - 1
    return used, *(
        scipy.sparse.csr_array((m.data, place_of[m.indices], m.indptr), (m.shape[0], len(used)))
        for m in matrices
    )
