"""A linear SVM on a pretrained encoder's mean state, alone and blended with the tf-idf SVM."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from clock import reused
from peers import SVM_COSTS, Axis, Peer, Scorer, linear_scores, tf_idf
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from keras_capsmlc.evaluation import Ranking

Margins = Callable[[Sequence[str]], np.ndarray]
_TEXTS_AT_ONCE = 16


def pooled_peers(encoder: str) -> dict[str, Peer]:
    costs = {"pooled_cost": Axis((0.1, 0.3, 1, 3, 10), 2)}
    blend = {"weight": Axis((0.2, 0.35, 0.5, 0.65, 0.8), 2), "cost": SVM_COSTS}
    return {
        "pooled": Peer(functools.partial(fit_blend, encoder, weight=1, cost=1), costs),
        "pooled_blend": Peer(functools.partial(fit_blend, encoder), costs | blend),
    }


def fit_blend(
    encoder: str, texts: Sequence[str], labels: Any, pooled_cost: float, weight: float, cost: float
) -> Scorer:
    parts = [(weight, _fit_pooled(encoder, texts, labels, pooled_cost))]
    if weight < 1:
        parts.append((1 - weight, _fit_words(texts, labels, cost)))
    return lambda new: Ranking.from_dense(sum(share * margins(new) for share, margins in parts))


@reused
def _fit_pooled(encoder: str, texts: Sequence[str], labels: Any, cost: float) -> Margins:
    model = LinearSVC(C=cost, dual=True, tol=0.01, random_state=0)
    score = linear_scores(model, _mean_states(encoder, texts), labels)
    return lambda new: score(_mean_states(encoder, new))


@reused
def _fit_words(texts: Sequence[str], labels: Any, cost: float) -> Margins:
    vectorizer = tf_idf(bigrams=False)
    score = linear_scores(
        LinearSVC(C=cost, random_state=0), vectorizer.fit_transform(texts), labels
    )
    return lambda new: score(vectorizer.transform(new))


@reused
def _mean_states(name: str, texts: Sequence[str]) -> np.ndarray:
    """Reads as many pieces as the product does, through the same transformer."""
    encoder = _load(name)
    sums = np.zeros((len(texts), encoder.width), np.float32)
    order = np.argsort([len(text) for text in texts])
    for rows in np.split(order, range(_TEXTS_AT_ONCE, len(order), _TEXTS_AT_ONCE)):
        ids = encoder.ids([texts[row] for row in rows])
        sums[rows] = np.einsum("bl,bld->bd", ids > 0, encoder.states(ids))
    return normalize(sums)


@functools.cache
def _load(name: str) -> Any:
    # Here, so that TensorFlow is not in the other peers' memory.
    import tensorflow as tf

    from keras_capsmlc.encoders.pretrained import load_encoder
    from keras_capsmlc.training.settings import TrainerOptions

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    return load_encoder(name, TrainerOptions.max_length)
