"""Word vectors from the training texts themselves, so that related words start close."""

import numpy as np
import scipy.sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.utils.extmath import randomized_svd

from keras_capsmlc.support.spool import Rows

_MOST_TOKENS = 2_000_000
_SPREAD = 0.5


def svd_vectors(tokens: Rows, table: np.ndarray, seed: int) -> np.ndarray:
    """Returns `table` with latent semantic vectors in the rows of the words that `tokens` has."""
    counts = scipy.sparse.csr_array(
        (np.ones(len(tokens.values), np.float32), tokens.values, tokens.starts),
        shape=(len(tokens), len(table)),
    )[:: len(tokens.values) // _MOST_TOKENS + 1].copy()
    counts.sum_duplicates()
    texts_with = np.bincount(counts.indices, minlength=len(table))
    seen = np.flatnonzero(texts_with)
    if min(len(seen), counts.shape[0]) < 2 * table.shape[1]:
        return table
    tf_idf = TfidfTransformer(sublinear_tf=True)
    matrix = tf_idf.fit_transform(counts[:, seen])
    vectors = randomized_svd(matrix, table.shape[1], n_iter=2, random_state=seed)[2].T
    # A common word's vector is long for its frequency alone: meet halfway to equal lengths.
    lengths = np.linalg.norm(vectors, axis=1) + 1e-9
    vectors *= np.sqrt(tf_idf.idf_ / lengths)[:, np.newaxis]
    spread = np.sqrt(np.average(np.square(vectors).mean(axis=1), weights=texts_with[seen]))
    table = table * 0.3  # A word that the sample lacks is rare, and starts short as those do.
    table[seen] = vectors * (_SPREAD / spread)
    return table
