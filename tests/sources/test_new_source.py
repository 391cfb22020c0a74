"""A source takes one file and one line of the registry, and the rest of the product follows."""

import random

import pytest
from numpy.testing import assert_allclose

from keras_capsmlc import InputError, TextClassifier
from keras_capsmlc.sources import registry
from tests.corpus import FILLER
from tests.serving.served import assert_serves_as_it_predicts, serve

WORDS = [word for word in FILLER if len(word) > 2]


def moods(count, seed):
    """Only the letter case tells the labels apart, and every other source is blind to it."""
    chance, texts = random.Random(seed), []
    for number in range(count):
        first, *rest = chance.choices(WORDS, k=6)
        texts.append(" ".join([*rest, first.upper() if number % 2 else first]))
    return texts, [["angry" if number % 2 else "calm"] for number in range(count)]


def test_a_new_source_is_trained_explained_saved_and_served(monkeypatch, tmp_path):
    def train(**options):
        classifier = TextClassifier(options={"capsules": False, **options})
        return classifier.fit(*moods(100, 0), validation=moods(100, 1))

    monkeypatch.setitem(registry.BLENDED, "shouting", "tests.sources.shouting:Shouting")
    trained, (texts, labels) = train(shortest_shout=3), moods(60, 2)
    assert trained.evaluate(texts, labels)["P@1"] == 1
    assert train(shouting=False).evaluate(texts, labels)["P@1"] < 0.75
    assert trained.predict(["this OF book"])[0][0] == "calm"  # Too short a shout, by its option.

    (best,) = trained.explain("this very LONG book", top_k=1).to_json()["labels"]
    assert (best["label"], best["words"][0]["word"]) == ("angry", "LONG")

    trained.save(tmp_path / "model")
    loaded = TextClassifier.load(tmp_path / "model")
    assert_allclose(loaded.predict_proba(texts), trained.predict_proba(texts), atol=1e-6)
    version = loaded.export(tmp_path / "served")
    assert_serves_as_it_predicts(trained, version, texts)
    assert serve(version, ["this very LONG book"], "explain")["words"][0, 0] == "LONG"

    monkeypatch.undo()
    with pytest.raises(InputError, match="kind='shouting'"):
        TextClassifier.load(tmp_path / "model")
