"""Every architecture and recipe, at a size that trains in seconds.

`python -m tests.zoo` saves one of each under `saving/formats`, for a new format version.
"""

import contextlib
import json
import os
import tempfile
from pathlib import Path

import keras
import numpy as np

from keras_capsmlc import HyperCaps, TextClassifier
from keras_capsmlc.saving.model_folder import FORMAT_VERSION
from tests.corpus import HIERARCHY, ODD_TEXTS, make_texts, make_vocabulary, without
from tests.encoders.tiny import tiny_encoder

KEPT = Path(__file__).resolve().parent / "saving" / "formats" / str(FORMAT_VERSION)
NEURAL = {"embedding_dim": 8, "learning_rate": 0.03, "batch_size": 16, "max_length": 32}
ZOO = {
    "hypercaps-default": {**NEURAL, "capsule_dim": 8, "compact": True},
    "hypercaps-paper": {
        **NEURAL,
        "capsule_dim": 8,
        "compressed": 4,
        "routings": 1,
        "windows": [1],
        "global_caps": False,
    },
    "capsnet-default": {**NEURAL, "channels": 8, "cascade": True},
    "capsnet-paper": {**NEURAL, "channels": 2, "window": 30, "dropout": 0.0, "refit": False},
    "cnn-paper": {**NEURAL, "filters": 8, "dropout": 0.0, "refit": False},
    "lstm-paper": {**NEURAL, "units": 16, "dropout": 0.0, "refit": False},
    "svm-paper": {},
    "svm-default": {"flat_labels": 2, "cluster_size": 2},
    "fasttext-default": {**NEURAL, "buckets": 64, "learning_rate": 0.1},
    "xmlcnn-default": {
        **NEURAL,
        "filters": 8,
        "widths": [2],
        "bottleneck": 16,
        "head_dropout": 0.25,
    },
    "nlpcap-default": {
        **NEURAL,
        "length": 32,
        "filters": 8,
        "widths": [2],
        "capsule_dim": 8,
        "max_rounds": 2,
    },
    "reggnn-default": {**NEURAL, "filters": 8, "widths": [1], "units": 8, "hidden_dim": 16},
    "sgm-default": {**NEURAL, "encoder_units": 8, "units": 16, "beams": 2},
    "sleec-default": {"learners": 1, "embedding_dim": 6},
}


def train(name):
    architecture, recipe = name.split("-")
    classifier = TextClassifier(architecture, recipe, HIERARCHY, epochs=10, options=ZOO[name])
    texts, labels = make_texts(240)
    odd = [*ODD_TEXTS, "word"]
    return classifier.fit([*texts, *odd], labels + [[]] * len(odd), validation=make_texts(40, 1))


def variants():
    """Yields the default model in its other forms, so that each kind of part is in a kept model."""
    few = without(["Crime"], *make_texts(30))
    options = {"folds": 2, "epochs": 1, "min_steps": 0, "capsule_dim": 4}
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        encoder = tiny_encoder("encoder")
        encoded = TextClassifier(encoder=encoder, labels=make_vocabulary(), options=options)
        yield "hypercaps-encoder", encoded.fit(*few).set_operating_point(exclude=["Physics"])
    options = {"folds": 2, "opening_words": 4, "blend_network": True, "names": False}
    options |= {"linear_ridge": True}
    related = TextClassifier(labels=make_vocabulary(), parents="related", options=options).fit(*few)
    yield "hypercaps-corrected", related.update(None, ["a new alibi"], [["Crime"]])
    yield "hypercaps-vocabulary", TextClassifier(labels=make_vocabulary(), single_label=True).fit()
    keras.utils.set_random_seed(0)
    network = HyperCaps.from_texts(*make_texts(240), embedding_dim=8, capsule_dim=8, hidden_dim=8)
    network.fit(*make_texts(240), epochs=10, verbose=0)
    yield "hypercaps-keras", TextClassifier.from_keras(network, *make_texts(40, 1))


def keep(name, classifier):
    folder, texts = KEPT / name, [*make_texts(3, 2)[0], *ODD_TEXTS[:-1]]
    classifier.save(folder)
    expected = {
        "texts": texts,
        "scores": classifier.predict_proba(texts).astype(float).round(6).tolist(),
        "chosen": classifier.predict(texts[:3]),
    }
    if name.startswith("hypercaps") and name != "hypercaps-paper":
        evidence = classifier.explain(texts[0], 3).labels
        expected["evidence"] = {each.label: np.round(each.weights, 5).tolist() for each in evidence}
    (folder / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    os.environ["CAPSMLC_BFLOAT16"] = "0"
    for name in ZOO:
        if not (KEPT / name).exists():
            keep(name, train(name))
    for name, classifier in variants():
        if not (KEPT / name).exists():
            keep(name, classifier)
