"""A model that is changed after training keeps what it knew, as its vocabulary now has it."""

import copy
import dataclasses
from functools import partial
from unittest import mock

import pytest

from keras_capsmlc import Hierarchy, InputError, Label, Labels, TextClassifier
from keras_capsmlc.data import Record
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.training import incremental
from keras_capsmlc.training.label_set import with_parents
from keras_capsmlc.training.reading import Material, read
from keras_capsmlc.training.typos import warn_of_typos
from tests.corpus import LARGE_CORPUS, one_label_each

QUICK = {"folds": 2, **LARGE_CORPUS}
TEXTS, CLASSES = one_label_each("Fantasy", "Crime", "Physics", "C++")
EDGES = [("Fiction", "Fantasy"), ("Fiction", "Crime"), ("Science", "Physics")]
CRIME, PHYSICS, CPP = (TEXTS[start : start + 20] for start in range(20, 80, 20))


@pytest.fixture(scope="module")
def original():
    classifier = TextClassifier(hierarchy=Hierarchy(EDGES), single_label=True, options=QUICK)
    return classifier.fit(TEXTS, CLASSES)


@pytest.fixture
def trained(original):
    return copy.copy(original)


def answers(classifier, texts):
    return {frozenset(labels) for labels in classifier.predict(texts)}


def retired(code, *heirs):
    return Labels([], retired=[Label(code, deprecated=True, replaced_by=heirs)])


def test_a_label_merged_into_its_parent_leaves_its_texts_there(trained):
    assert answers(trained.update(retired("Physics", "Science")), PHYSICS) == {
        frozenset(["Science"])
    }


def test_a_label_that_gains_a_child_keeps_its_own_texts(trained):
    trained.update(Labels([Label("Physics", parents=["C++", "Science"])]))
    assert answers(trained, CPP) == {frozenset(["C++"])}
    assert answers(trained, PHYSICS) == {frozenset(["Physics", "Science", "C++"])}


def test_a_label_that_moves_takes_its_texts_along(trained):
    trained.update(Labels([Label("Crime", parents=["Science"])]))
    assert answers(trained, CRIME) == {frozenset(["Crime", "Science"])}


def test_a_file_of_one_renaming_is_enough_and_training_can_go_on_from_it(trained, tmp_path):
    (tmp_path / "renamed.csv").write_text("label,replaced by\nCrime,Thriller\n")
    renamed = Labels.read(tmp_path / "renamed.csv")
    assert answers(trained.update(renamed), CRIME) == {frozenset(["Thriller", "Fiction"])}
    trained.save(tmp_path / "model")
    again = TextClassifier(start_from=tmp_path / "model", single_label=True, options=QUICK)
    assert answers(again.fit(TEXTS, CLASSES), CRIME) == {frozenset(["Thriller", "Fiction"])}
    with pytest.raises(InputError, match="Every label"):
        TextClassifier(labels=renamed).fit()


@pytest.mark.parametrize("heirs", [(), ("Stories",)])
def test_a_retired_parent_is_neither_answered_nor_expected(trained, heirs):
    assert answers(trained.update(retired("Fiction", *heirs)), CRIME) == {
        frozenset(["Crime", *heirs])
    }
    assert trained.evaluate(CRIME, ["Crime"] * 20)["micro-F1"] == 1


@pytest.mark.parametrize(
    ("heirs", "parents"),
    [((), ("top",)), (("x",), ("x",)), (("x", "y"), ("top",)), (("b",), ("top",))],
)
def test_a_retired_labels_children_go_to_its_one_heir_or_else_to_its_parents(heirs, parents):
    old = Label("old", parents=["top"], deprecated=True, replaced_by=heirs)
    labels = Labels([old, Label("a", parents=["old"]), Label("b", parents=["old"]), "x", "y"])
    assert with_parents(labels, Hierarchy(), "implied")["a"].parents == parents


def test_a_corrections_path_gives_a_parent_to_a_new_label_alone(trained):
    settings = trained.model_.settings | {"single_label": False}
    trained.model_ = dataclasses.replace(trained.model_, settings=settings)
    with pytest.warns(UserWarning, match="keep their parents, despite 'Fiction > C\\+\\+'"):
        trained.update(data=["a poem", "a rhyme"], y=[["Fiction > C++"], ["Fiction > Verse"]])
    assert set(trained.model_.hierarchy.edges) == {*EDGES, ("Fiction", "Verse")}


def test_each_part_of_a_sorted_file_has_all_of_its_labels(trained):
    spy = mock.patch.object(incremental, "_term", wraps=incremental._term)
    with mock.patch.object(incremental, "_TEXTS_AT_ONCE", 40), spy as calls:
        trained.update(data=TEXTS, y=CLASSES)
    assert [call.args[1].counts.min() for call in calls.call_args_list] == [10, 10]


def test_a_new_parent_makes_no_text_familiar(trained):
    texts = [f"dragon wizard tax {word} is due today" for word in ("return", "bill", "form")]
    assert set(trained.rank(texts).review_reason) == {"unfamiliar"}
    trained.update(Labels([Label("Fiction", parents=["Books"])]))
    assert set(trained.rank(texts).review_reason) == {"unfamiliar"}


def test_starting_from_a_model_forgets_no_rare_label_that_many_new_texts_lack(tmp_path):
    texts, classes = one_label_each("Fantasy", "Physics", "C++", count=45)
    TextClassifier(options=QUICK).fit(texts + CRIME[:4], classes + ["Crime"] * 4).save(tmp_path)
    again = TextClassifier(start_from=tmp_path, options=QUICK)
    again.fit(*one_label_each("C++", "Physics", "Fantasy", count=50))
    assert answers(again, CRIME[4:]) == {frozenset(["Crime"])}


@pytest.mark.parametrize(
    ("typed", "texts"), [("physics", 3), ("Phisics", 1), ("Pyhsics", 1), ("Physic", 1)]
)
def test_update_refuses_a_mistyped_label(trained, typed, texts):
    with pytest.raises(InputError, match=f"'{typed}', at text 1.* Nearest: Physics"):
        trained.update(data=["quantum photon"] * texts, y=[[typed]] * texts)


def test_update_takes_a_like_label_that_is_listed_or_that_several_texts_have(trained):
    texts, given = ["a seance", "a ghost", "a crystal"], [["Psychics"], ["Phisics"], ["Phisics"]]
    listed = Labels(["Psychics", "physics"])
    updated = trained.update(listed, [*texts, "a"], [*given, ["physics"]])
    assert {"Psychics", "Phisics", "physics", "Physics"} <= set(updated.classes_)


@pytest.mark.parametrize(
    ("labels", "message"), [(["none"], "clear the cell"), (["Crime", "C++"], "single_label")]
)
def test_update_refuses_what_training_would_not_learn(trained, labels, message):
    with pytest.raises(InputError, match=message):
        trained.update(data=["a text"], y=[labels])


def labelled(*label_lists):
    material = Material([Record("a", labels) for labels in label_lists])
    return read(material, Labels(), False, Progress(False)).training


SUBJECTS = Labels(
    Label(f"http://x/{place}", name)
    for place, name in enumerate(["Mercury (planet)", "Mercury (element)", "Wine", "Boats"])
)


@pytest.mark.parametrize("verb", ["train", "update"])
def test_every_typed_name_that_a_thesaurus_lacks_is_refused_with_its_row(verb, tmp_path):
    typed = ["Wine", "Mercury", "http://x/9", *(f"Ship {letter}" for letter in "abcdefgh"), "Boat"]
    (tmp_path / "a.csv").write_text("text,labels\n" + "".join(f"a text,{x}\n" for x in typed))
    classifier = TextClassifier(labels=SUBJECTS)
    learn = classifier.fit_corpus if verb == "train" else partial(classifier.fit().update, None)
    with pytest.raises(InputError) as refusal:
        learn(tmp_path / "a.csv")
    _, mercury, *ships, boat, _ = str(refusal.value).splitlines()
    assert "a.csv, line 3" in mercury and "(planet)" in mercury and "(element)" in mercury
    assert len(ships) == 8 and "line 13" in boat and "Boats" in boat


def test_training_names_a_label_that_looks_mistyped():
    texts = labelled(["a", "card_arrival"], ["b", "card_arrival"], ["card arival"])
    with pytest.warns(UserWarning, match="one text has 'card arival'"):
        warn_of_typos(texts, Labels())


def test_an_excluded_label_stays_so_under_its_new_name(trained):
    trained.set_operating_point(exclude=["C++"]).update(retired("C++", "cpp"))
    assert trained.model_.point.exclude == ("cpp",)
    assert trained.set_operating_point(exclude="C++").model_.point.exclude == ("cpp",)
    assert not any("cpp" in labels for labels in trained.predict(CPP))


def test_update_keeps_the_names_in_the_models_language(capsmlc, trained, tmp_path):
    (tmp_path / "v.csv").write_text(
        "uri,label_de,label_en\nCrime,Krimi,Crime story\nx,Oper,Opera\n"
    )
    names = {"de": "Krimi", "en": "Crime story"}
    trained.update(Labels([Label("Crime", "Krimi", translations=names)])).save(tmp_path / "old")
    given = f"--model={tmp_path / 'old'}", f"--labels={tmp_path / 'v.csv'}"
    assert capsmlc("update", *given, f"--out={tmp_path / 'new'}")[0] == 0
    assert TextClassifier.load(tmp_path / "new").labels.names() == {"Crime": "Krimi", "x": "Oper"}
