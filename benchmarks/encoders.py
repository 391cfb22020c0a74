"""The default model with each encoder, frozen and fine-tuned: its quality, time and size.

    python benchmarks/encoders.py --data=FOLDER

It learns from the first texts of the training split. The first of the validation split fit the
blend, and the next judge the model, so that the table may choose a default. Each row runs on one
thread, in a process of its own, and its times are in CPU seconds.
"""

import concurrent.futures
import itertools
import multiprocessing
import os
import tempfile
import time
from pathlib import Path

from absl import app, flags

import keras_capsmlc
from keras_capsmlc.data import SAMPLE_PATH, Corpus, Record
from keras_capsmlc.encoders.choice import ENGLISH, MULTILINGUAL
from keras_capsmlc.tuning import tune_process

SMALL = [ENGLISH, MULTILINGUAL, "intfloat/e5-small-v2"]
DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A folder with a validation split.")
ENCODERS = flags.DEFINE_list("encoders", ["none", *SMALL], "Their names.")
TRAINING = flags.DEFINE_integer("training", 1_000, "The texts to learn from.")
BLENDING = flags.DEFINE_integer("blending", 200, "The texts that fit the blend.")
JUDGING = flags.DEFINE_integer("judging", 1_000, "The most texts that judge the model.")

QUALITY = ("nDCG@5", "micro-F1")


def measure(encoder: str | None, tuned: bool, *splits: list[Record]) -> list[str]:
    """Returns a row's cells."""
    tune_process()
    training, blending, judging = (
        ([each.text for each in split], [each.labels for each in split]) for split in splits
    )
    options = {"fine_tune": True} if tuned else None
    classifier = keras_capsmlc.TextClassifier(encoder=encoder, options=options)
    since = time.process_time()
    classifier.fit(*training, validation=blending)
    seconds = time.process_time() - since
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(folder)
        size = sum(path.stat().st_size for path in Path(folder).iterdir())
    classifier.predict(judging[0][:2])  # Traces the graph.
    since = time.process_time()
    found = classifier.evaluate(*judging)
    rate = len(judging[0]) / (time.process_time() - since)
    quality = [f"{100 * (found[name] or 0):.1f}" for name in QUALITY]
    return [*quality, *(f"{cost:,.0f}" for cost in (seconds, rate, size / 1e6))]


def main(_: list[str]) -> None:
    for pool in ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS"):
        os.environ[pool] = "1"
    corpus = Corpus(DATA.value)
    held = iter(corpus.records("validation"))
    parts = ((corpus.records("train"), TRAINING), (held, BLENDING), (held, JUDGING))
    splits = [list(itertools.islice(records, count.value)) for records, count in parts]

    print(f"| Encoder | | {' | '.join(QUALITY)} | Training, s | Texts/s | Size, MB |")
    print("|---|---|" + "---:|" * (len(QUALITY) + 3))
    for name in ENCODERS.value:
        encoder = None if name == "none" else name
        for tuned in (False, True) if encoder else (False,):
            context = multiprocessing.get_context("spawn")
            with concurrent.futures.ProcessPoolExecutor(1, context) as process:
                cells = process.submit(measure, encoder, tuned, *splits).result()
            state = ("Tuned" if tuned else "Frozen") if encoder else ""
            print(f"| {' | '.join([name, state, *cells])} |", flush=True)


if __name__ == "__main__":
    app.run(main)
