"""Test micro-F1 against the number of labelled texts, from none upwards, over three samples.

    python benchmarks/learning_curve.py --data=FOLDER --plot=curve.png

The peer is a logistic regression on the same encoder's mean state. Its cost and its threshold are
the best on the test split itself, which flatters it.
"""

import json
import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from absl import app, flags
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier

import keras_capsmlc
from keras_capsmlc.data import Corpus, Record
from keras_capsmlc.evaluation import Ranking, Truth, best_threshold, figures
from keras_capsmlc.labels import Labels
from keras_capsmlc.tuning import tune_process

DATA = flags.DEFINE_string("data", None, "A folder with train.* and test.*.", required=True)
SIZES = flags.DEFINE_list("sizes", "0,25,75,200", "The numbers of labelled texts.")
ENCODER = flags.DEFINE_string("encoder", "sentence-transformers/all-MiniLM-L6-v2", "Its name.")
PLOT = flags.DEFINE_string("plot", None, "The picture to write.")

SAMPLES = 3


def product(
    train: Sequence[Record], test: Sequence[Record], labels: Labels, encoder: str | None
) -> float:
    classifier = keras_capsmlc.TextClassifier(encoder=encoder, labels=labels, verbose=False)
    classifier.fit([r.text for r in train], [r.labels for r in train])
    return classifier.score([r.text for r in test], [r.labels for r in test])


def peer(train: np.ndarray, known: Truth, test: np.ndarray, truth: Truth) -> float:
    found = []
    for cost in (10, 100, 1_000):
        model = OneVsRestClassifier(LogisticRegression(C=cost)).fit(train, known.matrix.toarray())
        chances = model.predict_proba(test)
        threshold = best_threshold(Ranking.from_dense(chances), truth)
        found.append(figures(Ranking.from_dense(chances, threshold), truth)["micro-F1"] or 0.0)
    return max(found)


def plot(curves: dict[str, dict[int, list[float]]], path: str) -> None:
    figure, axes = plt.subplots(figsize=(6.4, 3.8), layout="constrained")
    for name, curve in curves.items():
        low, mean, high = ([100 * f(each) for each in curve.values()] for f in (min, np.mean, max))
        axes.plot(list(curve), mean, marker="o", label=name)
        axes.fill_between(list(curve), low, high, alpha=0.2, linewidth=0)
    axes.set(xlabel="Labelled texts", ylabel="Test micro-F1, %", title=Path(DATA.value).name)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(path, dpi=130)


def main(_: list[str]) -> None:
    tune_process()
    from keras_capsmlc.encoders.pretrained import load_encoder
    from keras_capsmlc.text.label_states import encoded

    warnings.simplefilter("ignore")
    corpus, encoder = Corpus(DATA.value), load_encoder(ENCODER.value, 200)
    train, test = list(corpus.records("train")), list(corpus.records("test"))
    labels = Labels(sorted({x for r in train for x in r.labels})) | (corpus.labels() or Labels())
    pooled = [encoded([r.text for r in part], encoder).pooled() for part in (train, test)]

    def truth(records: Sequence[Record]) -> Truth:
        return Truth.of([r.labels for r in records], labels.codes, np.ones(len(labels)))

    curves: dict[str, dict[int, list[float]]] = {}
    for size in map(int, SIZES.value):
        for seed in range(SAMPLES if size else 1):
            rows = np.random.default_rng(seed).permutation(len(train))[:size]
            sample = [train[row] for row in rows]
            found = {
                "Default model with MiniLM": product(sample, test, labels, ENCODER.value),
                "Default model": product(sample, test, labels, None),
            }
            if size:
                found["Pooled MiniLM"] = peer(
                    pooled[0][rows], truth(sample), pooled[1], truth(test)
                )
            for name, value in found.items():
                curves.setdefault(name, {}).setdefault(size, []).append(value)
    print(json.dumps(curves))
    if PLOT.value:
        plot(curves, PLOT.value)


if __name__ == "__main__":
    app.run(main)
