"""Hides every fifth label from training, adds those by `update`, and scores them on the test split.

    python benchmarks/new_labels.py --data=FOLDER

All the texts are kept. Each of the five slices of the labels is one row.
"""

import warnings

import numpy as np
import pandas as pd
from absl import app, flags
from sklearn.metrics import average_precision_score, f1_score

import keras_capsmlc
from keras_capsmlc.data import Corpus, read_records
from keras_capsmlc.labels import Labels
from keras_capsmlc.tuning import tune_process

DATA = flags.DEFINE_string("data", None, "A folder with train.* and test.*.", required=True)
ENCODER = flags.DEFINE_string("encoder", "sentence-transformers/all-MiniLM-L6-v2", "Its name.")
TEXTS = flags.DEFINE_string("texts", None, "A file to score in place of the test split.")


def main(_: list[str]) -> None:
    tune_process()
    warnings.simplefilter("ignore")
    corpus, rows = Corpus(DATA.value), []
    train = list(corpus.records("train"))
    test = list(read_records(TEXTS.value) if TEXTS.value else corpus.records("test"))
    labels = Labels(sorted({x for r in train for x in r.labels})) | (corpus.labels() or Labels())
    texts = [record.text for record in test]

    def marks(lists: list, codes: list[str]) -> np.ndarray:
        return np.array([[code in own for code in codes] for own in lists])

    for first in range(5):
        hidden = sorted(labels.codes)[first::5]
        kept = [code for code in labels.codes if code not in hidden]
        model = keras_capsmlc.TextClassifier(
            encoder=ENCODER.value, labels=labels.select(kept), verbose=False
        )
        model.fit([r.text for r in train], [[x for x in r.labels if x in kept] for r in train])
        before = model.predict(texts)
        ranking = model.update(labels).rank(texts)
        after, chances = (
            ranking.chosen(model.model_.classes),
            np.zeros((len(texts), len(labels) + 1)),
        )
        np.put_along_axis(chances, ranking.labels, ranking.scores, axis=1)
        new, old = (marks([r.labels for r in test], codes) for codes in (hidden, kept))
        columns = [model.model_.classes.index(code) for code in hidden]
        rows.append(
            {
                "mAP": average_precision_score(new, chances[:, columns]),
                "micro-F1": f1_score(new, marks(after, hidden), average="micro"),
                "expected / true": chances[:, columns].sum() / new.sum(),
                "old, before": f1_score(old, marks(before, kept), average="micro"),
                "old, after": f1_score(old, marks(after, kept), average="micro"),
            }
        )
        print({name: round(100 * float(value), 1) for name, value in rows[-1].items()}, flush=True)
    print((100 * pd.DataFrame(rows)).agg(["mean", "min", "max"]).round(1))


if __name__ == "__main__":
    app.run(main)
