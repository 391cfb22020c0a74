"""How many planted mistakes `audit` puts first, beside cleanlab on a logistic regression.

    pip install cleanlab
    python benchmarks/audit.py --data=FOLDER,FOLDER

It draws training texts, and gives a tenth of them the labels of another text, which differ from
their own. Each method then names as many rows as were spoiled.
"""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from absl import app, flags
from cleanlab.multilabel_classification.rank import get_label_quality_scores
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold
from sklearn.preprocessing import MultiLabelBinarizer

from keras_capsmlc import Hierarchy, TextClassifier
from keras_capsmlc.data import SAMPLE_PATH, Corpus
from keras_capsmlc.review.auditing import FOLDS, audit

DATA = flags.DEFINE_list("data", [str(SAMPLE_PATH)], "Folders with a train split.")
TEXTS = flags.DEFINE_integer("texts", 1_000, "How many texts to draw.")
SEEDS = flags.DEFINE_list("seeds", ["100", "101", "102"], "One draw for each.")
ENCODER = flags.DEFINE_string("encoder", None, "A pretrained transformer for `audit`.")
PEER = flags.DEFINE_bool("peer", True, "Whether to run cleanlab too.")

Lists = Sequence[Sequence[str]]


def spoiled(label_lists: Lists, chance: np.random.Generator) -> tuple[Lists, np.ndarray]:
    noisy, rows = list(label_lists), chance.permutation(len(label_lists))[: len(label_lists) // 10]
    for row in rows:
        others = [labels for labels in label_lists if set(labels) != set(label_lists[row])]
        noisy[row] = others[chance.integers(len(others))]
    return noisy, rows


def by_audit(texts: Sequence[str], label_lists: Lists, hierarchy: Hierarchy | None) -> list[int]:
    classifier = TextClassifier(hierarchy=hierarchy, encoder=ENCODER.value, verbose=False)
    with tempfile.TemporaryDirectory() as folder:
        rows = zip(texts, label_lists, strict=True)
        path = Path(folder, "texts.jsonl")
        path.write_text("\n".join(json.dumps({"text": t, "labels": each}) for t, each in rows))
        return [finding.place for finding in audit(path, classifier=classifier)]


def by_cleanlab(texts: Sequence[str], label_lists: Lists, strength: float) -> list[int]:
    features = TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
    marks = MultiLabelBinarizer().fit_transform(label_lists)
    chances = np.zeros(marks.shape)
    for seen, held in KFold(FOLDS, shuffle=True, random_state=0).split(marks):
        for label, column in enumerate(marks[seen].T):
            chances[held, label] = column[0]
            if column.min() < column.max():
                model = LogisticRegression(C=strength, solver="liblinear", dual=True, max_iter=500)
                model.set_params(random_state=0).fit(features[seen], column)
                chances[held, label] = model.predict_proba(features[held])[:, 1]
    numbered = [np.flatnonzero(row).tolist() for row in marks]
    return np.argsort(get_label_quality_scores(numbered, chances), kind="stable").tolist()


def main(_: list[str]) -> None:
    print("| Corpus | Method | Found, by draw | Mean |\n|---|---|---|---:|")
    for folder in DATA.value:
        corpus = Corpus(folder)
        records, hierarchy = list(corpus.records("train")), corpus.hierarchy()
        found: dict[str, list[int]] = {}
        for seed in map(int, SEEDS.value):
            chance = np.random.default_rng(seed)
            drawn = [records[row] for row in chance.permutation(len(records))[: TEXTS.value]]
            texts = [record.text for record in drawn]
            closed = [(hierarchy or Hierarchy()).close(record.labels) for record in drawn]
            noisy, rows = spoiled(closed, chance)
            orders = {"audit": by_audit(texts, noisy, hierarchy)}
            for strength in (4, 40) if PEER.value else ():
                orders[f"cleanlab, C = {strength}"] = by_cleanlab(texts, noisy, strength)
            for method, order in orders.items():
                found.setdefault(method, []).append(int(np.isin(order[: len(rows)], rows).sum()))
        for method, hits in found.items():
            cells = Path(folder).name, method, ", ".join(map(str, hits)), f"{np.mean(hits):.0f}"
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    app.run(main)
