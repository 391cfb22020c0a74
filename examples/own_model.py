"""Builds a model from the capsule layers, trains it on several devices, and exports it.

    python examples/own_model.py --data=FOLDER --export=own-model/1

docs/own-model.md explains each step.
"""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from absl import app, flags, logging

from keras_capsmlc import layers
from keras_capsmlc.data import SAMPLE_PATH, Corpus, Record
from keras_capsmlc.evaluation import Ranking, Truth, figures
from keras_capsmlc.losses import MarginLoss
from keras_capsmlc.metrics import NDCGAtK, PrecisionAtK
from keras_capsmlc.training.strategy import choose_strategy

DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A folder with all three splits.")
EXPORT = flags.DEFINE_string("export", "own-model/1", "Where to write the SavedModel.")
EPOCHS = flags.DEFINE_integer("epochs", 3, "The passes over the texts.", lower_bound=1)


def make_vectorizer(texts: list[str]) -> keras.Layer:
    counter = keras.layers.TextVectorization(max_tokens=10_000)
    counter.adapt(texts)
    # A vocabulary that is given to the constructor comes back from an export unchanged.
    vocabulary = counter.get_vocabulary()
    return keras.layers.TextVectorization(vocabulary=vocabulary, output_sequence_length=80)


def to_arrays(
    records: list[Record], vectorizer: keras.Layer, names: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    token_ids = vectorizer([record.text for record in records])
    multi_hot = [[name in record.labels for name in names] for record in records]
    return np.array(token_ids, "int32"), np.array(multi_hot, "float32")


class CapsuleModel(keras.Model):
    """A model whose layers can see the true labels while it trains."""

    def train_step(self, data: Any) -> Any:
        with layers.showing_labels(data[1]):
            return super().train_step(data)


def build_model(num_labels: int, vocabulary_size: int) -> keras.Model:
    token_ids = keras.Input((None,), dtype="int32")
    words = keras.layers.Embedding(vocabulary_size, 64, mask_zero=True)(token_ids)
    words = keras.layers.SpatialDropout1D(0.2)(words)  # [batch, length, 64]
    capsules = layers.PrimaryCaps(channels=8, capsule_dim=16, window=3, pool=True)(words)

    classes = layers.ClassCaps(num_labels, capsule_dim=8, routings=2, gain=num_labels)(capsules)
    by_length = layers.CapsuleLength()(classes)  # [batch, num_labels]

    router = layers.AdaptiveRouting(num_labels, max_candidates=24, hard_negatives=0.5)
    candidates, router_logits = router(words)  # [batch, 24] and [batch, num_labels]
    router.bias.assign(np.full(num_labels, -math.log(num_labels)))  # Each label starts as rare.

    in_ball = layers.HyperbolicCaps(num_labels, routings=2, space="tangent")(capsules, candidates)
    ball_logits = layers.LabelReadout(num_labels)(in_ball, candidates)  # [batch, 24]

    word_logits = layers.LabelCaps(num_labels, bias=0.0)(words, candidates)  # [batch, 24]

    logits = ball_logits + word_logits
    by_shortlist = layers.CandidateScores(join=False)(router_logits, candidates, logits)
    return CapsuleModel(token_ids, (by_length + by_shortlist) / 2)


def train(
    strategy: tf.distribute.Strategy,
    training: tuple[np.ndarray, np.ndarray],
    validation: tuple[np.ndarray, np.ndarray],
    vocabulary_size: int,
    epochs: int,
) -> keras.Model:
    token_ids, multi_hot = training
    batch_size = 32 * strategy.num_replicas_in_sync
    steps = epochs * math.ceil(len(token_ids) / batch_size)
    with strategy.scope():
        model = build_model(multi_hot.shape[1], vocabulary_size)
        optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(0.01, steps))
        model.compile(optimizer, MarginLoss(), metrics=[PrecisionAtK(1), NDCGAtK(5)])
    model.fit(token_ids, multi_hot, batch_size, epochs, validation_data=validation, verbose=2)
    return model


def export(model: keras.Model, vectorizer: keras.Layer, names: list[str], folder: str) -> None:
    # A copy that is built outside the strategy holds each weight once, not once for each device.
    copy = build_model(len(names), vectorizer.vocabulary_size())
    copy.set_weights(model.get_weights())

    def serve(texts: tf.Tensor) -> dict[str, tf.Tensor]:
        scores = copy(vectorizer(texts))
        best = tf.math.top_k(scores, min(5, len(names))).indices
        return {"scores": scores, "labels": tf.gather(names, best)}

    archive = keras.export.ExportArchive()
    archive.track(vectorizer)
    archive.track(copy)
    archive.add_endpoint("serve", serve, [tf.TensorSpec([None], tf.string, name="texts")])
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)  # It only predicts.
    archive.write_out(folder, options, verbose=False)


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)  # TensorFlow would report each sum over the devices.
    # This comes first, since devices cannot be added once TensorFlow has run an op.
    strategy = choose_strategy(cpu_replicas=None if tf.config.list_physical_devices("GPU") else 2)
    keras.utils.set_random_seed(0)

    corpus = Corpus(DATA.value)
    records = list(corpus.records("train"))
    names = sorted({name for record in records for name in record.labels})
    vectorizer = make_vectorizer([record.text for record in records])
    training = to_arrays(records, vectorizer, names)
    validation = to_arrays(list(corpus.records("validation")), vectorizer, names)

    model = train(strategy, training, validation, vectorizer.vocabulary_size(), EPOCHS.value)
    export(model, vectorizer, names, EXPORT.value)

    test = list(corpus.records("test"))
    served = tf.saved_model.load(EXPORT.value)
    answers = served.serve(tf.constant([record.text for record in test]))

    truth = Truth.of([record.labels for record in test], names, training[1].sum(axis=0))
    found = figures(Ranking.from_dense(answers["scores"]), truth)
    print(f"The export, on the test texts: P@1 {found['P@1']:.1%}, nDCG@5 {found['nDCG@5']:.1%}")


if __name__ == "__main__":
    app.run(main)
