"""Trains `HyperCaps` with plain Keras, and plots the words that each label's capsule listened to.

python examples/word_couplings.py --text="A compiler and debugger for C++ programs"
"""

import keras
import matplotlib.figure
import numpy as np
from absl import app, flags
from sklearn.preprocessing import MultiLabelBinarizer

from keras_capsmlc import HyperCaps
from keras_capsmlc.data import SAMPLE_PATH, Corpus

DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A corpus folder, or one file.")
TEXT = flags.DEFINE_string("text", None, "The text to draw. Default: the first training text.")
EPOCHS = flags.DEFINE_integer("epochs", 5, "The passes over the texts.")
OUT = flags.DEFINE_string("out", "word-couplings.png", "The figure's file.")
LABELS, WORDS = 5, 32


def main(_: list[str]) -> None:
    records = list(Corpus(DATA.value).records("train"))
    texts, binarizer = [record.text for record in records], MultiLabelBinarizer()
    multi_hot = binarizer.fit_transform([record.labels for record in records])
    vectorizer = keras.layers.TextVectorization(20_000, output_sequence_length=WORDS)
    vectorizer.adapt(texts)
    model = HyperCaps(multi_hot.shape[1], vectorizer.vocabulary_size())
    model.compile(keras.optimizers.Adam(0.01), "binary_crossentropy")
    model.fit(vectorizer(texts), multi_hot, epochs=EPOCHS.value, verbose=2)

    token_ids, vocabulary = vectorizer([TEXT.value or texts[0]]), vectorizer.get_vocabulary()
    words = [vocabulary[token] for token in np.array(token_ids[0]) if token]
    best = np.argsort(-model(token_ids)[0])[:LABELS]
    # The words' capsules come first. Those of the runs of words follow, and share one column.
    found = np.array(model.couplings(token_ids))[0][:, best]
    couplings = np.vstack([found[: len(words)], found[WORDS:].sum(axis=0)])
    words.append("(runs of words)")

    figure = matplotlib.figure.Figure((10, 3.2), layout="tight")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(couplings.T, cmap="Blues", vmin=0, aspect="auto"), label="Coupling")
    axes.set_xticks(range(len(words)), words, rotation=60, ha="right", parse_math=False)
    axes.set_yticks(range(len(best)), binarizer.classes_[best], parse_math=False)
    figure.savefig(OUT.value, dpi=110)
    print(OUT.value)


if __name__ == "__main__":
    app.run(main)
