"""Trains the functional `HyperCaps` with plain Keras, on this machine's devices or on a cluster.

    python examples/keras_fit.py --cpu_replicas=2
    TF_CONFIG='{"cluster": {"worker": ["a:2222", "b:2222"]}, "task": {"type": "worker", "index": 0}}' \\
        python examples/keras_fit.py
"""  # noqa: E501

import keras
from absl import app, flags
from sklearn.preprocessing import MultiLabelBinarizer

from keras_capsmlc import HyperCaps
from keras_capsmlc.data import SAMPLE_PATH, Corpus
from keras_capsmlc.metrics import NDCGAtK, PrecisionAtK
from keras_capsmlc.training.strategy import choose_strategy, is_chief

DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A corpus folder, or one file.")
MODEL = flags.DEFINE_string("model", "hypercaps.keras", "Where to save the model.")
EPOCHS = flags.DEFINE_integer("epochs", 5, "The passes over the texts.")
CPU_REPLICAS = flags.DEFINE_integer("cpu_replicas", None, "Mirror over this many logical CPUs.")


def main(_: list[str]) -> None:
    strategy = choose_strategy(CPU_REPLICAS.value)  # Before TensorFlow runs its first op.
    records = list(Corpus(DATA.value).records("train"))
    texts = [record.text for record in records]
    # A strategy cannot distribute strings, so the texts become ids outside the model.
    vectorizer = keras.layers.TextVectorization(20_000, output_sequence_length=64)
    vectorizer.adapt(texts)
    multi_hot = MultiLabelBinarizer().fit_transform([record.labels for record in records])

    with strategy.scope():
        model = HyperCaps(multi_hot.shape[1], vectorizer.vocabulary_size())
        model.compile("adam", "binary_crossentropy", metrics=[PrecisionAtK(1), NDCGAtK(5)])
    model.fit(vectorizer(texts), multi_hot, epochs=EPOCHS.value, validation_split=0.1, verbose=2)
    if is_chief(strategy):
        model.save(MODEL.value)


if __name__ == "__main__":
    app.run(main)
