"""Lets a model label the unlabelled texts, for another to learn from."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse

from keras_capsmlc.evaluation import OperatingPoint
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.sources.job import Split
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.text.feature_matrix import NgramRows
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.tf_idf import TfIdf
from keras_capsmlc.training.blending import answers
from keras_capsmlc.training.fitting import Fits
from keras_capsmlc.training.rounds import Round

_NEIGHBOURS = 10
_LABELS_KEPT = 32
_SEARCHED_TOGETHER, _ROWS_AT_ONCE = 20_000, 500
_OWN_SHARE = 0.5
_GUESS_WEIGHT = 0.5


def taught_rounds(
    fits: Fits, teacher: Pipeline, point: OperatingPoint, unlabelled: Texts, progress: Progress
) -> list[Round]:
    """Returns the rounds with the unlabelled texts added, under guessed labels.

    Each round's guesses come from its own sources, so its held texts are still unseen. A guess is
    averaged with those for the nearest texts, which mends the lone mistakes.
    """
    smoothing, rounds = _smoothing(unlabelled), []
    found = answers(
        teacher,
        fits,
        progress.bar("Guessing", iterable=unlabelled.batches(), unit=" batches"),
        _LABELS_KEPT,
    )
    for each, (labels, chances) in zip(fits.rounds, found, strict=True):
        split, count = each.training, each.training.labels.shape[1]
        rows, places = np.nonzero((labels >= 0) & (labels < count))
        cells = chances[rows, places], (rows, labels[rows, places])
        guesses = _chosen(smoothing @ scipy.sparse.csr_array(cells, (len(labels), count)), point)
        usual = 1.0 if split.weights is None else split.weights.mean()
        weights = np.full(len(unlabelled), _GUESS_WEIGHT * usual)
        training = split.joined(Split(unlabelled, guesses, weights))
        rounds.append(dataclasses.replace(each, taught=training))
    return rounds


def _chosen(chances: scipy.sparse.csr_array, point: OperatingPoint) -> scipy.sparse.csr_array:
    """Returns 1 for each chosen label. Averaging keeps a parent at least as likely as its child."""
    found = chances.tocoo()
    best = chances.max(axis=1).toarray().reshape(-1)[found.row]
    kept = (found.data >= point.threshold) | ((found.data == best) & (not point.allow_empty))
    cells = np.ones(kept.sum(), np.float32), (found.row[kept], found.col[kept])
    return scipy.sparse.csr_array(cells, chances.shape)


def _smoothing(texts: Texts) -> scipy.sparse.csr_array:
    """Returns `[texts, texts]`, which averages each text with its nearest ones in a large block."""
    vectors, count = _vectors(texts), len(texts)
    matrix = scipy.sparse.lil_array((count, count), dtype=np.float32)
    blocks = -(-count // _SEARCHED_TOGETHER)
    for block in (np.arange(first, count, blocks) for first in range(blocks)):
        # A few texts are not dense enough for a tenth neighbour to share their labels.
        others, kept = vectors[block].T, min(_NEIGHBOURS, len(block) // 100) + 1
        for rows in np.split(block, range(_ROWS_AT_ONCE, len(block), _ROWS_AT_ONCE)):
            cosines = vectors[rows] @ others
            cosines = cosines.toarray() if scipy.sparse.issparse(cosines) else cosines
            nearest = np.argpartition(-cosines, kept - 1, axis=1)[:, :kept]
            matrix[rows[:, np.newaxis], block[nearest]] = (1 - _OWN_SHARE) / kept
    return (matrix + _OWN_SHARE * scipy.sparse.eye_array(count)).tocsr()


def _vectors(texts: Texts) -> Any:
    if texts.states is not None:
        return texts.states.pooled()
    ngrams = NgramRows.of(texts, True, False)
    features = TfIdf.fit(ngrams.seen(), len(texts), [1.0, 0.6, 0.0], 500_000)
    return scipy.sparse.csr_array(ngrams.matrix(features), copy=True)
