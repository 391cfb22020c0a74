"""A new release of a vocabulary leaves the model as good as it was, and retires what it lacks."""

import copy
import random

import numpy as np
import pytest

from keras_capsmlc import InputError, Label, Labels, TextClassifier
from keras_capsmlc.pipeline.label_counts import LabelCounts
from keras_capsmlc.sources.mentions.name_index import count_stems, mentioning_shares
from keras_capsmlc.text.texts import Texts
from tests.corpus import LARGE_CORPUS, one_label_each
from tests.sources.test_mentions import invented

WORDS = invented(1_700)
SUBJECTS, UNUSED, LATER = WORDS[:60], WORDS[60:400], WORDS[400:]
TEXTS, CLASSES = one_label_each("Fantasy", "Crime", "Physics", "C++")
NAMED = {"Fantasy": "Fairy tales", "Crime": "Whodunits", "Physics": "Matter", "C++": "Code"}


def abstracts(count, seed):
    """Each has a form of the word "tutkimus", and names three subjects, of which two are right."""
    chance = random.Random(seed)
    named = [chance.sample(SUBJECTS, 3) for _ in range(count)]
    forms = chance.choices(["tutkimus", "tutkimusta", "tutkimuksen"], k=count)
    texts = [f"{form} {' ja '.join(own)}" for form, own in zip(forms, named, strict=True)]
    return texts, [chance.sample(own, 2) for own in named]


@pytest.fixture(scope="module")
def indexer():
    options = {"folds": 2, "blend_network": True, **LARGE_CORPUS}
    return TextClassifier(labels=Labels(SUBJECTS + UNUSED), options=options).fit(*abstracts(150, 0))


def chance_of(classifier, code, texts):
    return classifier.predict_proba(texts)[:, list(classifier.classes_).index(code)].mean()


def test_a_village_named_like_a_common_word_is_not_chosen_but_another_is(indexer):
    added = Labels([Label("village", "Tutkimo (Lappi)"), Label("town", "Ylivieska")])
    updated = copy.copy(indexer).update(added)
    assert updated.predict(["Ylivieskassa"]) == [["town"]]
    assert (
        chance_of(updated, "village", ["Tutkimo"]) < chance_of(updated, "town", ["Ylivieska"]) / 2
    )
    texts, _ = abstracts(40, 1)
    assert not any("village" in own for own in updated.predict(texts))


def test_a_common_word_as_a_new_synonym_is_discounted_only_for_a_label_with_no_texts(indexer):
    renamed = Labels(Label(code, synonyms=["tutkimus"]) for code in (SUBJECTS[0], UNUSED[0]))
    updated = copy.copy(indexer).update(renamed)
    usual = chance_of(updated, UNUSED[1], [UNUSED[1]])
    assert chance_of(updated, UNUSED[0], ["tutkimus"]) < usual / 2
    assert chance_of(updated, SUBJECTS[0], [SUBJECTS[0]]) > 0.3


def test_the_more_labels_are_new_the_less_likely_each_is(indexer, tmp_path):
    def odds(count):
        copy.copy(indexer).update(Labels(LATER[:count])).save(tmp_path, overwrite=True)
        chance = chance_of(TextClassifier.load(tmp_path), LATER[0], [LATER[0]])
        return chance / (1 - chance)

    assert odds(1_300) < odds(5) / 5


def test_labels_that_come_in_several_updates_are_counted_together():
    counts = LabelCounts.of(np.full(20, 5), 100, 20)
    at_once = counts.extended(np.zeros(220), 100)
    in_two = counts.extended(np.zeros(219), 100).extended(np.zeros(220), 100)
    assert in_two.priors[-1].numpy() == at_once.priors[-1].numpy() < 0
    assert not at_once.priors.numpy()[:20].any()


def test_a_name_is_as_common_as_its_rarest_word_and_a_lone_word_leaves_no_trace():
    texts = ["who planned it", "who plans cities", "the EU planned cities", "the EU and Zyzzyva"]
    names = Labels(["planner", "EU planner", "planner of Zyzzyva", "who", "WHO", "EU"])
    shares = mentioning_shares(names, count_stems(Texts.read([texts])))
    assert shares == pytest.approx([0.6, 0.6, 0, 0.6, 0, 0.6], abs=0.01)


@pytest.fixture(scope="module")
def original():
    labels = Labels(map(Label, NAMED, NAMED.values()))
    return TextClassifier(labels=labels, options={"folds": 2, **LARGE_CORPUS}).fit(TEXTS, CLASSES)


@pytest.fixture
def trained(original):
    return copy.copy(original)


def answered(classifier):
    return {code for own in classifier.predict(TEXTS) for code in own}


def test_a_file_with_most_of_the_labels_is_refused_until_the_user_chooses(trained):
    most = Labels(["Fantasy", "Crime", "Physics"])
    with pytest.raises(InputError, match=r"'C\+\+'.* --whole_vocabulary.* --nowhole_vocabulary"):
        trained.update(most)
    assert answered(trained.update(most, whole_vocabulary=False)) == set(NAMED)
    assert answered(trained.update(Labels(["Fantasy", "Crime"]))) == set(NAMED)
    assert answered(trained.update(most, whole_vocabulary=True)) == set(most.codes)
    assert answered(trained.update(most)) == set(most.codes)
    assert answered(trained.update(Labels([*NAMED]), whole_vocabulary=True)) == set(NAMED)


def test_a_label_that_the_file_retires_or_has_as_a_parent_is_not_lacking(trained):
    gone = Label("C++", deprecated=True)
    trained.update(Labels(["Fantasy", Label("Crime", parents=["Physics"])], retired=[gone]))
    assert answered(trained) == {"Fantasy", "Crime", "Physics"}


def test_a_release_with_no_parents_keeps_those_of_the_model(trained):
    trained.update(Labels([Label("Crime", parents=["Fiction"])]))
    assert "Fiction" in answered(trained.update(Labels([*NAMED]), whole_vocabulary=True))


def test_a_release_with_none_of_the_labels_retires_none(trained):
    with pytest.raises(InputError, match="would retire them all"):
        trained.update(Labels(["Opera"]), whole_vocabulary=True)


def test_a_subject_under_a_new_code_keeps_its_texts_and_the_old_is_listed(
    capsmlc, trained, tmp_path
):
    trained.save(tmp_path / "old")
    (tmp_path / "v.csv").write_text("label,name\nFantasy,Fairy tales\nPhysics,Matter\nk7,Whodunits")
    given = f"--model={tmp_path / 'old'}", f"--out={tmp_path / 'new'}", "--whole_vocabulary"
    assert "needs --labels" in capsmlc("update", *given, "--data=any.csv")[2]
    status, listed, said = capsmlc("update", *given, f"--labels={tmp_path / 'v.csv'}")
    assert (status, listed) == (0, "C++\tCode\nCrime\tWhodunits\tk7\n")
    assert "Retired 2 labels" in said
    new = TextClassifier.load(tmp_path / "new")
    assert answered(new) == {"Fantasy", "Physics", "k7"}
    assert new.predict(TEXTS[20:40]) == [["k7"]] * 20
