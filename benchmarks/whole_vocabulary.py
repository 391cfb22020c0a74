"""The default model where most labels have no texts.

    python benchmarks/whole_vocabulary.py --data=FOLDER [--encoder=NAME] [--model=DIR]

With only a vocabulary in the folder, it asks for "A study of" and each of a sample of its names.
"""

import itertools
import json
import random
import resource
import time
from pathlib import Path

from absl import app, flags
from sklearn.metrics import f1_score

import keras_capsmlc
from keras_capsmlc.cli.flags import parse_options
from keras_capsmlc.data import Corpus
from keras_capsmlc.evaluation import figures
from keras_capsmlc.labels import Labels
from keras_capsmlc.tuning import tune_process

DATA = flags.DEFINE_string("data", None, "A corpus folder.", required=True)
ENCODER = flags.DEFINE_string("encoder", None, "A pretrained encoder.")
MODEL = flags.DEFINE_string("model", None, "A model to score. By default one is trained.")
OPTIONS = flags.DEFINE_string("options", None, "The model's: name=value,...")
TEXTS = flags.DEFINE_integer("texts", 3_000, "The first test texts that are scored.")


def named(labels: Labels) -> dict[str, float]:
    model = keras_capsmlc.TextClassifier(encoder=ENCODER.value, labels=labels).fit()
    found: dict[str, float] = {}
    for seed in range(3):
        chance = random.Random(seed)
        asked = [(x.code, chance.choice(x.names)) for x in chance.sample(list(labels), 300)]
        chosen = model.predict([f"A study of {name}" for _, name in asked])
        right = sum(code in own for (code, _), own in zip(asked, chosen, strict=True))
        found |= {f"chosen {seed}": right / 3, f"labels {seed}": sum(map(len, chosen)) / 300}
    return found


def trained(corpus: Corpus) -> dict[str, float]:
    options, since = parse_options(OPTIONS.value), time.process_time()
    model = keras_capsmlc.TextClassifier(encoder=ENCODER.value, options=options)
    model = model.load(MODEL.value) if MODEL.value else model.fit_corpus(corpus)
    found = {"training, CPU s": time.process_time() - since}
    test = list(itertools.islice(corpus.records("test"), TEXTS.value))
    model.rank(["The graph is traced once."])
    since = time.process_time()
    ranking = model.rank([record.text for record in test])
    found["texts a CPU s"] = len(test) / (time.process_time() - since)
    truth = model.model_.truth([record.labels for record in test])
    found |= {name: 100 * (value or 0) for name, value in figures(ranking, truth).items()}
    unseen = (part[:, truth.train_counts == 0] for part in (truth.matrix, truth.chosen(ranking)))
    found["micro-F1 with no texts"] = 100 * f1_score(*unseen, average="micro")
    return found | {"peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6}


def main(_: list[str]) -> None:
    tune_process()
    folder = Path(DATA.value)
    if any(folder.glob("train.*")):
        found = trained(Corpus(folder))
    else:
        found = named(Labels.read(next(folder.glob("labels.*")), "en"))
    print(json.dumps({name: round(value, 1) for name, value in found.items()}))


if __name__ == "__main__":
    app.run(main)
