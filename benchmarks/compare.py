"""Quality, training time, prediction rate and peak memory of the product and its peers.

    pip install fasttext-numpy2 omikuji
    python benchmarks/compare.py --data=FOLDER

Each system runs alone in a process of its own. The peers get one core, but for Omikuji's
prediction, and the product gets all of them. A peer's settings and threshold are chosen on
validation. Its time is that of the one fit that won, from the file on, and its memory that of its
first fit.

With --encoder, the product reads that encoder, and two peers on its mean state join the others.
"""

import concurrent.futures
import dataclasses
import json
import multiprocessing
import resource
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from absl import app, flags
from clock import timed
from peers import PEERS, Axis, Peer, Scorer
from pooled_peers import pooled_peers
from threadpoolctl import threadpool_limits

import keras_capsmlc
from keras_capsmlc.cli.flags import parse_options
from keras_capsmlc.data import SAMPLE_PATH, Corpus
from keras_capsmlc.evaluation import OperatingPoint, Truth, best_threshold, figures, ndcg_at_k
from keras_capsmlc.tuning import tune_process

DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A folder with all three splits.")
SYSTEMS = flags.DEFINE_list("systems", None, "Those to run. By default, all.")
OPTIONS = flags.DEFINE_string("options", None, "The product's settings: name=value,...")
ENCODER = flags.DEFINE_string("encoder", None, "For the product and for two pooled peers.")
TUNE = flags.DEFINE_bool("tune", True, "False gives each peer its usual setting alone.")
KEEP = flags.DEFINE_string("keep", None, "A folder in which to save the product's model.")

Row = dict[str, Any]
QUALITY = ("P@1", "nDCG@5", "micro-F1", "macro-F1", "tail nDCG@5")
COSTS = ("Training, s", "Texts/s", "Peak, MB")


def read(corpus: Corpus, split: str) -> tuple[list[str], list[list[str]]]:
    records = list(corpus.records(split))
    hierarchy = corpus.hierarchy()
    close = hierarchy.close if hierarchy is not None else list
    return [record.text for record in records], [close(record.labels) for record in records]


def run_product(data: str, settings: dict[str, Any], keep: str | None) -> dict[str, Row]:
    tune_process()
    classifier = keras_capsmlc.TextClassifier(**settings)
    with tempfile.TemporaryDirectory() as folder:
        _, seconds = timed(lambda: classifier.fit_corpus(data).save(keep or folder, overwrite=True))
        model, rows = keras_capsmlc.TextClassifier.load(keep or folder).model_, {}
        size = sum(path.stat().st_size for path in Path(keep or folder).iterdir())
    texts, labels = read(Corpus(data), "test")
    for name, each in {"hypercaps": model, "linear layer": model.baseline()}.items():
        if each is not None:
            each.rank(texts[:2])  # Traces the graph, as a server does before it takes requests.
            ranking, predicting = timed(each.rank, texts)
            rows[name] = {
                **figures(ranking, model.truth(labels)),
                "Texts/s": len(texts) / predicting,
            }
    rows["hypercaps"] |= {"Training, s": seconds, "Peak, MB": peak_megabytes()}
    rows["hypercaps"]["Saved, MB"] = size / 1e6
    rows["hypercaps"]["candidate recall"] = model.training.get("candidate_recall")
    rows["hypercaps"]["validation"] = model.training["validation"]  # type: ignore[assignment]
    return rows


def run_peer(data: str, name: str, peer: Peer, tune: bool) -> dict[str, Row]:
    tune_process()
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    corpus = Corpus(data)
    (texts, labels), reading = timed(read, corpus, "train")
    classes = sorted({label for row in labels for label in row})
    matrix = Truth.of(labels, classes, np.ones(len(classes))).matrix.astype(np.int32)
    counts = matrix.sum(axis=0, dtype=np.int64)
    (held, held_labels), (test, test_labels) = read(corpus, "validation"), read(corpus, "test")
    held_truth = Truth.of(held_labels, classes, counts)

    def attempt(setting: Any) -> tuple[float, Scorer, float, Any]:
        scorer, seconds = timed(lambda: peer.fit(texts, matrix, **setting))
        return ndcg_at_k(scorer(held), held_truth, 5) or 0.0, scorer, seconds, setting

    best = attempt({key: axis.values[axis.usual] for key, axis in peer.axes.items()})
    peak = peak_megabytes()  # Before tuning holds several models at once.
    for key, axis in peer.axes.items() if tune else ():
        best = climb(best, key, axis, attempt)
    _, scorer, seconds, setting = best
    point = OperatingPoint(best_threshold(scorer(held), held_truth))
    ranking, predicting = timed(scorer, test)
    selected = point.select(ranking.scores) & (ranking.labels >= 0)
    ranking = dataclasses.replace(ranking, selected=selected)
    costs = zip(COSTS, (reading + seconds, len(test) / predicting, peak), strict=True)
    found = figures(ranking, Truth.of(test_labels, classes, counts))
    return {name: {**found, **dict(costs), "setting": setting}}


def climb(usual: tuple, key: str, axis: Axis, attempt: Callable[[Any], tuple]) -> tuple:
    """Steps from the usual setting in whichever direction improves, for as long as it does."""
    best = usual
    for values in (axis.values[: axis.usual][::-1], axis.values[axis.usual + 1 :]):
        for value in values if best is usual else ():
            if (tried := attempt({**usual[-1], key: value}))[0] <= best[0]:
                break
            best = tried
    return best


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def main(_: list[str]) -> None:
    peers = PEERS | (pooled_peers(ENCODER.value) if ENCODER.value else {})
    systems = SYSTEMS.value or ["hypercaps", *peers]
    if unknown := set(systems) - {"hypercaps", *peers}:
        raise app.UsageError(f"No such system: {', '.join(unknown)}")
    product = {"options": parse_options(OPTIONS.value), "encoder": ENCODER.value}
    rows: dict[str, Row] = {}
    for name in systems:
        job: tuple = (run_peer, DATA.value, name, peers.get(name), TUNE.value)
        if name == "hypercaps":
            job = (run_product, DATA.value, product, KEEP.value)
        context = multiprocessing.get_context("spawn")
        with concurrent.futures.ProcessPoolExecutor(1, context) as process:
            rows |= process.submit(*job).result()

    print(f"| {Path(DATA.value).name} | {' | '.join((*QUALITY, *COSTS))} |")
    print("|---|" + "---:|" * (len(QUALITY) + len(COSTS)))
    for name, row in rows.items():
        cells = [f"{100 * row[key]:.1f}" if row[key] is not None else "–" for key in QUALITY]
        cells += [f"{row[key]:,.0f}" if key in row else "–" for key in COSTS]
        print(f"| {name} | {' | '.join(cells)} |")
    print(f"\n{json.dumps(rows)}")


if __name__ == "__main__":
    app.run(main)
