"""Updates a model with a far larger release of its vocabulary, and scores it before and after.

    python benchmarks/new_release.py --data=FOLDER --more=LABELS [--texts=2000]

The release is the corpus' vocabulary plus the labels of `--more` whose names it lacks. No text has
those, so each that is chosen is a mistake. "found" says whether they can still be chosen: it is the
share that a text of "A study of" and the name gets. Each sample of training texts is one row.
"""

import collections
import random
import warnings

import pandas as pd
from absl import app, flags

import keras_capsmlc
from keras_capsmlc.data import Corpus, Record
from keras_capsmlc.labels import Labels
from keras_capsmlc.tuning import tune_process

DATA = flags.DEFINE_string("data", None, "A corpus folder with labels.*.", required=True)
MORE = flags.DEFINE_string("more", None, "Another vocabulary.", required=True)
TEXTS = flags.DEFINE_integer("texts", 2_000, "The training texts in a sample.")
SAMPLES = flags.DEFINE_integer("samples", 3, "The number of samples.")
SPLIT = flags.DEFINE_string("split", "test", "The split whose first texts are scored.")
_SCORED, _ASKED = 2_000, 200


def columns(records: list[Record]) -> tuple[list[str], list]:
    return [record.text for record in records], [record.labels for record in records]


def main(_: list[str]) -> None:
    tune_process()
    warnings.simplefilter("ignore")
    corpus, rows = Corpus(DATA.value), []
    train, labels = list(corpus.records("train")), corpus.labels() or Labels()
    texts, truth = columns(list(corpus.records(SPLIT.value))[:_SCORED])
    known = {name.casefold() for label in labels for name in label.names}
    added = Labels(x for x in Labels.read(MORE.value) if x.names[0].casefold() not in known)
    print(f"{len(labels):,} labels, and {len(added):,} more.")

    for seed in range(SAMPLES.value):
        chance = random.Random(seed)
        model = keras_capsmlc.TextClassifier(labels=labels, seed=seed, verbose=False)
        model.fit(*columns(chance.sample(train, min(TEXTS.value, len(train)))))
        before = model.score(texts, truth)
        after = model.update(labels | added).score(texts, truth)
        chosen = collections.Counter(x for own in model.predict(texts) for x in own if x in added)
        asked = chance.sample(list(added), min(_ASKED, len(added)))
        answers = model.predict([f"A study of {label.names[0]}" for label in asked])
        found = sum(label.code in own for label, own in zip(asked, answers, strict=True))
        rows.append(
            {
                "micro-F1, before": before,
                "after": after,
                "change": after - before,
                "new labels in 100 texts": chosen.total() / len(texts),
                "the commonest of them": max(chosen.values(), default=0) / len(texts),
                "found": found / len(asked),
            }
        )
        print({name: round(100 * value, 1) for name, value in rows[-1].items()}, flush=True)
    print((100 * pd.DataFrame(rows)).agg(["mean", "min", "max"]).round(1).to_string())


if __name__ == "__main__":
    app.run(main)
