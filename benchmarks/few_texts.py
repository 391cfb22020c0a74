"""The default model on a small corpus with no validation split, in each way that it can be trained.

    python benchmarks/few_texts.py --data=FOLDER

Each row is one `capsmlc train`, in a process of its own, scored on the test split. For `updated`,
every fifth label is hidden from training and then added by `capsmlc update`, and the figures are of
those labels alone.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from absl import app, flags
from sklearn.metrics import average_precision_score, f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import keras_capsmlc
from keras_capsmlc.data import Corpus
from keras_capsmlc.labels import Labels
from keras_capsmlc.tuning import tune_process

DATA = flags.DEFINE_string("data", None, "A folder with train.* and test.*.", required=True)
ROWS = flags.DEFINE_list("rows", None, "Those to run. By default, all that the folder allows.")

ENCODER = "--encoder=auto"


def capsmlc(*arguments: str) -> dict[str, float]:
    """Runs a command, and returns what it cost."""
    since = time.monotonic()
    command = [sys.executable, "-m", "keras_capsmlc", *arguments]
    _, status, used = os.wait4(subprocess.Popen(command, stdout=sys.stderr).pid, 0)
    if status:
        raise SystemExit(f"{command} failed.")
    costs = {"s": time.monotonic() - since, "CPU s": used.ru_utime + used.ru_stime}
    return costs | {"peak MB": used.ru_maxrss / 1e3}


def trained(corpus: Corpus, model: Path, *arguments: str) -> dict[str, Any]:
    costs = capsmlc("train", f"--data={DATA.value}", f"--model={model}", *arguments)
    test = list(corpus.records("test"))
    found = keras_capsmlc.TextClassifier.load(model).evaluate(
        [r.text for r in test], [r.labels for r in test]
    )
    quality = {name: 100 * (found[name] or 0) for name in ("P@1", "nDCG@5", "micro-F1", "macro-F1")}
    return quality | costs | {"MB": sum(path.stat().st_size for path in model.iterdir()) / 1e6}


def updated(corpus: Corpus, folder: Path, *arguments: str) -> dict[str, Any]:
    train, test = list(corpus.records("train")), list(corpus.records("test"))
    labels = Labels(sorted({code for r in train for code in r.labels})) | (
        corpus.labels() or Labels()
    )
    hidden = sorted(labels.codes)[::5]
    folder.mkdir()
    rows = [{"text": r.text, "labels": [x for x in r.labels if x not in hidden]} for r in train]
    # A text that had only hidden labels would teach that such texts have none.
    kept = (row for row, r in zip(rows, train, strict=True) if row["labels"] or not r.labels)
    (folder / "train.jsonl").write_text("\n".join(map(json.dumps, kept)))
    table = pd.DataFrame(
        [(x.code, x.name, x.description) for x in labels], columns=["label", "name", "description"]
    )
    table[~table.label.isin(hidden)].to_csv(folder / "labels.csv", index=False)
    table.to_csv(everything := folder.with_suffix(".csv"), index=False)
    old, new = f"{folder}-old", f"{folder}-new"
    capsmlc("train", f"--data={folder}", f"--model={old}", *arguments)
    costs = capsmlc("update", f"--model={old}", f"--labels={everything}", f"--out={new}")

    classifier, texts = keras_capsmlc.TextClassifier.load(new), [r.text for r in test]
    marks = MultiLabelBinarizer(classes=labels.codes).fit([])
    truth, chosen = (
        marks.transform(lists)[:, [labels.codes.index(code) for code in hidden]]
        for lists in ([r.labels for r in test], classifier.predict(texts))
    )
    columns = [list(classifier.classes_).index(code) for code in hidden]
    chances = classifier.predict_proba(texts)[:, columns]
    return costs | {
        "mAP": 100 * average_precision_score(truth, chances),
        "micro-F1": 100 * f1_score(truth, chosen, average="micro"),
        "expected / true": float(np.sum(chances) / truth.sum()),
    }


def main(_: list[str]) -> None:
    tune_process()
    corpus = Corpus(DATA.value)
    runs: dict[str, tuple[Any, ...]] = {
        "plain": (trained,),
        "encoder": (trained, ENCODER),
        "capsules_off": (trained, ENCODER, "--options=capsules=false"),
        "updated": (updated, ENCODER),
    }
    for path in corpus.unlabelled[:1]:
        runs["plain_unlabelled"] = (trained, f"--unlabelled={path}")
        runs["unlabelled"] = (trained, ENCODER, f"--unlabelled={path}")
        runs["distilled"] = (*runs["unlabelled"], "--distil")
    with tempfile.TemporaryDirectory() as folder:
        for name in ROWS.value or runs:
            measure, *arguments = runs[name]
            found = measure(corpus, Path(folder, name), *arguments)
            print(
                name, json.dumps({key: round(value, 2) for key, value in found.items()}), flush=True
            )


if __name__ == "__main__":
    app.run(main)
