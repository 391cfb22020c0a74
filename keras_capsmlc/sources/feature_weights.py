"""Weighs each tf-idf feature by how much it says about the labels."""

import numpy as np
import tensorflow as tf

from keras_capsmlc.models.ranker import Examples
from keras_capsmlc.support.spool import runs
from keras_capsmlc.text.tf_idf import TfIdf

# A feature's labels are mixed with this many average texts' labels, so a rare one says little.
_PRIOR_TEXTS = 4.0
_LEAST_DIVERGENCE = 0.01
_ENTRIES_AT_ONCE = 10_000_000


def weigh_by_labels(features: TfIdf, training: Examples, power: float) -> None:
    """Multiplies each idf by the feature's divergence to a `power`, and the texts' values too.

    Args:
        training: The texts that give the divergences. Their features are changed in place.
    """
    factors = np.maximum(divergences(training), _LEAST_DIVERGENCE) ** power
    keys, old = features.get_weights()
    features.idf.assign(np.clip(old * factors, 1e-3, 1e4))  # Within float16.
    factors = features.idf.numpy().astype(np.float32) / old

    matrix = training.features
    for first, stop in runs(matrix.shape[0]):
        starts = matrix.indptr[first : stop + 1]
        span = slice(starts[0], starts[-1])
        texts = np.repeat(np.arange(stop - first, dtype=np.int32), np.diff(starts))
        columns = matrix.indices[span]
        parts = (matrix.data[span] * factors[columns], texts, keys[columns], stop - first)
        matrix.data[span] = features.normalise(*map(tf.constant, parts))


def divergences(split: Examples) -> np.ndarray:
    """Returns, for each feature, the KL divergence of its texts' labels from all texts' labels.

    A text counts by its value for the feature, over the feature's mean value.
    """
    features, by_label = split.features, split.labels.T.tocsr()
    texts, size = features.shape
    counts = np.diff(by_label.indptr)
    shares = (counts + 0.1) / (counts + 0.1).sum()
    prior = _PRIOR_TEXTS * by_label.nnz / texts

    present = np.zeros(size)
    for first in range(0, features.nnz, _ENTRIES_AT_ONCE):
        present += np.bincount(features.indices[first : first + _ENTRIES_AT_ONCE], minlength=size)
    unit = present / np.maximum(features.T @ np.ones(texts, np.float32), 1e-12)
    totals = unit * (features.T @ np.diff(split.labels.indptr).astype(np.float32)) + prior

    # A label that no text of the feature has is left with the prior's part of its share.
    rest = prior / totals
    found = rest * np.log(rest)
    entries = np.cumsum(np.minimum(counts * (features.nnz / texts), size)) // _ENTRIES_AT_ONCE
    for labels in np.split(np.arange(len(counts)), np.flatnonzero(np.diff(entries)) + 1):
        joint = (by_label[labels] @ features).tocoo()
        usual, column = shares[labels][joint.row], joint.col
        chances = (unit[column] * joint.data + prior * usual) / totals[column]
        terms = chances * np.log(chances / usual) - usual * (rest * np.log(rest))[column]
        found += np.bincount(column, terms, size)
    return found
