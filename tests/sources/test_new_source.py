"""A source takes one file and one line of the registry, and the rest of the product follows."""

import random
import string

import pytest
from numpy.testing import assert_allclose

from keras_capsmlc import InputError, TextClassifier
from keras_capsmlc.sources import kinds
from tests.corpus import FILLER, LARGE_CORPUS
from tests.serving.served import assert_serves_as_it_predicts, serve

WORDS = [word for word in FILLER if len(word) > 2]


def moods(count, seed):
    """Only a shout's length tells 40 labels apart, and every other source is blind to it."""
    chance, texts, labels = random.Random(seed), [], []
    for number in range(count):
        shout = "".join(chance.choices(string.ascii_uppercase, k=3 + number % 40))
        texts.append(" ".join([*chance.choices(WORDS, k=5), shout]))
        labels.append([f"L{len(shout)}"])
    return texts, labels


def test_a_new_source_is_trained_explained_saved_and_served(monkeypatch, tmp_path):
    def train(**options):
        classifier = TextClassifier(options={"routed": 16, **LARGE_CORPUS, **options})
        return classifier.fit(*moods(120, 0), validation=moods(120, 1))

    monkeypatch.setitem(kinds.BLENDED, "shouting", "tests.sources.shouting:Shouting")
    trained, (texts, labels) = train(shortest_shout=3), moods(40, 2)
    assert trained.evaluate(texts, labels)["P@1"] == 1
    assert train(shouting=False).model_.training["candidate_recall"] < 0.6
    assert trained.predict(["this OF book LONG"])[0][0] == "L4"  # One is too short, by its option.

    (best,) = trained.explain("this very LONG book", top_k=1).to_json()["labels"]
    assert (best["label"], best["words"][0]["word"]) == ("L4", "LONG")

    trained.save(tmp_path / "model")
    loaded = TextClassifier.load(tmp_path / "model")
    assert_allclose(loaded.predict_proba(texts), trained.predict_proba(texts), atol=1e-6)
    version = loaded.export(tmp_path / "served")
    assert_serves_as_it_predicts(trained, version, texts)
    assert serve(version, ["this very LONG book"], "explain")["words"][0, 0] == "LONG"

    monkeypatch.undo()
    with pytest.raises(InputError, match="kind='shouting'"):
        TextClassifier.load(tmp_path / "model")
