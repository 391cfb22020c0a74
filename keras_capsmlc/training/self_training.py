"""Self-training: a model gives the unlabelled texts pseudo-labels, for another to learn from."""

import dataclasses
from typing import Any

import numpy as np
import scipy.sparse
from sklearn import config_context
from sklearn.neighbors import kneighbors_graph

from keras_capsmlc.sources.split import Split
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.tf_idf import NgramRows, TfIdf
from keras_capsmlc.training.folds import Fits
from keras_capsmlc.training.stacking import scored
from keras_capsmlc.training.validation import Validated

_NEIGHBOURS, _LABELS_KEPT = 10, 32
_SEARCHED_TOGETHER, _SEARCH_MEGABYTES = 20_000, 64
_OWN_SHARE = _PSEUDO_WEIGHT = 0.5


def pseudo_labelled(fits: Fits, model: Validated, unlabelled: Texts) -> list[Split]:
    """Returns each fold's training texts, and then the unlabelled ones under pseudo-labels.

    A fold's pseudo-labels come from its own sources, so its held-out texts are still unseen. A
    text's scores are averaged with those of the nearest texts, which mends the lone mistakes.
    """
    pipelines = [dataclasses.replace(model.pipeline, sources=each) for each in fits.sources]

    def best_labels(batch: Any) -> list[list[Any]]:
        return [[x[:, :_LABELS_KEPT] for x in p.decide(p.score(batch))[:2]] for p in pipelines]

    found, smoothing, splits = scored(unlabelled, best_labels), _smoothing(unlabelled), []
    for (split, *_), (labels, chances) in zip(fits.folds, found, strict=True):
        count = len(split.codes)
        rows, places = np.nonzero((labels >= 0) & (labels < count))
        cells = chances[rows, places], (rows, labels[rows, places])
        # Averaging keeps a parent at least as likely as its child.
        pseudo = (smoothing @ scipy.sparse.csr_array(cells, (len(labels), count))).tocoo()
        is_behind = pseudo.data < pseudo.max(axis=1).toarray().reshape(-1)[pseudo.row]
        pseudo.data = model.point.chooses(pseudo.data, is_behind).astype(np.float32)
        pseudo.eliminate_zeros()
        weights = np.full(len(unlabelled), _PSEUDO_WEIGHT * split.all_weights().mean())
        splits.append(split.joined(unlabelled, pseudo.tocsr(), weights))
    return splits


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
