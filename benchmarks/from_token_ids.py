"""Trains one of the zoo's networks from token ids, on any backend: for a GPU with no TensorFlow.

    python benchmarks/from_token_ids.py --data=FOLDER --vectors=FILE --tokens=tokens.npz
    KERAS_BACKEND=jax python benchmarks/from_token_ids.py --tokens=tokens.npz --architecture=sgm

The first command needs TensorFlow, and writes each text's first 500 words as ids. The second
trains with the architecture's recipe, or for `hypercaps` the paper's. It differs from
`capsmlc train` in its optimizer, which is Keras' Adam, and in its batches, which are of one shape.
"""

import math
import time
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import scipy.sparse
from absl import app, flags

from keras_capsmlc.evaluation import Ranking, Truth, figures, head_and_tail
from keras_capsmlc.metrics import NDCGAtK
from keras_capsmlc.models.recipe import Task
from keras_capsmlc.models.registry import find_recipe
from keras_capsmlc.support.options import among

TOKENS = flags.DEFINE_string("tokens", None, "The file of token ids.", required=True)
DATA = flags.DEFINE_string("data", None, "A corpus folder, from which to write that file.")
VECTORS = flags.DEFINE_string("vectors", None, "With --data, a GloVe or fastText text file.")
ARCHITECTURE = flags.DEFINE_string("architecture", "hypercaps", "The network to train.")
EPOCHS = flags.DEFINE_integer("epochs", None, "Overrides the recipe's.")
RATE = flags.DEFINE_float("learning_rate", None, "Overrides the recipe's.")
BATCH = flags.DEFINE_integer("batch", 120, "Texts in a step.")
WORDS = 500


def write_tokens() -> None:
    from keras_capsmlc.data import Corpus
    from keras_capsmlc.data.record import chunks
    from keras_capsmlc.layers import TextPreprocessor
    from keras_capsmlc.text.word_vectors import read_vectors

    corpus, arrays = Corpus(DATA.value), {}
    splits = {name: list(corpus.records(name)) for name in ("train", "validation", "test")}
    texts, labels = zip(*((x.text, x.labels) for x in splits["train"]), strict=True)
    preprocessor = TextPreprocessor.from_texts(texts, labels, WORDS, min_count=1)
    names = {name for records in splits.values() for x in records for name in x.labels}
    unseen = sorted(names - set(preprocessor.label_names))
    column = {name: place for place, name in enumerate(preprocessor.label_names + unseen)}
    for name, records in splits.items():
        ids = [preprocessor(part) for part in chunks((x.text for x in records), str)]
        arrays[name] = np.vstack([padded(part, WORDS, 0) for part in ids])
        arrays[f"{name}_labels"] = padded(
            [[column[y] for y in x.labels] for x in records], None, -1
        )
    rows, vectors = read_vectors(VECTORS.value, preprocessor.vocabulary)
    sizes = len(column), preprocessor.vocabulary_size
    np.savez(TOKENS.value, sizes=sizes, rows=rows, vectors=vectors.astype(np.float16), **arrays)


def padded(rows: Any, width: int | None, value: int) -> np.ndarray:
    return keras.utils.pad_sequences(
        list(map(np.asarray, rows)), width, padding="post", value=value
    )


def batches(ids: np.ndarray, label_ids: np.ndarray, word_dropout: float) -> Iterator[tuple]:
    random, steps = np.random.default_rng(0), len(ids) // BATCH.value
    while True:
        for rows in random.permutation(len(ids))[: steps * BATCH.value].reshape(steps, -1):
            yield ids[rows] * (random.random((len(rows), WORDS)) >= word_dropout), label_ids[rows]


def train() -> None:
    keras.utils.set_random_seed(0)
    data, name = dict(np.load(TOKENS.value)), ARCHITECTURE.value
    recipe = find_recipe(name, "paper" if name == "hypercaps" else "default")
    (num_labels, vocabulary_size), label_ids = data["sizes"].tolist(), data["train_labels"]
    texts, places = np.nonzero(label_ids >= 0)
    cells = np.ones(len(texts)), (texts, label_ids[texts, places])
    labels = scipy.sparse.csr_array(cells, (len(label_ids), num_labels))

    arguments = among(recipe.options, recipe.model.option_types())
    task = Task(labels, [0] * num_labels, vocabulary_size, WORDS, seed=0)
    model = recipe.model.for_task(task, embedding_dim=data["vectors"].shape[1], **arguments)
    table = np.array(model.get_layer("embedding").embeddings)
    table[data["rows"]] = data["vectors"]
    model.get_layer("embedding").embeddings.assign(table)

    epochs, steps = EPOCHS.value or recipe.options["epochs"], len(label_ids) // BATCH.value
    highest = RATE.value or recipe.options["learning_rate"]
    rate = keras.optimizers.schedules.PolynomialDecay(highest, epochs * steps, 0)
    model.compile(keras.optimizers.Adam(rate), model.recipe_loss(), metrics=[NDCGAtK(5, "ndcg")])
    best = keras.callbacks.EarlyStopping("val_ndcg", patience=3, restore_best_weights=True)
    since = time.monotonic()
    history = model.fit(
        batches(data["train"], label_ids, recipe.options.get("word_dropout", 0)),
        validation_data=(data["validation"], data["validation_labels"]),
        validation_batch_size=BATCH.value,
        epochs=epochs,
        steps_per_epoch=steps,
        shuffle=False,
        verbose=2,
        callbacks=[best, keras.callbacks.TerminateOnNaN()],
    ).history
    minutes = math.ceil((time.monotonic() - since) / 60)

    ranking = Ranking.from_dense(model.predict(data["test"], BATCH.value, verbose=0))
    true_ids = [own[own >= 0] for own in data["test_labels"]]
    truth = Truth.of(true_ids, map(str, range(num_labels)), labels.sum(axis=0))
    tail = {f"tail {x}": value for x, value in head_and_tail(ranking, truth)["tail"].items()}
    print(
        f"{name}, {minutes} minutes. Validation:", *(f"{100 * x:.1f}" for x in history["val_ndcg"])
    )
    print(
        {x: round(100 * (value or 0), 2) for x, value in (figures(ranking, truth) | tail).items()}
    )


if __name__ == "__main__":
    app.run(lambda _: write_tokens() if DATA.value else train())
