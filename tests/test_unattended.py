"""What no held-out text vouches for goes to a person, and no setting is lost on the way."""

import copy
import dataclasses
import json
import multiprocessing
import shutil
import threading
from pathlib import Path
from unittest import mock

import pytest
import tensorflow as tf
from scipy.stats import binomtest

from keras_capsmlc import InputError, Labels, TextClassifier
from keras_capsmlc.cli.main import main
from keras_capsmlc.data.formats.pdf import UNREAD_PAGE
from keras_capsmlc.saving.format_4 import variables_of
from tests.corpus import FILLER, LARGE_CORPUS, make_vocabulary, one_label_each

TEXTS, CLASSES = one_label_each("Fantasy", "Physics", "C++", count=30)
CHATTER = [" ".join(FILLER[place : place + 5]) for place in range(12)]
FORMAT_3 = Path(__file__).parent / "saving" / "formats" / "3" / "svm-default"


@pytest.fixture(scope="module")
def original():
    options = {"folds": 2, "blank_is_unlabelled": False, **LARGE_CORPUS}
    return TextClassifier(options=options).fit(TEXTS + CHATTER, [[x] for x in CLASSES] + [[]] * 12)


@pytest.fixture
def desk(original):
    return copy.copy(original)


def reasons(classifier, texts):
    return set(classifier.rank(texts).review_reason)


def test_a_sure_no_label_does_not_excuse_an_unfamiliar_text(desk):
    ranking = desk.rank([f"{CHATTER[3]} I want to speak to some human"])
    assert desk.model_.training["knows_none"] and not ranking.selected.any()
    assert ranking.doubt < 0.25 and ranking.review_reason == "unfamiliar"


def test_under_a_precision_every_text_with_no_label_needs_review(desk):
    desk.model_ = dataclasses.replace(
        desk.model_, pipeline=dataclasses.replace(desk.model_.pipeline, gate=None)
    )
    assert reasons(desk, CHATTER) == {""}
    assert reasons(desk.set_operating_point(precision=0.9), CHATTER) == {"no label"}


def test_a_precision_that_so_few_texts_cannot_show_is_refused_with_the_highest(desk):
    best = binomtest(90, 90).proportion_ci(0.9, "wilson").low
    with pytest.raises(InputError, match=f"support is {int(best * 1000) / 1000}"):
        desk.set_operating_point(precision=0.99)
    assert desk.set_operating_point(precision=int(best * 1000) / 1000).model_.point.only_familiar


def test_an_answer_of_a_kind_that_no_text_measured_needs_review(desk):
    by_names = TextClassifier(labels=make_vocabulary(), single_label=True).fit()
    assert reasons(by_names, ["a quantum photon"]) == {"unmeasured"}
    usual = [
        text for text, why in zip(TEXTS, desk.rank(TEXTS).review_reason, strict=True) if not why
    ]
    desk.update(Labels(["tulip"])).update(None, ["a rose garden"] * 5, [["Plants"]] * 5)
    assert desk.predict(["a rose garden"]) == [["Plants"]]
    assert reasons(desk, ["a rose garden"]) == {"unmeasured"}
    assert "" not in reasons(desk, ["tulip", f"{usual[0]} tulip tulip"])
    assert reasons(desk, usual) == {""}


def test_labels_with_no_texts_raise_the_threshold_for_a_precision(desk):
    record = desk.model_.training
    record["precision_curve"] = [[0.9, 0.999, 0.5], [0.5, 0.97, 0.9]]
    record |= {"held_out": 10**5, "held_out_labels": 10**5, "validation": {"model": {"P@1": 0.9}}}
    assert desk.model_.point_for(precision=0.95).threshold == 0.5
    assert desk.update(Labels(["tulip"])).model_.point_for(precision=0.95).threshold == 0.9


def test_a_document_with_an_unread_page_needs_review(desk):
    assert reasons(desk, [f"{TEXTS[0]}\n\f{UNREAD_PAGE}"]) == {"unread pages"}


@pytest.fixture
def exported(monkeypatch, tmp_path):
    """Returns a function that exports with no graph, and gives the version's operating point."""
    monkeypatch.setattr("keras_capsmlc.serving.export_writer.servable", weights_alone)
    folder = tmp_path / "Größe [1]"
    return lambda model, **more: TextClassifier.load(model.export(folder, **more)).model_.point


def weights_alone(model):
    module = tf.Module()
    module.weights = variables_of(model)
    return module, {}


def test_an_export_keeps_the_last_versions_settings_unless_told_otherwise(original, exported):
    def new(**rule):
        return copy.copy(original).set_operating_point(**rule)

    strict = exported(new(precision=0.9, exclude=["C++"]))
    assert exported(new()) == strict and strict.only_familiar
    assert exported(new(threshold=0.4)) == new(threshold=0.4, exclude=["C++"]).model_.point
    assert exported(new(exclude=[])) == new(threshold=0.4).model_.point
    assert exported(new(), reset=True) == original.model_.point


def test_an_export_that_cannot_keep_the_precision_is_refused(desk, exported):
    exported(desk.set_operating_point(precision=0.9))
    with pytest.raises(InputError, match="cannot be kept.*--reset"):
        exported(TextClassifier(labels=make_vocabulary()).fit())


@pytest.mark.parametrize("rule", [{}, {"threshold": 0.4}, {"top_k": 2}, {"precision": 0.8}])
def test_a_format_3_model_tells_what_was_asked_of_it(rule, tmp_path):
    point = TextClassifier.load(FORMAT_3).set_operating_point(**rule).model_.point
    folder = shutil.copytree(FORMAT_3, tmp_path / "model")
    manifest = json.loads((folder / "classifier.json").read_text())
    manifest["operating_point"] = {k: v for k, v in vars(point).items() if k != "asked"}
    (folder / "classifier.json").write_text(json.dumps(manifest))
    asked = TextClassifier.load(folder).model_.point.asked
    assert asked.keys() == rule.keys()
    assert TextClassifier.load(FORMAT_3).set_operating_point(**asked).model_.point == point


def test_two_updates_of_one_folder_both_count(desk, tmp_path):
    desk.save(folder := tmp_path / "model")
    second, update = [], TextClassifier.update

    def run(label):
        (tmp_path / f"{label}.csv").write_text(f"label\n{label}\n")
        flags = f"--model={folder}", f"--out={folder}", f"--labels={tmp_path / label}.csv"
        main(["update", *flags, "--overwrite"])

    def start_the_second_meanwhile(*arguments, **more):
        if not second:
            second.append(threading.Thread(target=run, args=["rose"]))
            second[0].start()
            second[0].join(3)
        return update(*arguments, **more)

    with mock.patch.object(TextClassifier, "update", start_the_second_meanwhile):
        run("tulip")
        second[0].join()
    assert {"tulip", "rose"} <= set(TextClassifier.load(folder).classes_)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_is_refused_and_does_not_hang(desk):
    desk.predict(["a dragon"])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        answer = pool.apply_async(desk.predict, [["a dragon"]])
        with pytest.raises(InputError, match="spawn"):
            answer.get(60)


def test_the_command_line_works_whatever_keras_backend_is_set(python):
    arguments = "-m", "keras_capsmlc", "predict", f"--model={FORMAT_3}", "a dragon"
    assert "Fantasy" in python(*arguments, KERAS_BACKEND="jax")


def test_python_refuses_another_backend_by_name():
    with (
        mock.patch("keras.backend.backend", lambda: "jax"),
        pytest.raises(InputError, match="KERAS"),
    ):
        TextClassifier.load(FORMAT_3)
