"""Fits the weights that ship for `MentionCaps`, and compares them with summaries made by hand.

Each corpus has a `labels.tsv`. Its first training texts are read, and a fifth of those judge.
"""

import itertools
import json
from pathlib import Path

import keras
import numpy as np
from absl import app, flags
from keras import ops
from sklearn.metrics import ndcg_score

from keras_capsmlc.data import Corpus
from keras_capsmlc.sources import mentions
from keras_capsmlc.sources.mentions.finder import FEATURES, MentionFinder
from keras_capsmlc.sources.mentions.mentions_source import mention_network
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.words import as_tensor, split_words

DATA = flags.DEFINE_multi_string("data", None, "FOLDER:TEXTS", required=True)
WRITE = flags.DEFINE_bool("write", False, "Replace the package's weights.")
_MENTIONS_IN_STEP, _EPOCHS = 6_000, 8

Step = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]


def steps_of(folder: str, count: int) -> list[Step]:
    """Returns runs of texts: their mentions and owners, and each owner's truth and text."""
    corpus = Corpus(folder)
    labels, records = corpus.labels(), list(itertools.islice(corpus.records("train"), count))
    assert labels is not None
    finder, steps, size = MentionFinder.of(labels), [], 1
    while records:
        some, records = records[:size], records[size:]
        found = finder.find(Batch(split_words(as_tensor([record.text for record in some]))))
        texts, places = np.divmod(found.pairs.numpy(), len(labels))
        hits = [labels.codes[j] in some[i].labels for i, j in zip(texts, places, strict=True)]
        if hits:
            steps.append(
                (found.features.numpy(), found.pair_of.numpy(), np.array(hits, np.float32), texts)
            )
        size = int(np.clip(size * _MENTIONS_IN_STEP / max(len(found.pair_of), 1), 1, count / 20))
    return steps


def summaries_network() -> keras.Model:
    """Returns the like of `mention_network`, on each feature's maximum and log total."""

    class Summaries(keras.layers.Layer):
        def call(self, features: np.ndarray, owners: np.ndarray) -> np.ndarray:
            parts = features[0], owners[0], ops.shape(owners)[1]
            most, total = ops.relu(ops.segment_max(*parts)), ops.log1p(ops.segment_sum(*parts))
            return ops.concatenate([most, total], axis=-1)[None]

    inputs = keras.Input((None, FEATURES)), keras.Input((None,), dtype="int32")
    hidden = keras.layers.Dense(32, "relu")(Summaries()(*inputs))
    return keras.Model(inputs, keras.layers.Dense(1)(hidden))


def fit(model: keras.Model, steps: list[Step]) -> None:
    def batches():  # type: ignore[no-untyped-def]
        for _ in range(_EPOCHS):
            for place in np.random.permutation(len(steps)):
                features, owners, hits, _ = steps[place]
                targets = np.pad(hits, (0, len(owners) - len(hits)))[None, :, None]
                # Keras takes the mean over the mentions, which would let long texts count less.
                weights = (np.arange(len(owners)) < len(hits))[None] * np.float32(len(owners) / 1e3)
                yield (features[None], owners[None]), targets, weights

    model.layers[-1].bias.assign([-5.0])
    rate = keras.optimizers.schedules.CosineDecay(0.01, _EPOCHS * len(steps))
    loss = keras.losses.BinaryCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(rate, clipnorm=1.0), loss, jit_compile=False)
    model.fit(batches(), verbose=0)


def quality(model: keras.Model, steps: list[Step]) -> float:
    """Returns nDCG@5 among the mentioned labels, over the texts that mention a true one."""
    found = []
    for features, owners, hits, texts in steps:
        scores = np.array(model((features[None], owners[None])))[0, : len(hits), 0]
        rows = (texts == text for text in np.unique(texts[hits > 0]))
        found += [ndcg_score([hits[row]], [scores[row]], k=5) for row in rows if row.sum() > 1]
    return float(np.mean(found))


def main(_: list[str]) -> None:
    corpora = {}
    for folder, count in (each.rsplit(":", 1) for each in DATA.value):
        corpora[Path(folder).name] = steps_of(folder, int(count))
    training = [step for steps in corpora.values() for n, step in enumerate(steps) if n % 5]
    for name, make in {"capsules": mention_network, "summaries": summaries_network}.items():
        keras.utils.set_random_seed(0)
        fit(model := make(), training)
        print(name, *(f"{c} {100 * quality(model, s[::5]):.1f}" for c, s in corpora.items()))
        if name == "capsules" and WRITE.value:
            weights = [weight.astype(float).round(4).tolist() for weight in model.get_weights()]
            Path(mentions.__file__).with_name("routing.json").write_text(json.dumps(weights))


if __name__ == "__main__":
    app.run(main)
