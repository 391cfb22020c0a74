"""Builds a model from the capsule layers, trains it on several devices, and exports it.

    python examples/own_model.py --data=FOLDER --export=own-model/1

docs/own-model.md explains each step.
"""

import math

import keras
import numpy as np
import tensorflow as tf
from absl import app, flags, logging

from keras_capsmlc import TextClassifier, TextModel, layers
from keras_capsmlc.data import SAMPLE_PATH, Corpus
from keras_capsmlc.losses import MarginLoss
from keras_capsmlc.training.strategy import choose_strategy

DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A folder with all three splits.")
EXPORT = flags.DEFINE_string("export", "own-model/1", "Where to write the SavedModel.")
EPOCHS = flags.DEFINE_integer("epochs", 3, "The passes over the texts.", lower_bound=1)


def build_model(preprocessor: layers.TextPreprocessor) -> TextModel:
    num_labels, vocabulary_size = len(preprocessor.label_names), preprocessor.vocabulary_size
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
    return TextModel(token_ids, (by_length + by_shortlist) / 2, preprocessor)


def read(split: str) -> tuple[list[str], list[tuple[str, ...]]]:
    records = list(Corpus(DATA.value).records(split))
    return [record.text for record in records], [record.labels for record in records]


def main(_: list[str]) -> None:
    logging.set_verbosity(logging.WARNING)  # TensorFlow would report each sum over the devices.
    # This comes first, since devices cannot be added once TensorFlow has run an op.
    strategy = choose_strategy(cpu_replicas=None if tf.config.list_physical_devices("GPU") else 2)
    keras.utils.set_random_seed(0)
    (texts, labels), held_out = read("train"), read("validation")

    preprocessor = layers.TextPreprocessor.from_texts(texts, labels, max_length=80)

    batch_size, epochs = 32 * strategy.num_replicas_in_sync, EPOCHS.value
    rate = keras.optimizers.schedules.CosineDecay(0.01, epochs * math.ceil(len(texts) / batch_size))
    with strategy.scope():
        model = build_model(preprocessor)
        model.compile(keras.optimizers.Adam(rate), MarginLoss())
    model.fit(texts, labels, batch_size, epochs, validation_data=held_out, verbose=2)

    model.export(EXPORT.value)
    served = tf.saved_model.load(EXPORT.value).signatures["serving_default"]
    print("Best labels:", served(text=tf.constant(held_out[0][:3]))["labels"][:, 0].numpy())

    classifier = TextClassifier.from_keras(model, *held_out)
    found = classifier.evaluate(*read("test"))
    print(f"On the test texts: P@1 {found['P@1']:.1%}, nDCG@5 {found['nDCG@5']:.1%}")


if __name__ == "__main__":
    app.run(main)
