"""A real `capsmlc serve` on the loopback address: its latency, its rate, and a soak.

    python benchmarks/serving.py --model=goemotions --data=FOLDER

Beside it are the export, called in this process, and scikit-learn. The clients are threads of this
process, so they share the machine with the server. It exits with 1 if a target is missed.
"""

import collections
import concurrent.futures
import contextlib
import http.client
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from absl import app, flags
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import keras_capsmlc
from keras_capsmlc.data import SAMPLE_PATH, Corpus
from keras_capsmlc.tuning import tune_process

MODEL = flags.DEFINE_string("model", "debtags", "A model's folder, or a preset's name.")
DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A folder with train and test splits.")
SOAK = flags.DEFINE_integer("soak", 100_000, "The requests of the soak. 0 skips it.")
TIMED = flags.DEFINE_bool("timed", True, "False leaves out the latency and the rate.")
PEER_TEXTS = 5_000
CLIENTS = 16
ROUNDS = 5
MOST_EXTRA_MS, LEAST_GAIN, MOST_GROWTH = 2, 2, 0.02

Answer = Callable[[list[str]], Any]


class Server(NamedTuple):
    process: subprocess.Popen
    port: int

    def connect(self) -> Answer:
        """Returns a client that keeps one connection."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

        def ask(texts: list[str]) -> list[dict[str, Any]]:
            body = json.dumps({"instances": texts}).encode()
            connection.request("POST", "/v1/models/model:predict", body)
            return json.load(connection.getresponse())["predictions"]

        return ask

    def megabytes(self) -> float:
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextlib.contextmanager
def running(folder: Path) -> Iterator[Server]:
    command = [sys.executable, "-m", "keras_capsmlc", "serve", f"--model={folder}", "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            for line in process.stderr or ():
                if port := re.search(r"127\.0\.0\.1:(\d+)", line):
                    break
                print(line, end="", file=sys.stderr)
            else:
                sys.exit("The server did not start.")
            yield Server(process, int(port[1]))
        finally:
            process.terminate()
            process.communicate()


def batches(texts: Sequence[str], size: int, count: int) -> list[list[str]]:
    stream = itertools.cycle(texts)
    return [list(itertools.islice(stream, size)) for _ in range(count)]


def seconds_each(answer: Answer, requests: list[list[str]]) -> np.ndarray:
    answer(requests[0])
    moments = [time.perf_counter()]
    for request in requests:
        answer(request)
        moments.append(time.perf_counter())
    return np.diff(moments)


def chosen(row: dict[str, Any]) -> frozenset[str]:
    return frozenset(itertools.compress(row["labels"], row["selected"]))


def verdict(met: bool, finding: str) -> bool:
    print(f"{'Met' if met else 'MISSED'}: {finding}", flush=True)
    return met


def in_process(version: Path) -> Answer:
    import tensorflow as tf

    loaded = tf.saved_model.load(str(version))

    def ask(texts: list[str]) -> dict[str, np.ndarray]:
        outputs = loaded.signatures["serving_default"](text=tf.constant(texts))
        return {name: tensor.numpy() for name, tensor in outputs.items()}

    return ask


def scikit_learn(corpus: Corpus) -> Answer:
    # Its speed hardly depends on how many texts it was fitted on.
    train = list(itertools.islice(corpus.records("train"), PEER_TEXTS))
    peer = make_pipeline(TfidfVectorizer(sublinear_tf=True), OneVsRestClassifier(LinearSVC()))
    labels = MultiLabelBinarizer().fit_transform([record.labels for record in train])
    return peer.fit([record.text for record in train], labels).decision_function


def latency(answers: dict[str, Answer], texts: list[str]) -> bool:
    times: dict[tuple[str, int], list[float]] = collections.defaultdict(list)
    for size, count in {1: 100, 32: 6, 256: 2}.items():
        requests = batches(texts, size, count * ROUNDS)
        # They take turns, so that a busy moment on the machine falls on all alike.
        for turn, (name, answer) in itertools.product(range(ROUNDS), answers.items()):
            times[name, size] += list(seconds_each(answer, requests[turn::ROUNDS]))
    print("| | Median, ms | 99th percentile, ms | Texts/s at 1 | at 32 | at 256 |")
    print("|---|---:|---:|---:|---:|---:|")
    for name in answers:
        cells = [f"{1e3 * value:.1f}" for value in np.percentile(times[name, 1], [50, 99])]
        cells += [f"{size / np.mean(times[name, size]):,.0f}" for size in (1, 32, 256)]
        print(f"| {name} | {' | '.join(cells)} |")
    extra = 1e3 * float(np.median(times["serve", 1]) - np.median(times["SavedModel", 1]))
    return verdict(extra <= MOST_EXTRA_MS, f"the server adds {extra:.2f} ms to the median.")


def load(server: Server, clients: int, texts: Iterator[str]) -> Iterator[tuple[str, Any, float]]:
    """Sends each text alone, and yields it with its labels, or its error, and its seconds."""

    def client() -> list[tuple[str, Any, float]]:
        ask, results = server.connect(), []
        for text in texts:
            since = time.perf_counter()
            found: Any
            try:
                found = chosen(ask([text])[0])
            except (KeyError, OSError, ValueError, http.client.HTTPException) as error:
                ask, found = server.connect(), error
            results.append((text, found, time.perf_counter() - since))
        return results

    with concurrent.futures.ThreadPoolExecutor(clients) as threads:
        for finished in [threads.submit(client) for _ in range(clients)]:
            yield from finished.result()


def rate(server: Server, texts: list[str]) -> bool:
    rates = collections.defaultdict(list)
    for _, (clients, count) in itertools.product(range(ROUNDS), {1: 300, CLIENTS: 1500}.items()):
        since, stream = time.perf_counter(), itertools.islice(itertools.cycle(texts), count)
        answered = sum(isinstance(x, frozenset) for _, x, _ in load(server, clients, stream))
        rates[clients].append(answered / (time.perf_counter() - since))
    one, many = (float(np.median(each)) for each in rates.values())
    return verdict(
        many >= LEAST_GAIN * one,
        f"one client gets {one:,.0f} requests/s, and {CLIENTS} get {many:,.0f}: "
        f"{many / one:.1f} times as many.",
    )


def soak(
    server: Server, texts: list[str], expected: list[dict], publish: Callable[[], object]
) -> bool:
    """Runs in tenths, and publishes the second version after the fifth."""
    stream, memory, seconds = itertools.cycle(texts), [], []
    errors, differing, switched = 0, 0, False
    for tenth in range(10):
        if tenth == 5:
            publish()
        # A tenth is all the first version's, all the second's, or the one with the change.
        allowed = expected[:1] if tenth < 5 else expected[1:] if switched else expected
        for text, found, took in load(server, CLIENTS, itertools.islice(stream, SOAK.value // 10)):
            seconds.append(took)
            errors += isinstance(found, Exception)
            differing += isinstance(found, frozenset) and all(found != e[text] for e in allowed)
            switched |= found == expected[1][text] != expected[0][text]
        memory.append(server.megabytes())
    # The two versions are in memory together for a while, so each half is judged by itself.
    growth = max(memory[4] / memory[1], memory[9] / memory[6]) - 1
    print(f"The server's resident MB after each tenth: {', '.join(f'{m:.0f}' for m in memory)}.")
    return verdict(
        switched and not errors and not differing and growth <= MOST_GROWTH,
        f"{len(seconds):,} requests from {CLIENTS} clients gave {errors} errors, and {differing} "
        f"answers unlike `predict`'s. The second version {'took' if switched else 'never took'} "
        f"over. The slowest took {max(seconds):.2f} s. Memory grew {growth:.1%} within a version.",
    )


def main(_: list[str]) -> int:
    # As `capsmlc serve` does, so that both sides run the same kernels.
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"
    tune_process()
    corpus, classifier = Corpus(DATA.value), keras_capsmlc.TextClassifier.load(MODEL.value)
    texts = [record.text for record in corpus.records("test")]

    def predicted() -> dict[str, frozenset[str]]:
        return dict(zip(texts, map(frozenset, classifier.predict(texts)), strict=True))

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "model")
        first, expected = classifier.export(folder), [predicted()]
        # Another operating point tells the second version's answers from the first's.
        top_k = (classifier.model_.point.top_k or 2) + 1
        second = classifier.set_operating_point(top_k=top_k).export(Path(scratch, "next"))
        expected.append(predicted())
        with running(folder) as server:
            ask = server.connect()
            rows = (row for at in range(0, len(texts), 32) for row in ask(texts[at : at + 32]))
            differing = sum(expected[0][x] != chosen(r) for x, r in zip(texts, rows, strict=True))
            finding = f"the server and `predict` differ on {differing} of {len(texts):,} texts."
            met = [verdict(not differing, finding)]
            if TIMED.value:
                others = {"SavedModel": in_process(first), "scikit-learn": scikit_learn(corpus)}
                met += [latency({"serve": server.connect(), **others}, texts), rate(server, texts)]
            if SOAK.value:
                met.append(soak(server, texts, expected, lambda: second.rename(folder / "2")))
    return int(not all(met))


if __name__ == "__main__":
    app.run(main)
