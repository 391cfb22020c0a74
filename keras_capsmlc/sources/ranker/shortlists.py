"""A ranker's candidates for the texts that later sources train and are validated on."""

import functools
from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.models.linear.label_tree import LOG_ODDS
from keras_capsmlc.models.ranker import Examples, Ranker
from keras_capsmlc.sources.job import hits
from keras_capsmlc.support.overlap import overlapped
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.support.spool import Spool

_BATCH = 256
_SAMPLE = 5_000
# Below this, a true label's score says only that it was missed.
_MISSED = -1.5 * LOG_ODDS


class RankerShortlists:
    """Ranks a split when a source first asks for it.

    Args:
        ranker: Fitted on `training`.
        training: The training texts.
        validation: Other texts, if there are any.
        fit: Fits such a ranker on other examples.
        progress: Where to report.
    """

    def __init__(
        self,
        ranker: Ranker,
        training: Examples,
        validation: Examples | None,
        fit: Callable[[Examples], Ranker],
        progress: Progress,
    ) -> None:
        self._ranker, self._training, self._validation = ranker, training, validation
        self._fit, self._progress = fit, progress
        self.training = functools.cache(self._as_if_unseen)

    def validation(self) -> tuple[np.ndarray, np.ndarray]:
        assert self._validation is not None
        return self._shortlist(self._ranker, self._validation.features)

    def _as_if_unseen(self, width: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns the training texts' best `width` labels, with leave-one-out scores.

        A network that read the ranker's own training scores would learn to trust them blindly. In
        an SVM, what a text adds to its own score is proportional to its slack,
        `max(0, 1 - y · margin)`, so taking a multiple of that away estimates the leave-one-out
        score with no further fit.
        """
        multiple, training = self._multiple(), self._training
        kept_labels, kept_scores = Spool(np.int32), Spool(np.float16)
        for rows, labels, scores in self._ranked(self._ranker, training.features):
            signs = np.where(hits(training.labels[rows], labels), 1, -1)
            scores = scores - multiple * signs * np.maximum(LOG_ODDS - signs * scores, 0)
            order = np.argsort(-scores, axis=1, kind="stable")[:, :width]
            kept_labels.append(np.take_along_axis(labels, order, axis=1))
            kept_scores.append(np.take_along_axis(scores, order, axis=1))
        shape = (training.labels.shape[0], -1)
        return kept_labels.finish().reshape(shape), kept_scores.finish().reshape(shape)

    def _multiple(self) -> float:
        """Returns the one that gives true labels the mean score that they have on unseen texts."""
        ranker, training, validation = self._ranker, self._training, self._validation
        if validation is None:
            aside = np.arange(training.labels.shape[0]) % 10 == 0
            training, validation = training.take(~aside), training.take(aside)
            ranker = self._fit(training)
        step = max(training.labels.shape[0] // _SAMPLE, 1)
        seen = self._true_scores(ranker, training.take(slice(None, None, step)))
        unseen = self._true_scores(ranker, validation)
        multiples = np.linspace(0, 8, 161)[:, np.newaxis]
        means = np.maximum(seen - multiples * np.maximum(LOG_ODDS - seen, 0), _MISSED).mean(axis=1)
        return multiples[np.abs(means - unseen.mean()).argmin(), 0]

    def _true_scores(self, ranker: Ranker, examples: Examples) -> np.ndarray:
        labels, scores = self._shortlist(ranker, examples.features)
        found = np.maximum(scores[hits(examples.labels, labels)], _MISSED)
        missed = max(examples.labels.nnz, 1) - len(found)
        return np.append(found, np.full(missed, _MISSED))

    def _shortlist(
        self, ranker: Ranker, features: scipy.sparse.csr_array
    ) -> tuple[np.ndarray, np.ndarray]:
        _, labels, scores = zip(*self._ranked(ranker, features), strict=True)
        return np.concatenate(labels), np.concatenate(scores)

    def _ranked(
        self, ranker: Ranker, features: scipy.sparse.csr_array
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        def rank(first: int) -> tuple[slice, np.ndarray, np.ndarray]:
            rows = slice(first, first + _BATCH)
            batch = features[rows].tocoo()
            indices = np.stack([batch.row, batch.col], axis=1).astype(np.int64)
            with tf.device("/CPU:0"):
                labels, scores = ranker.rank(tf.SparseTensor(indices, batch.data, batch.shape))
            return rows, labels.numpy(), scores.numpy()

        firsts = range(0, features.shape[0], _BATCH)
        return overlapped(rank, self._progress.track(firsts, "Shortlists"))
