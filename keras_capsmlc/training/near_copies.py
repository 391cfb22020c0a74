"""Finds the texts that must stay on one side of a split, such as a ticket and its follow-up."""

import numpy as np
import scipy.sparse
from scipy.sparse.csgraph import connected_components

from keras_capsmlc.text.ngrams import mix
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.words import KEY_RANGE

# A copy has this share of the shorter text's words and word pairs, weighed by their rarity.
_LEAST_SHARED, _MOST_COPIES = 0.8, 8
# Two texts with fewer, or of less like length, are copies only if their words are the same.
_LEAST_GRAMS, _LEAST_RATIO = 7, 0.2
_RAREST, _MOST_GRAMS, _PAIRS_AT_ONCE = 4, 8_000_000, 20_000


def copy_groups(texts: Texts, quotes: bool = True) -> np.ndarray:
    """Returns a number for each text, which it shares with its near copies and with theirs.

    A text is compared only with the first and the last that have one of its rarest n-grams.
    With `quotes`, a text that holds another and says more is a copy too.
    """
    grams, wholes = _grams(texts)
    counts = np.bincount(grams.indices, minlength=grams.shape[1])
    counts, usual = np.maximum(counts, 1), max(_MOST_COPIES, len(texts) // 50)
    # What many texts have, such as a long footer, makes no two of them copies.
    weights = np.log1p(len(texts) / counts) * np.minimum(usual / counts, 1) ** 2
    sizes, totals = np.diff(grams.indptr), grams @ weights
    pairs = _candidates(grams, counts)
    shorter, longer = np.sort(sizes[pairs], axis=1).T
    pairs = pairs[shorter >= np.maximum(_LEAST_GRAMS, _LEAST_RATIO * longer)]
    parts = np.split(pairs, range(_PAIRS_AT_ONCE, len(pairs), _PAIRS_AT_ONCE))
    shared = np.concatenate([grams[x[:, 0]].multiply(grams[x[:, 1]]) @ weights for x in parts])
    pairs = pairs[shared >= _LEAST_SHARED * (np.min if quotes else np.max)(totals[pairs], axis=1)]
    _, firsts, same = np.unique(wholes, return_index=True, return_inverse=True)
    pairs = np.vstack([pairs, np.column_stack([np.arange(len(texts)), firsts[same]])])
    links = scipy.sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (len(texts),) * 2)
    return connected_components(links, directed=False)[1]


def _grams(texts: Texts) -> tuple[scipy.sparse.csr_array, np.ndarray]:
    """Returns `[texts, n-grams]`, sampled by hash if they are many, and each text's hash."""
    step, cells, wholes = 2 * len(texts.words.values) // _MOST_GRAMS + 1, [], []
    for first, stop in texts.words.runs():
        forms, rows = texts.words.span(first, stop)
        words, is_pair = texts.keys[forms], rows[:-1] == rows[1:]
        pairs = mix(words[:-1], words[1:])[is_pair]
        keys, rows = np.append(words, pairs), np.append(rows, rows[1:][is_pair]).astype(np.int64)
        wholes.append(np.bincount(rows, keys, stop - first))
        cells.append(np.unique(((first + rows) * KEY_RANGE + keys)[keys % step == 0]))
    rows, keys = np.divmod(np.concatenate(cells), KEY_RANGE)
    distinct, columns = np.unique(keys, return_inverse=True)
    entries = np.ones(len(rows), np.float32), (rows, columns)
    return scipy.sparse.csr_array(entries, (len(texts), len(distinct))), np.concatenate(wholes)


def _candidates(grams: scipy.sparse.csr_array, counts: np.ndarray) -> np.ndarray:
    rows, columns = (part[counts[grams.indices] > 1] for part in grams.tocoo().coords)
    order = np.lexsort((counts[columns], rows))
    rows, columns = rows[order], columns[order]
    is_rare = np.arange(len(rows)) - np.searchsorted(rows, rows) < _RAREST
    rows, columns, owners = rows[is_rare], columns[is_rare], grams.tocsc()
    ends = owners.indices[owners.indptr[columns]], owners.indices[owners.indptr[columns + 1] - 1]
    pairs = np.sort(np.vstack([np.column_stack([rows, end]) for end in ends]), axis=1)
    return np.unique(pairs[pairs[:, 0] != pairs[:, 1]], axis=0)
