"""What `update --data` gains on the test split, beside training again on all the texts.

python benchmarks/corrections.py --data=FOLDER --texts=150
"""

import copy
import random
import time
import warnings

from absl import app, flags

import keras_capsmlc
from keras_capsmlc.data import Corpus
from keras_capsmlc.tuning import tune_process

DATA = flags.DEFINE_string("data", None, "A corpus folder.", required=True)
TEXTS = flags.DEFINE_integer("texts", 150, "The first model's texts, and as many later ones.")
SPLIT = flags.DEFINE_string("split", "test", "The texts that are scored.")
SEED = flags.DEFINE_integer("seed", 0, "Draws the texts.")
FEW = 20


def main(_: list[str]) -> None:
    tune_process()
    warnings.simplefilter("ignore")
    corpus, count = Corpus(DATA.value), TEXTS.value
    train = random.Random(SEED.value).sample(list(corpus.records("train")), 2 * count)
    test = list(corpus.records(SPLIT.value))

    def columns(records: list) -> tuple[list[str], list]:
        return [r.text for r in records], [r.labels for r in records]

    def show(title: str, model: keras_capsmlc.TextClassifier) -> None:
        found = model.evaluate(*columns(test))
        print(
            title, *(f"{x} {100 * (found[x] or 0):.1f}" for x in ("nDCG@5", "micro-F1")), flush=True
        )

    first = keras_capsmlc.TextClassifier(labels=corpus.labels(), verbose=False)
    show(f"{count} texts:", first.fit(*columns(train[:count])))
    for more in (FEW, count):
        (texts, labels), since = columns(train[count : count + more]), time.monotonic()
        model = copy.copy(first).update(None, texts, labels)
        show(f"Updated with {more} more, in {time.monotonic() - since:.0f} s:", model)
        found = zip(model.predict(texts[:FEW]), labels, strict=False)
        print(
            f"  {sum(set(a) == set(b) for a, b in found)} of {FEW} of them get just their labels."
        )
    show(f"{2 * count} texts:", first.fit(*columns(train)))


if __name__ == "__main__":
    app.run(main)
