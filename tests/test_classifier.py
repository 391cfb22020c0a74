import copy
import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.preprocessing import MultiLabelBinarizer

from keras_capsmlc import InputError, TextClassifier
from keras_capsmlc.evaluation import figures
from tests.corpus import FILLER, HIERARCHY, LARGE_CORPUS, ODD_TEXTS, SMALL, WORDS, make_texts

TEXTS, LABELS = make_texts(120, 7)


def linear(**settings):
    return TextClassifier("svm", verbose=False, **{"options": {"folds": 2}, **settings})


def test_its_score_is_scikit_learns_micro_f1(classifier):
    binary = MultiLabelBinarizer(classes=classifier.classes_).fit([]).transform
    shifted = LABELS[1:60] + LABELS[59:]
    expected = f1_score(binary(shifted), binary(classifier.predict(TEXTS)), average="micro")
    assert classifier.score(TEXTS, shifted) == pytest.approx(expected)
    assert classifier.score(TEXTS, LABELS) > 0.95
    weights, found = np.arange(len(TEXTS)) % 7, binary(classifier.predict(TEXTS))
    expected = f1_score(binary(shifted), found, average="micro", sample_weight=weights)
    assert classifier.score(TEXTS, shifted, weights) == pytest.approx(expected)


def test_one_option_is_set_by_its_nested_name():
    changed = linear().set_params(options__cost=2.0, seed=3)
    assert (changed.options, changed.seed) == ({"folds": 2, "cost": 2.0}, 3)


def test_a_parent_never_scores_below_its_child_and_may_stand_alone(classifier):
    chances = pd.DataFrame(classifier.predict_proba(TEXTS + ODD_TEXTS), columns=classifier.classes_)
    assert np.isfinite(chances).all(axis=None) and len(chances) == len(TEXTS + ODD_TEXTS)
    assert all((chances[parent] >= chances[child]).all() for parent, child in HIERARCHY.edges)
    assert classifier.predict(["a long story of the hero"]) == [["Fiction"]]
    assert classifier.predict([]) == []


def test_a_text_scores_the_same_alone_and_beside_a_longer_one(classifier):
    together = classifier.predict_proba(["good old dragon", "quantum theory " * 400])
    assert_allclose(classifier.predict_proba(["good old dragon"]), together[:1], atol=1e-6)


def test_operating_points(model_folder):
    classifier = TextClassifier.load(model_folder).set_operating_point(threshold=1.0)
    assert len(classifier.predict(["the"])[0]) == 1
    assert classifier.set_operating_point(allow_empty=True).predict(["the"]) == [[]]
    assert {len(labels) for labels in classifier.set_operating_point(top_k=2).predict(TEXTS)} == {2}


def test_deleting_the_explaining_words_costs_far_more_than_deleting_others(classifier):
    drops, chance = [], random.Random(0)
    for text in TEXTS[:15]:
        evidence = classifier.explain(text).to_json()["labels"][-1]
        words = [item["word"] for item in evidence["words"]]
        assert words[0] in WORDS[evidence["label"]]
        deleted = ([], words[:2], chance.sample(words, 2))
        variants = [" ".join(w for w in text.split() if w not in gone) for gone in deleted]
        scores = classifier.predict_proba(variants)[
            :, list(classifier.classes_).index(evidence["label"])
        ]
        drops.append(scores[0] - scores[1:])
    top, at_random = np.mean(drops, axis=0)
    assert top > max(0.5, 3 * at_random)


def test_it_works_in_scikit_learns_tools_on_pandas_columns():
    frame = pd.DataFrame({"text": TEXTS, "labels": LABELS}, index=range(500, 620))
    estimator = linear(hierarchy=HIERARCHY)
    assert clone(estimator).get_params() == estimator.get_params()
    halves = [np.split(np.arange(120), 2)]
    assert cross_val_score(estimator, frame["text"], frame["labels"], cv=halves)[0] > 0.85
    grid = {"options": [{"folds": 2, "max_features": 1}, {"folds": 2}]}
    search = GridSearchCV(estimator, grid, cv=halves, error_score="raise").fit(
        frame["text"], frame["labels"]
    )
    assert search.best_params_ == {"options": {"folds": 2}}
    assert search.predict(["compiler template"]) == [["C++"]]


def test_every_form_of_labels_gives_one_model():
    marks = pd.DataFrame([{name: int(name in row) for name in WORDS} for row in LABELS])
    forms = [LABELS, pd.Series(["|".join(row) for row in LABELS]), list(map(set, LABELS)), marks]
    texts = pd.Series([*TEXTS[:-1], None])
    first, *others = (
        linear(options={}).fit(texts, form, (TEXTS, LABELS)).predict_proba(TEXTS) for form in forms
    )
    assert all(np.array_equal(first, other) for other in others)


def test_many_labels_with_rare_universal_missing_and_countless_ones_train():
    names = [f"L{n}" for n in range(130)]
    texts = [f"word{n % 130} item{n % 130} the part{n // 130}" for n in range(520)] + [
        "lonely",
        "all",
        *ODD_TEXTS,
    ]
    labels = [[names[n % 130], "always"] for n in range(520)] + [
        ["once", "always"],
        [*names, "always"],
    ]
    labels += [[]] * len(ODD_TEXTS)
    options = {**SMALL, "flat_labels": 50, "cluster_size": 20, "beam": 4, "global_caps": False}
    classifier = TextClassifier(epochs=2, options=options | LARGE_CORPUS)
    classifier.fit(texts, labels, validation=(texts[:130], labels[:130]))
    assert "once" in classifier.classes_
    assert classifier.score(texts[:130], labels[:130]) > 0.9
    assert np.isfinite([epoch["loss"] for epoch in classifier.model_.training["history"]]).all()
    assert classifier.explain("the word7").to_json()["labels"][-1]["words"][0]["word"] == "word7"


def test_the_capsules_learn_a_word_order_that_the_linear_layer_cannot_see():
    def orders(count, seed):
        # Both labels have the same words and bigrams: a filler stands between the two that count.
        chance, pairs = random.Random(seed), [("dog", "man"), ("man", "dog")] * (count // 2)
        fillers = [chance.choices(FILLER, k=5) for _ in pairs]
        texts = [
            f"{f[0]} {first} {f[1]} {second} {' '.join(f[2:])}"
            for (first, second), f in zip(pairs, fillers, strict=True)
        ]
        return texts, [["ordinary" if first == "dog" else "news"] for first, _ in pairs]

    options = {**SMALL, **LARGE_CORPUS, "max_share": 1.0, "word_dropout": 0.0, "global_caps": False}
    model = TextClassifier(epochs=6, options=options).fit(*orders(400, 0), orders(100, 1)).model_
    texts, labels = orders(200, 2)
    with_capsules, without = (
        figures(each.rank(texts), model.truth(labels))["P@1"] for each in (model, model.baseline())
    )
    assert with_capsules > 0.85 and without < 0.65


def test_two_texts_train_with_a_warning():
    with pytest.warns(match="calibrated on its own training texts"):
        classifier = TextClassifier().fit(["red fruit", "fine weather"], [["fruit"], ["weather"]])
    assert classifier.predict(["a fruit"]) == [["fruit"]]
    assert not classifier.model_.training["validation"]


def test_a_model_that_starts_from_another_keeps_what_its_own_texts_do_not_teach(model_folder):
    texts = ["tulip rose garden", "rose soil garden", "dragon", "compiler"] * 5
    labels = [["Plants"], ["Plants"], ["Fantasy"], ["C++"]] * 5
    classifier = TextClassifier(start_from=model_folder).fit(texts, labels)
    found = classifier.predict(["wizard", "pointer", "photon", "rose garden"])
    assert [each[-1] for each in found] == ["Fantasy", "C++", "Physics", "Plants"]
    assert classifier.score(TEXTS, LABELS) > 0.95


def test_a_network_keeps_what_it_knew_too(tmp_path):
    options = {"buckets": 8, "embedding_dim": 16, "learning_rate": 0.05, "min_steps": 150}
    first = TextClassifier("fasttext", options=options).fit(TEXTS, LABELS)
    first.save(tmp_path)
    second = TextClassifier("fasttext", start_from=tmp_path)
    second.fit(
        ["tulip rose garden", "rose soil garden", "dragon"], [["Plants"]] * 2 + [["Fantasy"]]
    )
    assert second.predict(["rose garden"])[0][0] == "Plants"
    assert second.score(TEXTS, LABELS) > first.score(TEXTS, LABELS) - 0.02 > 0.8


def test_starting_from_a_model_refuses_what_only_training_anew_could_honour(model_folder):
    with pytest.raises(InputError, match="`bigrams` cannot be used with `start_from`"):
        TextClassifier(start_from=model_folder, options={"bigrams": 0}).fit(TEXTS, LABELS)


def test_vectors_fill_the_word_table(tmp_path, capsys):
    (tmp_path / "glove.txt").write_text("dragon 5 -5 5\nunused 1 1 1\n")
    options = {"learning_rate": 1e-9, "buckets": 8}
    classifier = TextClassifier(
        "fasttext", vectors=tmp_path / "glove.txt", epochs=1, options=options
    )
    table = classifier.fit(TEXTS, LABELS).model_.pipeline.network.get_layer("embedding").embeddings
    assert np.isclose(table, [5, -5, 5]).all(axis=1).sum() == 1
    assert "covers 1 of the vocabulary's 34 words" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "texts", "labels", "message"),
    [
        ({}, "one text", [["a"]], "list of texts"),
        ({}, ["a", "b"], [["a"]], "each of 2 texts"),
        ({}, ["a", "b"], [[], []], "none of these texts has a label"),
        ({}, [["a", "b"]], [["a"]], r"texts\[0\]"),
        ({"architecture": "bert"}, ["a"], [["a"]], "one of hypercaps"),
        ({"architecture": "sgm", "recipe": "paper"}, ["a"], [["a"]], "must be default"),
        ({"options": {"colour": 1}}, ["a"], [["a"]], "no option colour"),
        ({"options": {"batch_size": 0}}, ["a"], [["a"]], "whole number from 1"),
        ({"options": {"hyperbolic": "no"}}, ["a"], [["a"]], "true or false"),
        ({"architecture": "svm", "options": {"batch_size": 8}}, ["a"], [["a"]], "no option batch"),
        ({"options": {"folds": 1}}, ["a"], [["a"]], "from 2"),
        ({}, ["a", "b"], np.eye(2), "names no label"),
        ({"hierarchy": "tree.tsv"}, ["a"], [["a"]], "`Hierarchy`"),
        ({"architecture": "svm", "vectors": "x"}, ["a"], [["a"]], "no network"),
        ({"options": {"embedding_dim": 10**10}}, TEXTS, LABELS, "GB"),
    ],
)
def test_mistakes_are_named(settings, texts, labels, message):
    with pytest.raises(InputError, match=message):
        TextClassifier(**settings).fit(texts, labels)


def test_it_must_be_fitted_first():
    with pytest.raises(NotFittedError):
        TextClassifier().predict(["a"])


def test_paths_give_the_hierarchy_a_copy_predicts_and_the_callers_random_state_is_its_own():
    paths = ["|".join(" > ".join([*HIERARCHY.parents(n), n]) for n in row) for row in LABELS]
    np.random.seed(5)
    classifier = linear(seed=np.int64(1), options={"max_weights": 1e3, "folds": 2}).fit(
        TEXTS, paths
    )
    assert np.random.random() == np.random.RandomState(5).random()
    assert classifier.model_.hierarchy == HIERARCHY and classifier.score(TEXTS, paths) > 0.9
    assert copy.deepcopy(classifier).predict(TEXTS) == classifier.predict(TEXTS)
