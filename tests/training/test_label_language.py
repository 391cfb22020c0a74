"""The language of the labels' names is chosen once, in training."""

import pytest

from keras_capsmlc import Label, Labels, TextClassifier
from keras_capsmlc.data.vocabulary.languages import in_language_of

# Swedish has the most names, so it is the file's default. One of them is a common Finnish word.
PETS = """uri,label_sv,label_fi,description_sv,description_fi,synonyms_sv,synonyms_fi
cat,katter,kissa,Jamar,Naukuu,misse,katti
dog,hundar,koira,Skäller,Haukkuu,vovve,hauva
fox,on,,,,,
"""
TEXTS, LABELS = ["kissa on täällä", "koira on ulkona"] * 10, ["cat", "dog"] * 10


@pytest.fixture
def pets(tmp_path):
    (tmp_path / "pets.csv").write_text(PETS, "utf-8")
    return tmp_path / "pets.csv"


def trained(labels):
    return TextClassifier("svm", labels=labels, verbose=False).fit(
        TEXTS, LABELS, (TEXTS * 3, LABELS * 3)
    )


def test_the_saved_model_has_the_names_that_its_texts_mention(pets, tmp_path):
    trained(Labels.read(pets)).save(tmp_path / "model")
    labels = TextClassifier.load(tmp_path / "model").model_.labels
    assert labels.names() == {"cat": "kissa", "dog": "koira", "fox": "on"}
    assert labels["cat"].description == "Naukuu"


def test_a_language_that_was_given_holds_though_it_is_the_files_default(pets):
    assert trained(Labels.read(pets, "sv")).model_.labels["cat"].name == "katter"


def test_update_keeps_the_language_unless_it_is_given_another(pets):
    classifier = trained(Labels.read(pets, "fi"))
    pets.write_text(PETS + "owl,ugglor,pöllö,Hoar,Huhuilee,,\n", "utf-8")
    labels = classifier.update(Labels.read(pets)).model_.labels
    assert labels["cat"].name == "kissa"
    assert (labels["owl"].name, labels["owl"].description) == ("pöllö", "Huhuilee")
    assert classifier.update(Labels.read(pets, "sv")).model_.labels["cat"].name == "katter"


def test_the_same_file_changes_nothing_in_a_model_of_another_language(capsmlc, pets, tmp_path):
    trained(Labels.read(pets, "fi")).save(tmp_path / "old")
    given = f"--model={tmp_path / 'old'}", f"--labels={pets}", f"--out={tmp_path / 'new'}"
    assert "had these labels already" in capsmlc("update", *given)[2]


def test_names_with_no_tag_tell_their_language_by_agreeing_with_a_translation(pets):
    shown = Labels([Label("cat", "kissa")])
    assert in_language_of(shown, Labels.read(pets))["dog"].name == "koira"


def test_a_name_that_needs_no_translation_does_not_change_the_language():
    names = {"Internet": "Internet", "Cats": "Katzen", "Dogs": "Hunde", "Owls": "Eulen"}
    *old, new = (Label(name, name, translations={"de": de}) for name, de in names.items())
    assert in_language_of(Labels(old), Labels([new]))["Owls"].name == "Owls"
