"""A word that only one text has leaves no trace in a model."""

import json
import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from keras_capsmlc import TextClassifier
from keras_capsmlc.saving.storage import arrays_of, manifest_of
from keras_capsmlc.text.lone_words import without_lone_words
from keras_capsmlc.text.texts import Texts
from tests.corpus import make_texts

TEXTS, LABELS = make_texts(40)
# Other texts have each of their runs of four characters, but for their starts.
SURNAMES = "Xdragon", "Xdetective"


def assert_same(first, second):
    arrays, manifests = zip(
        *((arrays_of(x.model_), manifest_of(x.model_)) for x in (first, second)), strict=True
    )
    for name in arrays[0]:
        np.testing.assert_allclose(arrays[0][name], arrays[1][name], atol=1e-6, err_msg=name)
    assert (
        len({json.dumps(x | {"training": x["training"] | {"digests": 0}}) for x in manifests}) == 1
    )


@pytest.mark.parametrize("has_encoder", [False, True])
def test_two_corpora_that_differ_in_a_lone_word_give_one_model(has_encoder, encoder_folder):
    def trained(surname):
        options = {"folds": 2, "word_capsules": False}
        classifier = TextClassifier(
            encoder=encoder_folder if has_encoder else None, options=options
        )
        unlabelled = [*make_texts(20, 1)[0], f"a story by Y{surname}"]
        texts = [*TEXTS, f"a new book, from {surname}."]
        return classifier.fit(texts, [*LABELS, ["Letters"]], unlabelled=unlabelled)

    assert_same(*map(trained, SURNAMES))


def test_and_so_do_two_corrections(model_folder):
    def corrected(surname):
        classifier = TextClassifier.load(model_folder)
        return classifier.update(None, [f"a new book from {surname}"], [["Letters"]])

    first, second = map(corrected, SURNAMES)
    assert_same(first, second)
    assert first.model_.training["digests"] == second.model_.training["digests"]


@given(
    st.lists(st.lists(st.text("aß", min_size=3, max_size=7), max_size=4), min_size=1, max_size=5)
)
def test_a_lone_word_keeps_the_longest_start_that_another_text_has(lists):
    lists = [[*words, "x" * (place + 1) + "y"] for place, words in enumerate(lists)]
    found = without_lone_words(Texts.read([[*map(" ".join, lists)]]), Texts.read([["aaaß"]]))
    for row, words in enumerate(lists):
        others = ["aaaß", *(word for own in lists if own is not words for word in own)]
        for word, form in zip(words, found.forms[found.words[row]], strict=True):
            start = max((os.path.commonprefix([word, other]) for other in others), key=len)
            assert form.decode() == (
                start if start == word and word in others or len(start) > 3 else ""
            )


def test_a_model_knows_its_whole_training_set_and_no_part_of_it(classifier):
    texts = make_texts(300)[0]
    assert classifier.model_.trained_share(texts[::-1]) == 1
    assert classifier.model_.trained_share(texts[1:]) is None
    assert len(classifier.model_.training["digests"]) == 1
