"""Finds texts that are the same, or nearly so, in time linear in the texts."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.feature_extraction import FeatureHasher

LEAST_OVERLAP = 0.8
"""The share of their words and word pairs that two copies have in common (Jaccard's index)."""

# Two texts at the least overlap meet in one of the bands 998 times in 1,000.
_BANDS, _HASHES_IN_BAND = 12, 4
_PAIRS_AT_ONCE = 20_000
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
# A run of letters; or one sign, emoji or character of a script without spaces. No punctuation.
_WORD = re.compile(
    rf"[^\W{_UNSPACED}]+|[+#$]|[^\s\x00-\xbf\u2000-\u206f\u3000-\u303f\ud800-\udfff\ufeff]"
)


def words_of(text: str) -> list[str]:
    """Returns a text's words in lower case.

    >>> words_of("C++, in 机器!")
    ['c', '+', '+', 'in', '机', '器']
    """
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def copy_groups(texts: Iterable[str]) -> np.ndarray:
    """Returns, for each text, the place of the first of its copies, or -1 if it has no words.

    Case, spacing and punctuation do not count, and a copy of a copy is a copy. Only texts whose
    MinHash signatures share a band are compared (Broder 1997), and those exactly.

    >>> copy_groups(["Red fox", "A hen", " ", "RED fox!"]).tolist()
    [0, 1, -1, 0]
    """
    hasher = FeatureHasher(2**31 - 1, input_type="string", alternate_sign=False, dtype=np.float32)
    # The hasher refuses to read no texts, so it gets a blank one more.
    grams = sparse.csr_array(hasher.transform(map(_grams, chain(texts, [""]))))[:-1]
    groups = np.full(grams.shape[0], -1)
    worded = np.flatnonzero(np.diff(grams.indptr))
    if worded.size:
        grams = grams[worded]
        pairs = np.unique(np.concatenate(list(_candidates(grams))), axis=0)
        pairs = pairs[_overlaps(grams, pairs) >= LEAST_OVERLAP]
        links = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(worded),) * 2)
        group_of = connected_components(links, directed=False)[1]
        groups[worded] = worded[np.unique(group_of, return_index=True)[1][group_of]]
    return groups


def _grams(text: str) -> list[str]:
    words = words_of(text)
    return words + list(map(" ".join, pairwise(words)))


def _candidates(grams: sparse.csr_array) -> Iterator[np.ndarray]:
    """Yields `[pairs, 2]` rows. Pairing only neighbours in a bucket keeps a large one linear."""
    odd = np.random.default_rng(0).integers(2**32, size=(_BANDS, _HASHES_IN_BAND), dtype=np.uint32)
    keys, starts = grams.indices.astype(np.uint32), grams.indptr[:-1]
    # Within a bucket, equal texts lie side by side.
    whole = np.add.reduceat(keys, starts, dtype=np.uint32)
    for band in odd | 1:
        lowest = np.stack([np.minimum.reduceat(keys * factor, starts) for factor in band])
        order = np.lexsort([whole, *lowest])
        meet = (lowest[:, order[1:]] == lowest[:, order[:-1]]).all(axis=0)
        yield np.stack([order[:-1][meet], order[1:][meet]], axis=1)


def _overlaps(grams: sparse.csr_array, pairs: np.ndarray) -> np.ndarray:
    shared = np.zeros(len(pairs))
    for start in range(0, len(pairs), _PAIRS_AT_ONCE):
        some = slice(start, start + _PAIRS_AT_ONCE)
        shared[some] = np.diff(grams[pairs[some, 0]].multiply(grams[pairs[some, 1]]).indptr)
    return shared / (np.diff(grams.indptr)[pairs].sum(axis=1) - shared)
