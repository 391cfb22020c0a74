"""What a desk gets at a promised precision, with off-topic texts in its stream.

    python benchmarks/unattended.py --data=FOLDER [--encoder=NAME] [--plot=handled.png]

A test text with no label is off-topic. A text is handled if it needs no review.
"""

import dataclasses
import json
import random
import time
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from absl import app, flags

import keras_capsmlc
from keras_capsmlc.cli.flags import parse_options
from keras_capsmlc.data import Corpus, read_records
from keras_capsmlc.tuning import tune_process

DATA = flags.DEFINE_string("data", None, "A folder with train.* and test.*.", required=True)
ENCODER = flags.DEFINE_string("encoder", None, "A pretrained encoder.")
TEXTS = flags.DEFINE_string("texts", None, "A file to score in place of the test split.")
OTHERS = flags.DEFINE_string("off_topic", None, "A file whose texts with no label join those.")
INTENTS = flags.DEFINE_integer("intents", None, "Keep this many labels, in three samples.")
HIDDEN = flags.DEFINE_integer("hidden", 0, "Leave this many labels with a name and no text.")
PLOT = flags.DEFINE_string("plot", None, "The picture to write.")
OPTIONS = flags.DEFINE_string("options", None, "The model's: name=value,...")
TIMED = flags.DEFINE_bool("timed", False, "Also time prediction with and without the gate.")
PRECISION = 0.95


def measure(train: list, test: list, named: list[str]) -> dict[str, float]:
    classifier = keras_capsmlc.TextClassifier(
        encoder=ENCODER.value,
        single_label=True,
        labels=keras_capsmlc.Labels(named) if named else None,
        options=parse_options(OPTIONS.value),
        verbose=False,
    )
    model = classifier.fit([r.text for r in train], [r.labels for r in train]).model_
    ranking = model.rank([r.text for r in test], model.point_for(precision=PRECISION))
    assert ranking.needs_review is not None and ranking.review_reason is not None
    is_on_topic, is_handled = np.array([bool(r.labels) for r in test]), ~ranking.needs_review
    is_right = np.array(
        [model.classes[x] in r.labels for x, r in zip(ranking.labels[:, 0], test, strict=True)]
    )
    if PLOT.value:
        plot(ranking.scores[:, 0], is_right, is_on_topic, ranking.review_reason != "unfamiliar")
    found = {
        "accuracy": is_right[is_on_topic].mean(),
        "precision": is_right[is_handled].mean(),
        "on-topic handled": is_handled[is_on_topic].mean(),
        "off-topic handled": is_handled[~is_on_topic].mean(),
        "no label, no review": (is_handled & ~ranking.selected.any(axis=1)).mean(),
    }
    if TIMED.value:
        found["time added by the gate"] = gate_time(model, [r.text for r in test])
    return {name: round(100 * float(value), 1) for name, value in found.items()}


def gate_time(model: Any, texts: list[str]) -> float:
    bare = dataclasses.replace(model, pipeline=dataclasses.replace(model.pipeline, gate=None))

    def seconds(each: Any) -> float:
        since = time.process_time()
        each.rank(texts)
        return time.process_time() - since

    return float(np.median([seconds(model) / seconds(bare) for _ in range(9)])) - 1


def plot(
    scores: np.ndarray, is_right: np.ndarray, is_on_topic: np.ndarray, is_familiar: np.ndarray
) -> None:
    figure, axes = plt.subplots(figsize=(6, 3.6), layout="constrained")
    for title, among in {
        "No off-topic texts": is_on_topic,
        "With off-topic texts, and the gate": is_familiar,
        "With off-topic texts, and no gate": np.ones_like(is_right),
    }.items():
        order = np.flatnonzero(among)[np.argsort(-scores[among])]
        precision = np.cumsum(is_right[order]) / np.arange(1, len(order) + 1)
        axes.plot(
            100 * np.cumsum(is_on_topic[order]) / is_on_topic.sum(), 100 * precision, label=title
        )
    axes.set(
        xlabel="On-topic texts handled, %", ylabel="Precision, %", xlim=(40, 100), ylim=(75, 100.5)
    )
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower left")
    figure.savefig(str(PLOT.value), dpi=110)


def main(_: list[str]) -> None:
    tune_process()
    corpus = Corpus(DATA.value)
    train = list(corpus.records("train"))
    test = list(read_records(TEXTS.value) if TEXTS.value else corpus.records("test"))
    test += [r for r in read_records(OTHERS.value) if not r.labels] if OTHERS.value else []
    codes = sorted({code for record in train for code in record.labels})
    for seed in range(3 if INTENTS.value or HIDDEN.value else 1):
        kept = set(random.Random(seed).sample(codes, INTENTS.value or len(codes)))
        own, off = [r for r in test if kept & set(r.labels)], [r for r in test if not r.labels]
        off = off[:: len(codes) // len(kept)]  # The stream keeps its share of them.
        hidden = random.Random(seed).sample(sorted(kept), HIDDEN.value)
        taught = [r for r in train if kept.difference(hidden) & set(r.labels)]
        print(json.dumps(measure(taught, own + off, sorted(kept) if hidden else [])), flush=True)


if __name__ == "__main__":
    app.run(main)
