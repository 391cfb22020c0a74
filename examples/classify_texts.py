"""Trains a `TextClassifier` on lists of texts and labels, and asks it about a new text.

python examples/classify_texts.py
"""

from absl import app, flags

from keras_capsmlc import TextClassifier
from keras_capsmlc.data import SAMPLE_PATH, Corpus
from keras_capsmlc.reports import format_explanation

DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A corpus folder, or one file.")
TEXT = flags.DEFINE_string("text", "A chess game for the terminal, written in Python", "To label.")
ARCHITECTURE = flags.DEFINE_string("architecture", "hypercaps", "One from `capsmlc models`.")


def main(_: list[str]) -> None:
    corpus = Corpus(DATA.value)
    records = list(corpus.records("train"))
    texts, labels = [record.text for record in records], [record.labels for record in records]

    classifier = TextClassifier(ARCHITECTURE.value, hierarchy=corpus.hierarchy())
    classifier.fit(texts, labels)
    print(classifier.predict([TEXT.value])[0])
    print(format_explanation(classifier.explain(TEXT.value), colour=False))


if __name__ == "__main__":
    app.run(main)
