"""An export's agreement with `predict`, its latency and rate beside scikit-learn's, and a soak.

    python benchmarks/serving.py --model=goemotions --data=FOLDER

The SavedModel is called in this process, so the figures leave out the network and the server.
"""

import concurrent.futures
import itertools
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from absl import app, flags
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

from keras_capsmlc import TextClassifier
from keras_capsmlc.data import SAMPLE_PATH, Corpus

MODEL = flags.DEFINE_string("model", "debtags", "A model's folder, or a preset's name.")
DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A folder with train and test splits.")
SOAK = flags.DEFINE_integer("soak", 100_000, "The texts that eight threads send. 0 skips it.")
TIMED = flags.DEFINE_bool("timed", True, "False checks the agreement alone.")
PEER_TEXTS = 5_000
BATCH = 32


def batches(texts: Sequence[str], size: int, count: int) -> list[list[str]]:
    stream = itertools.cycle(texts)
    return [list(itertools.islice(stream, size)) for _ in range(count)]


def seconds_each(answer: Callable[[list[str]], Any], requests: list[list[str]]) -> np.ndarray:
    answer(requests[0])
    moments = [time.perf_counter()]
    for request in requests:
        answer(request)
        moments.append(time.perf_counter())
    return np.diff(moments)


def resident_megabytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def compare_speed(served: Callable, corpus: Corpus, texts: list[str]) -> None:
    # Its speed hardly depends on how many texts it was fitted on.
    train = list(itertools.islice(corpus.records("train"), PEER_TEXTS))
    peer = make_pipeline(TfidfVectorizer(sublinear_tf=True), OneVsRestClassifier(LinearSVC()))
    labels = MultiLabelBinarizer().fit_transform([record.labels for record in train])
    peer.fit([record.text for record in train], labels)
    print("| | Median, ms | 99th percentile, ms | Texts/s at 1 | at 32 | at 256 |")
    print("|---|---:|---:|---:|---:|---:|")
    for name, answer in {"SavedModel": served, "scikit-learn": peer.decision_function}.items():
        sizes = {1: 500, 32: 30, 256: 8}
        times = {size: seconds_each(answer, batches(texts, size, n)) for size, n in sizes.items()}
        cells = [f"{1e3 * value:.1f}" for value in np.percentile(times[1], [50, 99])]
        cells += [f"{size / seconds.mean():,.0f}" for size, seconds in times.items()]
        print(f"| {name} | {' | '.join(cells)} |")


def soak(chosen: Callable, texts: list[str], expected: dict[str, set[str]]) -> None:
    requests, differing, memory = batches(texts, BATCH, SOAK.value // BATCH), 0, []
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        for done, (request, answers) in enumerate(
            zip(requests, threads.map(chosen, requests), strict=True)
        ):
            differing += sum(
                expected[text] != labels for text, labels in zip(request, answers, strict=True)
            )
            if (done + 1) % max(len(requests) // 5, 1) == 0:
                memory.append(f"{resident_megabytes():.0f}")
    print(f"Eight threads, {len(requests) * BATCH:,} texts: {differing} answers differ.")
    print(f"Resident MB after each fifth: {', '.join(memory)}.")


def main(_: list[str]) -> None:
    corpus, classifier = Corpus(DATA.value), TextClassifier.load(MODEL.value)
    texts = [record.text for record in corpus.records("test")]
    with tempfile.TemporaryDirectory() as folder:
        loaded = tf.saved_model.load(str(classifier.export(folder)))
    signature = loaded.signatures["serving_default"]

    def served(request: list[str]) -> dict[str, np.ndarray]:
        return {name: out.numpy() for name, out in signature(text=tf.constant(request)).items()}

    def chosen(request: list[str]) -> list[set[str]]:
        outputs = served(request)
        rows = zip(outputs["labels"], outputs["selected"], strict=True)
        return [{label.decode() for label in labels[selected]} for labels, selected in rows]

    expected = dict(zip(texts, map(set, classifier.predict(texts)), strict=True))
    found = (
        labels for at in range(0, len(texts), BATCH) for labels in chosen(texts[at : at + BATCH])
    )
    differing = sum(expected[text] != labels for text, labels in zip(texts, found, strict=True))
    print(f"The export and `predict` differ on {differing} of {len(texts):,} texts.")
    if TIMED.value:
        compare_speed(served, corpus, texts)
    if SOAK.value:
        soak(chosen, texts, expected)


if __name__ == "__main__":
    app.run(main)
