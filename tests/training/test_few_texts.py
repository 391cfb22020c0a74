"""Cross-validation, vocabularies, labels with no texts, and unlabelled texts."""

import json
import random
import re

import numpy as np
import pytest
import tensorflow as tf
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import average_precision_score

from keras_capsmlc import InputError, Label, Labels, TextClassifier, review
from keras_capsmlc.evaluation import figures, write_report
from keras_capsmlc.sources.names import meaning
from keras_capsmlc.sources.source import Candidates
from keras_capsmlc.text.words import as_tensor
from tests.corpus import (
    HIERARCHY,
    LARGE_CORPUS,
    ODD_TEXTS,
    WORDS,
    make_texts,
    make_vocabulary,
    without,
)
from tests.serving.served import assert_serves_as_it_predicts, serve

HIDDEN = ("Crime", "C++")
KNOWN = [code for code in WORDS if code not in HIDDEN]
TEST = make_texts(80, 5)
QUICK = {"folds": 2}


def column(classifier, code, texts=TEST[0]):
    return classifier.predict_proba(texts)[:, list(classifier.classes_).index(code)]


def precision_of(classifier, code):
    return average_precision_score([code in each for each in TEST[1]], column(classifier, code))


@pytest.fixture(scope="module")
def encoded(encoder_folder):
    """Every source but the word capsules, and a label with no texts."""
    classifier = TextClassifier(encoder=encoder_folder, labels=make_vocabulary(*KNOWN, "Crime"))
    return classifier.set_params(options=QUICK | {"label_steps": 20}).fit(
        *without(HIDDEN, *make_texts(90))
    )


@pytest.fixture(scope="module")
def plain():
    return TextClassifier(labels=make_vocabulary(*KNOWN)).fit(*without(HIDDEN, *make_texts(90)))


def test_held_out_figures_do_not_flatter_labels_that_cannot_be_learned():
    chance = random.Random(0)
    texts = [" ".join(f"w{chance.randrange(900)}" for _ in range(8)) for _ in range(120)]
    labels = [[chance.choice("abcd")] for _ in texts]
    first = TextClassifier(options=QUICK).fit(texts * 2, labels * 2)  # A copy is no judge.
    assert first.model_.training["validation"]["model"]["P@1"] < 0.4


def test_the_report_scores_a_label_with_no_texts_and_maps_only_the_others(encoded, tmp_path):
    rows = zip(*without(["C++"], *TEST), strict=True)
    lines = (json.dumps({"text": text, "labels": labels}) for text, labels in rows)
    (tmp_path / "test.jsonl").write_text("\n".join(lines))
    report = review.evaluate(encoded, tmp_path / "test.jsonl")
    write_report(tmp_path / "report.html", report)
    dots = re.findall(r"<title>(\w+)[^<]*training text", (tmp_path / "report.html").read_text())
    assert sorted(dots) == sorted(KNOWN) and "Crime" in report.truth.names


def test_every_text_is_judged_once_and_trains_the_final_model(plain):
    training = plain.model_.training
    assert (training["texts"], training["held_out"], training["folds"]) == (90, 90, 5)
    truth = plain.model_.truth(without(HIDDEN, *make_texts(90))[1])
    assert figures(plain.out_of_fold_, truth) == training["validation"]["model"]
    assert training["validation"]["model"]["micro-F1"] > 0.9


@pytest.mark.parametrize("count", [1, 3])
def test_a_handful_of_texts_gives_a_model_and_a_warning(count):
    texts, labels = ["a dragon", "a murder", "a photon"][:count], ["dragon", "murder", "photon"]
    labels = labels[:count]
    with pytest.warns(UserWarning, match="too few to trust"):
        assert TextClassifier().fit(texts, labels).predict(texts) == [[each] for each in labels]


def test_codes_with_names_learn_as_the_names_themselves_do():
    texts, labels = make_texts(24)
    codes = {name: f"{place}7" for place, name in enumerate(sorted(WORDS))}
    vocabulary = Labels(Label(code, name) for name, code in codes.items())
    named = TextClassifier(options=QUICK).fit(texts, labels)
    coded = TextClassifier(labels=vocabulary, options=QUICK)
    coded.fit(texts, [[codes[name] for name in each] for each in labels])
    asked = [*TEST[0], *WORDS]
    assert_allclose(coded.predict_proba(asked), named.predict_proba(asked), atol=1e-4)


def test_a_label_with_no_texts_is_ranked_and_explained_by_its_words(encoded):
    assert encoded.model_.training["label_counts"][-1] == 0
    assert precision_of(encoded, "Crime") > 0.8
    explanation = encoded.explain("the old story of a long alibi", top_k=6)
    [crime] = [each for each in explanation.labels if each.label == "Crime"]
    assert explanation.words[np.argmax(crime.weights)] == "alibi"


@pytest.mark.parametrize("kind", ["plain", "encoded"])
def test_update_adds_labels_and_hardly_moves_the_others_scores(kind, request, tmp_path):
    request.getfixturevalue(kind).save(tmp_path)
    classifier = TextClassifier.load(tmp_path)
    before, count = classifier.predict_proba(TEST[0]), len(classifier.classes_)
    kept = classifier.classes_ == "Fantasy"
    changes = make_vocabulary(*HIDDEN) | Labels([Label("Physics", "Natural philosophy")])
    classifier.update(changes, whole_vocabulary=False)
    classifier.save(tmp_path, overwrite=True)
    classifier = TextClassifier.load(tmp_path)
    assert_allclose(
        classifier.predict_proba(TEST[0])[:, :count][:, kept], before[:, kept], atol=0.1
    )
    assert classifier.model_.labels["Physics"].name == "Natural philosophy"
    assert precision_of(classifier, "C++") > 0.8
    assert any("C++" in labels for labels in classifier.predict(TEST[0]))
    assert (column(classifier, "Crime") <= column(classifier, "Fiction")).all()


def test_a_new_parent_is_chosen_with_its_child():
    classifier = TextClassifier.from_preset("goemotions")
    before = classifier.predict_proba(["Thank you!"])
    classifier.update(Labels([Label("gratitude", parents=["zzz"])]))
    assert classifier.predict(["Thank you!"]) == [["zzz", "gratitude"]]
    assert_allclose(classifier.predict_proba(["Thank you!"])[:, :-1], before, atol=1e-4)


def test_of_very_many_labels_with_no_texts_the_best_are_scored():
    others = [f"filler {number}" for number in range(1_200)]
    classifier = TextClassifier(labels=Labels([*others, "dragon lore"])).fit()
    assert classifier.predict(["the lore of a dragon"]) == [["dragon lore"]]


def test_the_commands_make_a_model_from_a_vocabulary_and_update_it(capsmlc, tmp_path):
    (first := tmp_path / "a.tsv").write_text("label\tname\n01\tdragons\n02\tmurder\n03\tphotons\n")
    (second := tmp_path / "b.csv").write_text("label,name\n04,compilers\n02,homicide\n")
    assert capsmlc("train", f"--labels={first}", f"--model={tmp_path}/old")[0] == 0
    status, _, said = capsmlc(
        "update", f"--model={tmp_path}/old", f"--labels={second}", f"--out={tmp_path}/new"
    )
    assert status == 0 and "Added 1 label:" in said and "Changed 1 label:" in said
    texts = ["one dragon", "a compiler", "a homicide"]
    _, out, _ = capsmlc("predict", f"--model={tmp_path}/new", "--format=jsonl", *texts)
    assert [json.loads(line)["labels"] for line in out.splitlines()] == [["01"], ["04"], ["02"]]


def test_the_export_has_every_source_the_names_and_the_exclusions(encoded, tmp_path):
    encoded.save(tmp_path / "model")
    classifier = TextClassifier.load(tmp_path / "model").set_operating_point(exclude=["Science"])
    version, texts = classifier.export(tmp_path / "out"), [*TEST[0][:9], *ODD_TEXTS]
    assert_serves_as_it_predicts(classifier, version, texts)
    served = serve(version, texts, "explain")
    assert set(served["labels"].flat) == {"Fiction", "Fantasy", "Crime", ""}
    assert_array_equal(served["names"] == "On Crime", served["labels"] == "Crime")


@pytest.mark.parametrize(
    "name", ["names", "mentions", "near_in_words", "near_in_meaning", "label_capsules"]
)
def test_a_sources_evidence_adds_up_to_its_score(encoded, name):
    """But for a constant of each label, and the capsules' share in the marks around a text."""
    pipeline = encoded.model_.pipeline
    source, batch = pipeline.sources[name], pipeline.read(as_tensor(TEST[0][:12]))
    labels = tf.constant([[0, 2, 3]] * 12)
    scores = source.score(batch, Candidates(labels, None))
    for output, terms in source.evidence(batch, labels).items():
        rest = scores[output] - tf.math.segment_sum(terms, batch.texts_of_words)
        if name == "label_capsules":
            own = source.capsules.terms(batch.states, labels, batch.present).numpy()
            rest -= (own * ~batch.inner.numpy()[..., None]).sum(axis=1)
        assert_allclose(rest, np.broadcast_to(rest[0], rest.shape), atol=2e-3)


def test_training_and_the_graph_pool_alike_and_many_names_score_as_few_do(encoded, monkeypatch):
    from keras_capsmlc.text.label_states import encoded as states_of

    pipeline, texts = encoded.model_.pipeline, [*TEST[0][:5], ""]
    batch, labels = pipeline.read(as_tensor(texts)), tf.constant([[1, 3]] * 6)
    assert_allclose(batch.pooled, states_of(texts, pipeline.encoder).pooled(), atol=2e-3)
    few = pipeline.sources["names"].meaning.pieces(batch, labels)["pieces"]
    monkeypatch.setattr(meaning, "_FEW_PIECES", 0)
    many = pipeline.sources["names"].meaning.pieces(batch, labels)["pieces"]
    assert_allclose(many, few, atol=1e-5)


def test_unlabelled_texts_teach_words_that_no_labelled_text_has(encoder_folder):
    pairs = {"a": ("dragon", "wizard"), "b": ("murder", "alibi"), "c": ("photon", "quantum")}
    filler = ["new", "old", "good", "long", "first", "very"]
    texts, labels = zip(
        *((f"{word} {old}", x) for x, (old, _) in pairs.items() for word in filler), strict=True
    )
    others = [f"{old} {new} {word}" for old, new in pairs.values() for word in filler]
    classifier = TextClassifier(
        encoder=encoder_folder, distil=True, options=QUICK | {"label_steps": 20}
    )
    classifier.fit(texts, labels, unlabelled=others)
    assert classifier.model_.pipeline.encoder is None
    assert classifier.predict([new for _, new in pairs.values()]) == [["a"], ["b"], ["c"]]


def test_fine_tuning_changes_the_encoder_that_the_model_holds(encoded, encoder_folder):
    options = {
        "fine_tune": True,
        "tuned_learning_rate": 0.002,
        "tuned_epochs": 2,
        "capsules": False,
    }
    tuned = TextClassifier(encoder=encoder_folder, options=options)
    tuned.fit(*make_texts(90), validation=make_texts(50, 1))
    weights = (each.model_.pipeline.encoder.get_weights() for each in (encoded, tuned))
    assert not all(map(np.array_equal, *weights))
    assert tuned.model_.training["validation"]["model"]["micro-F1"] > 0.9


def test_texts_with_no_label_teach_an_empty_answer_unless_they_are_unlabelled(capsys):
    texts, label_lists = make_texts(80)
    labels = [["spam"] * ("C++" in each) for each in label_lists]
    assert TextClassifier(options=QUICK | LARGE_CORPUS).fit(texts, labels).predict(
        ["a photon", "compiler pointer"]
    ) == [
        [],
        ["spam"],
    ]
    assert f"no label applies to {labels.count([])} texts" in capsys.readouterr().err
    classifier = TextClassifier("svm", options=QUICK | {"blank_is_unlabelled": True}).fit(
        texts, labels
    )
    assert classifier.model_.training["texts"] == labels.count(["spam"])


def test_a_single_label_is_one_whole_path():
    texts, labels = make_texts(120)
    rows = [row for row, each in enumerate(labels) if sorted(HIERARCHY.close(each)) in PATHS]
    classifier = TextClassifier(hierarchy=HIERARCHY, single_label=True, options=QUICK)
    with pytest.raises(InputError, match="one label, or one path"):
        classifier.fit(texts, labels)
    classifier.fit([texts[row] for row in rows], [labels[row] for row in rows])
    assert all(sorted(each) in PATHS for each in classifier.predict([*TEST[0], *ODD_TEXTS[2:]]))
    assert classifier.predict(["a novel, a story", "story hero wizard dragon"]) == [
        ["Fiction"],
        ["Fiction", "Fantasy"],
    ]


PATHS = [sorted(HIERARCHY.close([code])) for code in WORDS]


def test_weights_decide_between_texts_that_disagree():
    texts = [f"{word} {n}" for word in ("dragon", "dragon", "photon", "alibi") for n in range(9)]
    labels = np.repeat(["x", "y", "x", "y"], 9)
    for heavy, weights in {"x": [5, 0.2, 1, 1], "y": [0.2, 5, 1, 1]}.items():
        classifier = TextClassifier("svm", options={"folds": 2}).fit(
            texts, labels, sample_weight=np.repeat(weights, 9)
        )
        assert classifier.predict(["dragon"])[0][0] == heavy
    with pytest.raises(InputError, match="sample_weight"):
        classifier.fit(texts, labels, sample_weight=[1, 2])
