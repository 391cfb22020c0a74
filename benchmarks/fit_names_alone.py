"""Fits the calibration that ships for labels with no texts, on corpora that have a vocabulary.

Each corpus' first training texts are scored by a model of its vocabulary alone.
"""

import itertools
import json
from pathlib import Path

import numpy as np
from absl import app, flags

from keras_capsmlc import Labels, TextClassifier, training
from keras_capsmlc.data import Corpus
from keras_capsmlc.pipeline.calibration import logistic_regression
from keras_capsmlc.text.words import as_tensor

DATA = flags.DEFINE_multi_string("data", None, "FOLDER:TEXTS", required=True)
ENCODER = flags.DEFINE_string("encoder", "sentence-transformers/all-MiniLM-L6-v2", "Its name.")
_BATCH, _MOST_LABELS = 25, 8_000


def pairs(folder: str, count: int, encoder: str | None) -> tuple[tuple[str, ...], np.ndarray, list]:
    """Returns the calibration's inputs, each candidate's terms, and whether it is true."""
    corpus = Corpus(folder)
    records = list(itertools.islice(corpus.records("train"), 0, None))
    records = records[:: len(records) // count or 1][:count]
    used, known = {code for record in records for code in record.labels}, corpus.labels()
    labels = (known or Labels()).select(
        sorted({*used, *(known.codes if known else ())[:_MOST_LABELS]})
    )
    model = TextClassifier(encoder=encoder, labels=labels, parents="related", verbose=False).fit()
    pipeline, terms, hits = model.model_.pipeline, [], []
    calibration = pipeline.blend.without_texts
    assert calibration is not None
    for first in range(0, len(records), _BATCH):
        some = records[first : first + _BATCH]
        scores = pipeline.score(pipeline.read(as_tensor([record.text for record in some])))
        texts, places = np.nonzero(scores.labels >= 0)
        terms.append(calibration.terms(scores.named, scores.labels >= 0).numpy()[texts, places])
        found = zip(texts, scores.labels.numpy()[texts, places], strict=True)
        hits += [labels.codes[label] in some[text].labels for text, label in found]
    return calibration.names, np.concatenate(terms), hits


def main(_: list[str]) -> None:
    by_inputs: dict[tuple[str, ...], list] = {}
    for encoder, each in itertools.product((None, ENCODER.value), DATA.value):
        folder, count = each.rsplit(":", 1)
        inputs, *found = pairs(folder, int(count), encoder)
        by_inputs.setdefault(inputs, []).append(found)
    shipped = []
    for inputs, parts in by_inputs.items():
        terms, hits = (np.concatenate(each) for each in zip(*parts, strict=True))
        # With no texts the frequency never varies, so it keeps the slope of a log rate.
        start = np.array([0.0] * 2 * len(inputs) + [4.0, 0.0])
        offset, terms[:, -2] = 4 * terms[0, -2], 0
        *weights, _, bias = logistic_regression(terms.astype(float), hits, start).round(3).tolist()
        own = {name: weights[place :: len(inputs)] for place, name in enumerate(inputs)}
        shipped.append({"weights": own, "frequency": 4.0, "bias": round(float(bias - offset), 3)})
    text = "[\n" + ",\n".join(map(json.dumps, shipped)) + "\n]\n"
    Path(training.__file__).with_name("by_name.json").write_text(text)


if __name__ == "__main__":
    app.run(main)
