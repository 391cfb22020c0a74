"""Trains a capsule head on a frozen keras-hub backbone.

    pip install keras-hub "keras<3.16"
    python examples/keras_hub_head.py --texts=1000

keras-hub 0.32 does not import on Keras 3.16.
"""

import keras
import keras_hub
from absl import app, flags
from sklearn.preprocessing import MultiLabelBinarizer

from keras_capsmlc import layers
from keras_capsmlc.data import SAMPLE_PATH, Corpus
from keras_capsmlc.losses import CrossEntropy
from keras_capsmlc.metrics import NDCGAtK

DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A corpus folder, or one file.")
PRESET = flags.DEFINE_string("preset", "hf://sentence-transformers/all-MiniLM-L6-v2", "A BERT.")
TEXTS = flags.DEFINE_integer("texts", 1_000, "The most texts to read.")
EPOCHS = flags.DEFINE_integer("epochs", 3, "The passes over the texts.")


def main(_: list[str]) -> None:
    records = list(Corpus(DATA.value).records("train"))[: TEXTS.value]
    multi_hot = MultiLabelBinarizer().fit_transform([record.labels for record in records])
    preprocessor = keras_hub.models.BertTextClassifierPreprocessor.from_preset(
        PRESET.value, sequence_length=48
    )
    pieces, num_labels = preprocessor([record.text for record in records]), multi_hot.shape[1]

    backbone = keras_hub.models.BertBackbone.from_preset(PRESET.value)
    backbone.trainable = False
    states = backbone(backbone.input)["sequence_output"]  # Each piece's state is an input capsule.
    routing = layers.HyperbolicCaps(num_labels, routings=1, space="tangent")
    capsules = routing(keras.layers.Dense(64)(states) / 8, mask=backbone.input["padding_mask"])
    chances = keras.layers.Activation("sigmoid")(layers.LabelReadout(num_labels)(capsules))

    model = keras.Model(backbone.input, chances)
    model.compile(keras.optimizers.Adam(0.01), CrossEntropy(0.3), metrics=[NDCGAtK(5)])
    model.fit(pieces, multi_hot, epochs=EPOCHS.value, validation_split=0.1, verbose=2)


if __name__ == "__main__":
    app.run(main)
