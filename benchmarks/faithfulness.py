"""Whether the words that `explain` shows are those that the score depends on.

    python benchmarks/faithfulness.py --model=goemotions --data=FOLDER

For each text's best label, it deletes the words most in its favour, and as many random ones.
"""

import itertools
import random

import numpy as np
from absl import app, flags

from keras_capsmlc import TextClassifier
from keras_capsmlc.data import SAMPLE_PATH, Corpus

MODEL = flags.DEFINE_string("model", "debtags", "A model's folder, or a preset's name.")
DATA = flags.DEFINE_string("data", str(SAMPLE_PATH), "A folder with a test split, or one file.")
TEXTS = flags.DEFINE_integer("texts", 100, "How many texts to try.")
WORDS = flags.DEFINE_integer("words", 3, "How many distinct words to delete.")


def main(_: list[str]) -> None:
    classifier, corpus, chance = (
        TextClassifier.load(MODEL.value),
        Corpus(DATA.value),
        random.Random(0),
    )
    records, scores = list(corpus.records(corpus.default_test_split)), []
    chance.shuffle(records)
    for record in itertools.islice(records, TEXTS.value):
        explanation = classifier.explain(record.text, top_k=1)
        evidence = explanation.to_json()["labels"][0]
        ranked = [item["word"].lower() for item in evidence["words"]]
        count = min(WORDS.value, len(ranked))
        variants = [
            " ".join(word for word in explanation.words if word.lower() not in deleted)
            for deleted in ([], ranked[:count], chance.sample(ranked, count))
        ]
        column = list(classifier.classes_).index(evidence["label"])
        scores.append(classifier.predict_proba(variants)[:, column])
    whole, top, at_random = np.mean(scores, axis=0)
    print(f"Mean probability of the best label, over {len(scores)} texts: {whole:.2f}")
    print(f"Without its top {WORDS.value} words: {top:.2f}. Without random ones: {at_random:.2f}.")


if __name__ == "__main__":
    app.run(main)
