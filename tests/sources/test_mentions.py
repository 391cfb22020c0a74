import random

import numpy as np
import pytest
import tensorflow as tf

from keras_capsmlc import Label, Labels, TextClassifier
from keras_capsmlc.sources.mentions.finder import MentionFinder
from keras_capsmlc.support.look_up import row_ids
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.words import as_tensor, split_words
from tests.serving.served import assert_serves_as_it_predicts

NAMES = ["Bibliothek", "kirjasto", "Financial planning", "WHO", "UK", "Venus (planet)", "1984"]
NAMES += ["Ship", "机器学习"]
MENTIONS = {
    "Die Bibliotheken": "Bibliothek",
    "eine Stadtbibliothek": "Bibliothek",
    "der Bibliotheksausweis": "Bibliothek",
    "kirjastoissa": "kirjasto",
    "planning of all things financial": "Financial planning",
    "the WHO says": "WHO",
    "who says": None,
    "the U.K. says": "UK",
    "Venus rises": "Venus (planet)",
    "a planet": None,
    "in 19845": None,
    "Sh\u00adips": "Ship",
    "关于机器学习的书": "机器学习",
    "financial" + " x" * 9 + " planning": None,
    "financial": None,
    "planning": None,
    "": None,
}


def test_a_name_is_found_in_any_inflection_or_compound_and_never_across_texts():
    found = MentionFinder.of(Labels(NAMES)).find(Batch(split_words(as_tensor([*MENTIONS]))))
    pairs = set(found.pairs.numpy()[found.pair_of.numpy()[found.features[:, 2] > 0]])
    whole = {([*MENTIONS][pair // len(NAMES)], NAMES[pair % len(NAMES)]) for pair in pairs}
    assert whole == {item for item in MENTIONS.items() if item[1]}


def test_late_in_a_text_a_names_words_are_found_within_eight_words_and_no_further():
    cases = [(start, gap) for start in range(300, 317) for gap in range(-10, 11) if gap]
    texts = [
        " ".join(
            {start + 10: "financial", start + 10 + gap: "planning"}.get(n, "x") for n in range(340)
        )
        for start, gap in cases
    ]
    found = MentionFinder.of(Labels(NAMES)).find(Batch(split_words(as_tensor(texts))))
    assert set(found.pairs.numpy() // len(NAMES)) == {
        place for place, (_, gap) in enumerate(cases) if abs(gap) <= 8
    }


def test_row_ids_are_tensorflows_own():
    for lengths in ([0, 2, 0, 0, 3, 0], [], [0]):
        ragged = tf.RaggedTensor.from_row_lengths(tf.range(sum(lengths)), np.int64(lengths))
        assert row_ids(ragged).numpy().tolist() == ragged.value_rowids().numpy().tolist()


def invented(count):
    chance = random.Random(0)
    return ["".join(chance.choices("bcdfghklmnprstvz", k=8)) for _ in range(count)]


def test_a_vocabulary_alone_minds_case_synonyms_ancestors_and_retired_labels():
    fillers = [Label(word, parents=["root"]) for word in invented(300)]
    boats = Label("boats", "Canoes", [*invented(340)[300:], "yacht"], parents=["root"])
    old = Label("old", "Wireless", deprecated=True, replaced_by=["radio"])
    labels = Labels([*fillers, boats, old, "radio", "WHO", Label("gone", "Telex", deprecated=True)])
    classifier = TextClassifier(labels=labels).fit()
    texts = ["Tell me who sells a yacht", "a wireless set", "The WHO", "a telex"]
    *found, telex = classifier.predict(texts)
    assert found == [["root", "boats"], ["radio"], ["WHO"]] and "gone" not in telex


def test_among_few_labels_an_acronym_counts_as_a_name_and_a_retired_name_calls_its_heir():
    old = Label("old", "Wireless telegraphy", deprecated=True, replaced_by=["radio"])
    classifier = TextClassifier(labels=Labels(["WHO", "boats", "radio"], retired=[old])).fit()
    texts = ["Tell me who sells boats", "The WHO sells boats", "On wireless telegraphy"]
    assert [*map(sorted, classifier.predict(texts))] == [["boats"], ["WHO", "boats"], ["radio"]]


@pytest.fixture(scope="module")
def indexed():
    """A thesaurus of 1,200 subjects. A text has those that it names at its start."""
    chance, words = random.Random(1), invented(1_200)
    vocabulary = Labels(
        (Label(f"s{n}", word, parents=[f"s{n // 10}"] * (n > 9)) for n, word in enumerate(words)),
        is_thesaurus=True,
    )

    def texts(count):
        subjects = [chance.sample(range(1_200), 6) for _ in range(count)]
        filler = " and so on" * 12
        spelled = [[words[n] + chance.choice(["", "en"]) for n in own] for own in subjects]
        found = [" ".join([*own[:4], filler, *own[4:]]) for own in spelled]
        return found, [[f"s{own[0]}", *(words[n] for n in own[1:4])] for own in subjects]

    classifier = TextClassifier(labels=vocabulary, options={"folds": 2}).fit(*texts(250))
    return classifier, *texts(60)


def test_a_whole_vocabulary_is_ranked_together_with_or_without_texts(indexed):
    classifier, texts, labels = indexed
    model = classifier.model_
    assert len(model.classes) == 1_200 and model.hierarchy is None
    assert model.training["plan"]["parents"]["value"] == "related"
    assert model.pipeline.blend.network is not None
    truth = model.truth(labels)
    is_unseen = truth.train_counts == 0
    chosen = truth.chosen(classifier.rank(texts))
    assert (
        chosen.multiply(truth.matrix)[:, is_unseen].sum()
        > 0.9 * truth.support[is_unseen].sum()
        > 50
    )
    assert classifier.score(texts, labels) > 0.9


def test_its_mentions_explain_a_label_and_reach_the_export(indexed, tmp_path):
    classifier, texts, _ = indexed
    for each in classifier.explain(texts[0]).to_json()["labels"]:
        assert each["words"][0]["word"].startswith(classifier.model_.labels[each["label"]].name)
    classifier.save(tmp_path / "model")
    version = TextClassifier.load(tmp_path / "model").export(tmp_path / "served")
    assert_serves_as_it_predicts(classifier, version, [*texts[:5], ""])
