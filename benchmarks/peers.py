"""What a user would pick instead. None of these packages is a dependency of keras-capsmlc.

A peer's `fit` returns a scorer, which maps texts to a `Ranking`. The benchmark moves along each of
its axes in turn, for as long as validation nDCG@5 improves.
"""

import functools
import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from keras_capsmlc.evaluation import Ranking

Scorer = Callable[[Sequence[str]], Ranking]
_KEPT = 100


class Axis(NamedTuple):
    """A setting's values in order, and the place of the usual one."""

    values: Sequence[float]
    usual: int


class Peer(NamedTuple):
    """`fit(texts, labels, **settings)`, and the settings to tune."""

    fit: Callable[..., Scorer]
    axes: dict[str, Axis]


SVM_COSTS = Axis((0.1, 0.3, 1, 3), 2)


def tf_idf(bigrams: bool) -> TfidfVectorizer:
    return TfidfVectorizer(
        sublinear_tf=True, ngram_range=(1, 1 + bigrams), min_df=1 + bigrams, dtype=np.float32
    )


def linear_scores(estimator: Any, features: Any, labels: Any) -> Callable[[Any], np.ndarray]:
    """Fits one model for each label, and scores with one product, as a careful user would."""
    with warnings.catch_warnings(action="ignore"):
        models = OneVsRestClassifier(estimator).fit(features, labels).estimators_
    weights = np.zeros((features.shape[1], len(models)), np.float32)
    bias = np.zeros(len(models), np.float32)
    for place, model in enumerate(models):
        if hasattr(model, "coef_"):
            weights[:, place], bias[place] = model.coef_[0], model.intercept_[0]
        else:  # The label is on every text, or on none.
            bias[place] = 10 * (2 * model.y_[0] - 1)
    return lambda rows: rows @ weights + bias


def fit_linear(
    estimator: type, bigrams: bool, texts: Sequence[str], labels: Any, cost: float
) -> Scorer:
    vectorizer = tf_idf(bigrams)
    options = {"solver": "liblinear", "dual": True} if estimator is LogisticRegression else {}
    model = estimator(C=cost, random_state=0, **options)
    score = linear_scores(model, vectorizer.fit_transform(texts), labels)
    return lambda new: Ranking.from_dense(score(vectorizer.transform(new)))


def fit_logistic(texts: Sequence[str], labels: Any, cost: float) -> Scorer:
    return fit_linear(LogisticRegression, len(texts) > 20_000, texts, labels, cost)


def fit_fasttext(texts: Sequence[str], labels: Any, epochs: int) -> Scorer:
    import fasttext

    split = TfidfVectorizer(token_pattern=r"\w+|[!?]").build_analyzer()
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        for text, row in zip(texts, labels.tolil().rows, strict=True):
            print(*(f"__label__{label}" for label in row), *split(text), file=file)
        file.flush()
        model = fasttext.train_supervised(
            file.name, loss="ova", wordNgrams=2, lr=0.5, epoch=epochs, thread=1, verbose=0
        )

    def rank(new: Sequence[str]) -> Ranking:
        names, scores = model.predict([" ".join(split(text)) for text in new], k=-1)
        found = ([int(name.removeprefix("__label__")) for name in row] for row in names)
        return _ranking([list(zip(*row, strict=True)) for row in zip(found, scores, strict=True)])

    return rank


def fit_omikuji(texts: Sequence[str], labels: Any, cost: float) -> Scorer:
    import omikuji

    vectorizer = tf_idf(bigrams=False)
    features = vectorizer.fit_transform(texts)
    usable = (features.getnnz(axis=1) > 0) & (np.diff(labels.indptr) > 0)
    settings = omikuji.Model.default_hyper_param()
    settings.linear_c = cost
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "train.txt")
        with path.open("wb") as file:
            file.write(f"{usable.sum()} {features.shape[1]} {labels.shape[1]}\n".encode())
            rows = scipy.sparse.csr_matrix(labels[usable])
            rows.indices, rows.indptr = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
            dump_svmlight_file(features[usable], rows, file, multilabel=True)
        model = omikuji.Model.train_on_data(str(path), settings, n_threads=1)
    model.densify_weights()
    kept = labels.shape[1] if labels.shape[1] <= 1_000 else _KEPT

    def rank(new: Sequence[str]) -> Ranking:
        rows = vectorizer.transform(new).tolil()
        pairs = (list(zip(*row, strict=True)) for row in zip(rows.rows, rows.data, strict=True))
        return _ranking([model.predict(row, top_k=kept) for row in pairs])

    return rank


def _ranking(rows: Sequence[Sequence[tuple[int, float]]]) -> Ranking:
    """Packs each text's (label, score) pairs, which are best first."""
    labels = np.full((len(rows), max(map(len, rows))), -1, np.int32)
    scores = np.zeros(labels.shape, np.float32)
    for place, row in enumerate(rows):
        if row:
            labels[place, : len(row)], scores[place, : len(row)] = zip(*row, strict=True)
    return Ranking(labels, scores, np.zeros(labels.shape, bool))


PEERS = {
    "svm_unigrams": Peer(functools.partial(fit_linear, LinearSVC, False), {"cost": SVM_COSTS}),
    "svm_bigrams": Peer(functools.partial(fit_linear, LinearSVC, True), {"cost": SVM_COSTS}),
    "logistic": Peer(fit_logistic, {"cost": Axis((1, 4, 16, 64, 256), 2)}),
    "fasttext": Peer(fit_fasttext, {"epochs": Axis((5, 25, 75), 1)}),
    "omikuji": Peer(fit_omikuji, {"cost": Axis((0.3, 1.0, 3.0), 1)}),
}
