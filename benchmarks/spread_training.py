"""Trains in one process and then with a Dask cluster, and prints the share that did not spread.

python benchmarks/spread_training.py --data=CORPUS [--options=capsules=false]
"""

import time

import joblib
import numpy as np
from absl import app, flags
from dask.distributed import Client

import keras_capsmlc
from keras_capsmlc.cli.flags import parse_options
from keras_capsmlc.data import SAMPLE_PATH
from keras_capsmlc.tuning import tune_process

DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A corpus folder, or one file.")
OPTIONS = flags.DEFINE_string("options", None, "As for `capsmlc train`.")


def train() -> tuple[float, np.ndarray]:
    """Returns this process's CPU seconds, and the held-out texts' scores."""
    classifier = keras_capsmlc.TextClassifier(options=parse_options(OPTIONS.value), verbose=False)
    since = time.process_time()
    classifier.fit_corpus(DATA.value)
    ranking, _ = classifier.held_out_
    assert ranking is not None
    return time.process_time() - since, ranking.scores


def main(_: list[str]) -> None:
    tune_process()
    alone, expected = train()
    cluster = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, joblib.parallel_config(backend="dask"):
        driver, found = train()
        scheduler = cluster.run_on_scheduler(time.thread_time)  # A thread of this process.
        dask = scheduler + sum(cluster.run(time.process_time).values())
    driver -= scheduler
    print("| Alone, CPU s | Driver | Dask | Not spread | Largest change in a score |")
    print("|---:" * 5 + "|")
    change = np.abs(found - expected).max()
    print(f"| {alone:.0f} | {driver:.0f} | {dask:.0f} | {driver / alone:.0%} | {change:.1g} |")


if __name__ == "__main__":
    app.run(main)
