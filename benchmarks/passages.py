"""Whether the passages that `explain` shows are those that a label comes from.

    python benchmarks/passages.py --model=DIR --data=FOLDER --texts=50

(a) For each text's best label, it deletes the best three passages, and three random ones of the
    same lengths.
(b) It ends each text with a paragraph that names a label which the text does not have, name or get.
    It asks the model, and then one that has only 40 of its labels' names and no texts.
"""

import random
import re

import numpy as np
from absl import app, flags

from keras_capsmlc import TextClassifier
from keras_capsmlc.data import Corpus

MODEL = flags.DEFINE_string("model", None, "A model's folder, or a preset's name.", required=True)
DATA = flags.DEFINE_string("data", None, "A folder with a test split, or one file.", required=True)
TEXTS = flags.DEFINE_integer("texts", 50, "How many texts to try.", lower_bound=1)
DRAWS, FEW_LABELS = 5, 40
ENDING = "The last part is about {0}. It sets out what {0} involves, and how {0} is dealt with."


def without(text: str, spans: list[tuple[int, int]]) -> str:
    for start, end in spans:
        text = text[:start] + " " * (end - start) + text[end:]
    return text


def random_span(text: str, words: int, chance: random.Random) -> tuple[int, int]:
    spans = [found.span() for found in re.finditer(r"\S+", text)]
    first = chance.randint(0, len(spans) - words)
    return spans[first][0], spans[first + words - 1][1]


def falls(classifier: TextClassifier, text: str, chance: random.Random) -> list[float]:
    """The fall of the best label's score without its best passages, and without random ones."""
    explanation = classifier.explain(text, top_k=1)
    passages = explanation.passages(explanation.labels[0])
    deleted = [[], [(each.start, each.end) for each in passages]]
    for _ in range(DRAWS):
        deleted.append([random_span(text, len(each.text.split()), chance) for each in passages])
    column = list(classifier.classes_).index(explanation.labels[0].label)
    whole, best, *others = classifier.predict_proba([without(text, x) for x in deleted])[:, column]
    return [whole - best, whole - np.mean(others)]


def finds(classifier: TextClassifier, text: str, label: str, name: str) -> list[bool]:
    """Whether the label is chosen, and among the best ten: each alone, and with that passage."""
    explanation = classifier.explain(f"{text}\n\n{ENDING.format(name)}", top_k=10)
    for evidence in explanation.labels:
        if evidence.label == label:
            first = any(each.end > len(text) for each in explanation.passages(evidence)[:1])
            return [evidence.selected, evidence.selected and first, True, first]
    return [False] * 4


def show_endings(classifier: TextClassifier, records: list, chance: random.Random) -> None:
    names, found = {x.code: x.names[0] for x in classifier.model_.labels}, []
    for record, near in zip(records, classifier.predict([x.text for x in records]), strict=True):
        taken, text = {*record.labels, *near}, record.text.casefold()
        absent = [x for x, name in names.items() if x not in taken and name.casefold() not in text]
        if absent:
            label = chance.choice(absent)
            found.append(finds(classifier, record.text, label, names[label]))
    chosen, chosen_first, listed, listed_first = np.reshape(found, (-1, 4)).sum(axis=0)
    print(f"One of {len(names):,} subjects that only the ending names, in {len(found)} texts")
    print(f"  chosen: {chosen}, and with that passage first: {chosen_first}")
    print(f"  among the best ten: {listed}, and with that passage first: {listed_first}")


def main(_: list[str]) -> None:
    classifier, corpus = TextClassifier.load(MODEL.value), Corpus(DATA.value)
    chance = random.Random(0)
    records = [record for record in corpus.records(corpus.default_test_split) if record.text]
    records = chance.sample(records, min(TEXTS.value, len(records)))
    best, at_random = np.mean([falls(classifier, x.text, chance) for x in records], axis=0)
    print(f"Mean fall of the best label's score, over {len(records)} texts")
    print(f"  without its best three passages: {best:.4f}")
    print(f"  without three random ones:       {at_random:.4f}")

    labels = classifier.model_.labels
    few = labels.select(chance.sample(labels.codes, min(FEW_LABELS, len(labels))))
    for each in (classifier, TextClassifier(labels=few, verbose=False).fit()):
        show_endings(each, records, chance)


if __name__ == "__main__":
    app.run(main)
