"""The ranker's candidates for the texts that the network trains and is validated on."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.models.linear.label_tree import LOG_ODDS
from keras_capsmlc.models.ranker import Ranker
from keras_capsmlc.support.overlap import overlapped
from keras_capsmlc.training.progress import Progress
from keras_capsmlc.training.split import Split
from keras_capsmlc.training.spool import Spool

_BATCH = 256
_SAMPLE = 5_000
# Below this, a true label's score says only that it was missed.
_MISSED = -1.5 * LOG_ODDS


def shortlist(
    ranker: Ranker, features: scipy.sparse.csr_array, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Returns every text's ranked labels and their scores."""
    _, labels, scores = zip(*_ranked(ranker, features, progress), strict=True)
    return np.concatenate(labels), np.concatenate(scores)


def held_out_shortlist(
    ranker: Ranker, training: Split, validation: Split, width: int, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Returns the training texts' best `width` labels, scored as if the ranker had not seen them.

    A network that read the ranker's own training scores would learn to trust them blindly. In an
    SVM, what a text adds to its own score is proportional to its slack, `max(0, 1 - y · margin)`,
    so taking a multiple of that away estimates the leave-one-out score with no further fit. The
    multiple is the one that gives true labels the mean score that they have on validation.
    """
    assert validation.shortlist is not None
    sample = slice(None, None, max(len(training) // _SAMPLE, 1))
    seen = _true_scores(training, sample, *shortlist(ranker, training.features[sample], progress))
    unseen = _true_scores(validation, slice(None), *validation.shortlist)
    multiples = np.linspace(0, 8, 161)[:, np.newaxis]
    means = np.maximum(seen - multiples * np.maximum(LOG_ODDS - seen, 0), _MISSED).mean(axis=1)
    multiple = multiples[np.abs(means - unseen.mean()).argmin(), 0]

    kept_labels, kept_scores = Spool(np.int32), Spool(np.float16)
    for rows, labels, scores in _ranked(ranker, training.features, progress):
        signs = np.where(training.hits(rows, labels), 1, -1)
        scores = scores - multiple * signs * np.maximum(LOG_ODDS - signs * scores, 0)
        order = np.argsort(-scores, axis=1, kind="stable")[:, :width]
        kept_labels.append(np.take_along_axis(labels, order, axis=1))
        kept_scores.append(np.take_along_axis(scores, order, axis=1))
    shape = (len(training), -1)
    return kept_labels.finish().reshape(shape), kept_scores.finish().reshape(shape)


def _true_scores(split: Split, rows: slice, labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    found = np.maximum(scores[split.hits(rows, labels)], _MISSED)
    missed = max(split.labels[rows].nnz, 1) - len(found)
    return np.append(found, np.full(missed, _MISSED))


def _ranked(
    ranker: Ranker, features: scipy.sparse.csr_array, progress: Progress
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    def rank(first: int) -> tuple[slice, np.ndarray, np.ndarray]:
        rows = slice(first, first + _BATCH)
        batch = features[rows].tocoo()
        indices = np.stack([batch.row, batch.col], axis=1).astype(np.int64)
        with tf.device("/CPU:0"):
            labels, scores = ranker.rank(tf.SparseTensor(indices, batch.data, batch.shape))
        return rows, labels.numpy(), scores.numpy()

    return overlapped(rank, progress.track(range(0, features.shape[0], _BATCH), "Shortlists"))
