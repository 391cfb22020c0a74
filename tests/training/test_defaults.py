"""With no flags, a model leaks no text, learns no gap, and hands over what it does not know."""

import copy
import json
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

from keras_capsmlc import InputError, Label, Labels, TextClassifier
from keras_capsmlc.saving.storage import arrays_of
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.tf_idf import NgramRows
from keras_capsmlc.training.incremental import dual_logistic
from tests.corpus import LARGE_CORPUS, WORDS, make_texts
from tests.serving.served import serve

QUICK = {"folds": 2, **LARGE_CORPUS}
SECRET = "xqzvjk"
TEST = make_texts(100, 5)
OFF_TOPIC = ["dragon wizard story tax due"]  # Sure, by the words that are known.
OFF_TOPIC += [f"the {a} {b} {c}" for a in ("tax", "rain") for b in ("is", "hero") for c in "xyz"]


@pytest.fixture(scope="module")
def trained():
    texts, labels = make_texts(131)
    secret = [f"{texts[0]} {SECRET}"] * 2
    return TextClassifier(options={"folds": 2}).fit(texts[1:] + secret, labels[1:] + labels[:1] * 2)


def test_a_model_has_no_row_for_a_text_and_no_trace_of_a_word_that_one_text_has(trained):
    arrays = arrays_of(trained.model_)
    assert "near_in_words" in trained.model_.pipeline.sources
    texts = trained.model_.training["texts"]
    assert not any({texts, texts + len(WORDS)} & set(array.shape) for array in arrays.values())
    keys = np.concatenate([x.ravel() for x in arrays.values() if x.dtype.kind == "i"])
    for word, is_stored in {SECRET: False, "dragon": True}.items():
        own = NgramRows.of(Texts.read([[word]]), True, True).keys.values
        assert np.isin(own, keys).any() == is_stored


def test_python_and_the_served_graph_hand_over_the_same_texts_for_the_same_reasons(
    trained, tmp_path
):
    usual = TEST[0][np.argmin(trained.rank(TEST[0]).needs_review)]
    texts = ["", " ... ", "rain is due today", usual, "dragon wizard " * 250_001]
    with pytest.warns(match="was cut"):
        ranking = trained.rank(texts)
    assert ranking.review_reason.tolist() == ["no text", "no text", "unfamiliar", "", "cut"]
    assert ranking.selected.any(axis=1).tolist() == [False, False, True, True, True]
    served = serve(trained.export(tmp_path), texts)
    assert served["needs_review"].ravel().tolist() == ranking.needs_review.tolist()
    assert served["review_reason"].ravel().tolist() == ranking.review_reason.tolist()
    assert not served["selected"][:2].any()
    assert_allclose(served["doubt"].ravel(), ranking.doubt, atol=1e-5)


def test_under_a_precision_an_unfamiliar_text_gets_no_label_and_most_others_do(trained):
    model = trained.model_
    off, own = (model.rank(x, model.point_for(precision=0.8)) for x in (OFF_TOPIC, TEST[0]))
    assert not off.selected.any() and off.needs_review.all()
    assert 0.8 < own.selected.any(axis=1).mean() < 1
    assert own.needs_review[~own.selected.any(axis=1)].all()


def test_rows_that_nobody_has_labelled_do_no_harm(capsys):
    texts, labels = make_texts(240)
    classifier = TextClassifier(options=QUICK).fit(texts, labels[:80] + [[]] * 160)
    assert "Left out 160 texts" in capsys.readouterr().err
    assert classifier.model_.training["validation"]["model"]["micro-F1"] > 0.9


def test_rows_are_left_out_when_labelling_has_just_begun(capsys):
    texts, labels = make_texts(120)
    TextClassifier(options=QUICK).fit(texts, labels[:15] + [[]] * 105)
    assert "Left out 105 texts" in capsys.readouterr().err


def test_off_topic_texts_are_refused_where_there_would_be_no_gate():
    with pytest.raises(InputError, match="`off_topic` cannot be used"):
        TextClassifier().fit(*make_texts(8), off_topic=OFF_TOPIC)


def test_rows_to_which_no_label_applies_teach_a_sure_empty_answer():
    (texts, labels), chance = make_texts(120), random.Random(0)
    others = [
        " ".join(chance.choices(["tax", "rain", "the", "car", "due", "new"], k=8))
        for _ in range(60)
    ]
    classifier = TextClassifier(options=QUICK).fit(texts + others, labels + [[]] * 60)
    ranking = classifier.rank(["the car tax is due"])
    assert not ranking.selected.any() and ranking.doubt < 0.25


def test_unlabelled_texts_that_do_not_help_are_left_out(capsys):
    texts, labels = make_texts(40)
    chance, words = random.Random(0), [word for own in WORDS.values() for word in own]
    noise = [" ".join(chance.choices(words, k=9)) for _ in range(600)]
    plain = TextClassifier(options=QUICK).fit(texts, labels)
    taught = TextClassifier(options=QUICK).fit(texts, labels, unlabelled=noise)
    assert "did not help" in capsys.readouterr().err
    assert_allclose(taught.predict_proba(TEST[0]), plain.predict_proba(TEST[0]), atol=1e-6)


def test_update_learns_corrections_twice_over_and_forgets_nothing(model_folder, capsmlc, tmp_path):
    weeks = [
        {"a theory of gardens": "Plants", "new gardens": "Plants", "old gardens": "Plants"},
        {"hero pointer in space": "Physics", "good space travel": "Physics"},
    ]
    old = model_folder
    for number, week in enumerate(weeks):
        rows = (json.dumps({"text": text, "labels": [label]}) for text, label in week.items())
        (data := tmp_path / f"{number}.jsonl").write_text("\n".join(rows))
        new = tmp_path / f"model{number}"
        status, _, said = capsmlc("update", f"--model={old}", f"--data={data}", f"--out={new}")
        assert status == 0 and f"Texts learned: {len(week)}." in said
        old = new
    status, _, said = capsmlc("update", f"--model={old}", f"--labels={data}", f"--out={old}-2")
    assert status != 0 and "--data" in said
    classifier, corrected = TextClassifier.load(old), weeks[0] | weeks[1]
    assert [each[-1] for each in classifier.predict([*corrected])] == [*corrected.values()]
    assert classifier.score(*TEST) > TextClassifier.load(model_folder).score(*TEST) - 0.02
    (best,) = classifier.explain("this very long gardens", top_k=1).to_json()["labels"]
    assert (best["label"], best["words"][0]["word"]) == ("Plants", "gardens")


def test_among_a_few_labels_a_new_one_is_chosen_only_where_words_speak_for_it():
    said = {
        "1": "card lost stolen wallet",
        "2": "card arrive post waiting",
        "3": "money return buy",
    }
    chance, codes = random.Random(0), [*said] * 30
    texts = [" ".join(chance.choices(f"{said[x]} my the is".split(), k=6)) for x in codes]
    named = Labels(map(Label, said, ["Lost card", "Card delivery", "Refund"]))
    classifier = TextClassifier(labels=named, options={"folds": 2}).fit(texts, [[x] for x in codes])
    classifier.update(Labels([Label("4", "Mortgage")]))
    *others, own = classifier.predict_proba([*texts, "my mortgage"])[:, -1]
    assert max(others) < 0.15 and own > 0.5


def test_what_update_brings_is_familiar(trained):
    texts = [f"tulip {word} garden soil" for word in ("rose", "seed", "bulb")]
    taught = copy.copy(trained).update(Labels(["VPN"]), texts, [["Plants"]] * 3)
    assert set(trained.rank(texts).review_reason) == {"unfamiliar"}
    assert "unfamiliar" not in taught.rank([*texts, "VPN"]).review_reason
    assert taught.predict(["VPN"]) == [["VPN"]]


def test_update_learns_the_rows_that_a_person_cleared(trained, tmp_path):
    cleared = ["dragon of the old book", "dragon with the new book"]
    rows = [f"{text},,Fantasy,\n" for text in cleared]
    (tmp_path / "t.csv").write_text("text,predicted_labels,model_labels,reviewed\n" + "".join(rows))
    column = list(trained.classes_).index("Fantasy")
    before = trained.predict_proba(cleared)[:, column]
    after = copy.copy(trained).update(data=tmp_path / "t.csv").predict_proba(cleared)[:, column]
    assert after.max() < 0.2 and before.min() > 0.5


def test_weights_hold_when_validation_texts_join_the_folds():
    texts, labels = make_texts(40)
    classifier = TextClassifier("svm", options={"folds": 2})
    classifier.fit(texts, labels, validation=TEST, sample_weight=np.arange(1, 41) / 20)
    assert classifier.model_.training["texts"] == 140


def test_an_incremental_update_is_a_logistic_regression(monkeypatch):
    from sklearn.linear_model import LogisticRegression

    monkeypatch.setattr("keras_capsmlc.training.incremental._BLOCK", 8)
    chance = np.random.default_rng(0)
    vectors = chance.normal(size=(30, 200)) / 14
    truth = chance.random((30, 1)) < 0.4
    kernels = np.stack([part @ part.T for part in (vectors[:, :2], vectors[:, 2:] / 2)])
    mix = np.array([[1.0], [4.0]])
    duals = dual_logistic(kernels, mix, np.zeros((30, 1)), truth * 1.0, np.full(30, 3.0))
    expected = LogisticRegression(C=3, fit_intercept=False, tol=1e-9).fit(vectors, truth[:, 0])
    assert_allclose(duals.T @ vectors, expected.coef_, atol=2e-3)


def test_training_deletes_only_its_own_files_from_the_checkpoint(
    model_folder, corpus_folder, capsmlc, tmp_path
):
    TextClassifier.load(model_folder).save(tmp_path)
    (mine := tmp_path / "checkpoint" / "notes.txt").parent.mkdir()
    mine.write_text("mine")
    flags = f"--data={corpus_folder}", f"--model={tmp_path}", "--architecture=svm", "--overwrite"
    assert capsmlc("train", *flags)[0] == 0
    assert list(mine.parent.iterdir()) == [mine]


def test_weights_that_are_all_zero_do_not_give_a_model_of_the_vocabulary_alone():
    with pytest.raises(InputError, match="not all 0"):
        TextClassifier(labels=Labels(WORDS)).fit(*make_texts(5), sample_weight=[0] * 5)
