"""Lets a model label the unlabelled texts, for another to learn from."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse
from sklearn import config_context
from sklearn.neighbors import kneighbors_graph

from keras_capsmlc.sources.job import Split
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.text.feature_matrix import NgramRows
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.tf_idf import TfIdf
from keras_capsmlc.training.held_out import scored
from keras_capsmlc.training.judging import Judged
from keras_capsmlc.training.source_fitting import Fits
from keras_capsmlc.training.splitting import Round

_NEIGHBOURS, _LABELS_KEPT = 10, 32
_SEARCHED_TOGETHER, _SEARCH_MEGABYTES = 20_000, 64
_OWN_SHARE = _GUESS_WEIGHT = 0.5


def taught_rounds(
    fits: Fits, teacher: Judged, unlabelled: Texts, progress: Progress
) -> list[Round]:
    """Returns the rounds with the unlabelled texts added, under guessed labels.

    Each round's guesses come from its own sources, so its held texts are still unseen. A guess is
    averaged with those for the nearest texts, which mends the lone mistakes.
    """
    pipelines = [dataclasses.replace(teacher.pipeline, sources=each) for each in fits.sources]
    progress.say(f"Learning from {len(unlabelled):,} unlabelled texts.")
    found = scored(
        unlabelled,
        lambda batch: [
            [x[:, :_LABELS_KEPT] for x in p.decide(p.score(batch))[:2]] for p in pipelines
        ],
    )
    smoothing, rounds = _smoothing(unlabelled), []
    for each, (labels, chances) in zip(fits.rounds, found, strict=True):
        split, count = each.training, each.training.labels.shape[1]
        rows, places = np.nonzero((labels >= 0) & (labels < count))
        cells = chances[rows, places], (rows, labels[rows, places])
        # Averaging keeps a parent at least as likely as its child.
        guesses = (smoothing @ scipy.sparse.csr_array(cells, (len(labels), count))).tocoo()
        is_behind = guesses.data < guesses.max(axis=1).toarray().reshape(-1)[guesses.row]
        guesses.data = teacher.point.chooses(guesses.data, is_behind).astype(np.float32)
        guesses.eliminate_zeros()
        usual = 1.0 if split.weights is None else split.weights.mean()
        weights = np.full(len(unlabelled), _GUESS_WEIGHT * usual)
        training = split.joined(Split(unlabelled, guesses.tocsr(), weights))
        rounds.append(dataclasses.replace(each, taught=training))
    return rounds


def _smoothing(texts: Texts) -> scipy.sparse.csr_array:
    """Returns `[texts, texts]`, which averages each text with its nearest ones in a large block."""
    vectors, count = _vectors(texts), len(texts)
    step = -(-count // _SEARCHED_TOGETHER)
    blocks = [np.arange(first, count, step) for first in range(step)]
    # A few texts are not dense enough for a tenth neighbour to share their labels.
    kept = min(_NEIGHBOURS, len(blocks[-1]) // 100) + 1
    with config_context(working_memory=_SEARCH_MEGABYTES):
        graphs = [
            kneighbors_graph(vectors[x], kept, metric="cosine", include_self=True) for x in blocks
        ]
    order = np.argsort(np.concatenate(blocks))
    nearest = scipy.sparse.csr_array(scipy.sparse.block_diag(graphs))[order][:, order]
    return (1 - _OWN_SHARE) / kept * nearest + _OWN_SHARE * scipy.sparse.eye_array(count)


def _vectors(texts: Texts) -> Any:
    if texts.states is not None:
        return texts.states.pooled()
    ngrams = NgramRows.of(texts, True, False)
    features = TfIdf.fit(ngrams.seen(texts.counted()), len(texts), [1.0, 0.6, 0.0], 500_000)
    return scipy.sparse.csr_array(ngrams.matrix(features), copy=True)
