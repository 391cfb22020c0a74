"""The default model on a small corpus with no validation split, in each way that it can be trained.

    python benchmarks/few_texts.py --data=FOLDER

Each row is one `capsmlc train`, in a process of its own, scored on the test split.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from absl import app, flags

import keras_capsmlc
from keras_capsmlc.data import Corpus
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


def main(_: list[str]) -> None:
    tune_process()
    corpus = Corpus(DATA.value)
    runs: dict[str, tuple[Any, ...]] = {
        "plain": (trained,),
        "encoder": (trained, ENCODER),
        "capsules_off": (trained, ENCODER, "--options=capsules=false"),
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
