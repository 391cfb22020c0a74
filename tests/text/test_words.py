import unicodedata

import numpy as np
import pytest
import scipy.sparse
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from keras_capsmlc.fitting.batches import Inputs
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.tf_idf import NgramRows, TfIdf
from keras_capsmlc.text.vocabulary import Vocabulary
from keras_capsmlc.text.words import as_tensor, split_words, warn_of_cuts
from tests.corpus import ODD_TEXTS, make_texts


def words_of(*texts):
    return [
        [word.decode() for word in row] for row in split_words(as_tensor(texts)).typed.to_list()
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Größe, ΟΔΟΣ.", ["Größe", "ΟΔΟΣ"]),
        ("机器学习 ok", ["机", "器", "学", "习", "ok"]),
        ("a\u00a0b\u2028c\x00d\ud800e", list("abcde")),
        ("C++ rocks!😀", ["C", "+", "+", "rocks", "!", "😀"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("  ", []),
    ],
)
def test_any_script_splits_into_words(text, words):
    assert words_of(text) == [words]


def test_letter_case_does_not_change_a_key():
    upper, lower = split_words(as_tensor(["ΟΔΟΣ ÄRGER", "οδος ärger"])).keys.numpy().reshape(2, 2)
    assert upper.tolist() == lower.tolist()


def test_a_dotted_capital_i_is_a_plain_i_except_in_the_first_format():
    texts = as_tensor(["İstanbul", unicodedata.normalize("NFD", "İSTANBUL"), "istanbul"])
    assert len(set(split_words(texts).keys.numpy())) == 1
    assert len(set(split_words(texts, plain_i=False).keys.numpy())) == 2


@settings(max_examples=30)
@given(st.lists(st.text("aö ệᾄがй", max_size=6), min_size=1, max_size=3))
def test_decomposed_text_reads_as_composed_text(texts):
    assert words_of(*(unicodedata.normalize("NFD", text) for text in texts)) == words_of(*texts)


def test_a_long_text_is_cut_with_a_warning():
    words = split_words(as_tensor(["word " * 50, "word " * 51, "é" * 1_001]), most_words=50)
    assert words.typed.row_lengths().numpy().tolist() == [50, 50, 1]
    assert words.is_cut.numpy().tolist() == [False, True, True]
    with pytest.warns(match="first 50 words"):
        warn_of_cuts(words.is_cut, 50)


@pytest.mark.parametrize(
    ("shares", "options"),
    [
        ((1, 0, 0), {"min_df": 2}),
        ((0, 1, 0), {"ngram_range": (2, 2), "min_df": 2}),
        ((0, 0, 1), {"ngram_range": (4, 4), "min_df": 2, "analyzer": "char_wb"}),
    ],
)
def test_features_are_scikit_learns_up_to_the_order_of_columns(shares, options):
    # scikit-learn makes a 4-gram of a one-letter word.
    texts = [" ".join(w for w in text.split() if len(w) > 1) for text in make_texts(60)[0]]
    ngrams = NgramRows.of(Texts.read([texts]), shares[1] > 0, shares[2] > 0)
    ours = ngrams.matrix(TfIdf.fit(ngrams.seen(np.ones(60, bool)), 60, shares, 10_000))
    theirs = TfidfVectorizer(sublinear_tf=True, **options).fit_transform(texts)
    similarities = [scipy.sparse.csr_array(x @ x.T).toarray() for x in (ours, theirs)]
    np.testing.assert_allclose(*similarities, atol=2e-3)


def test_training_and_prediction_give_the_same_token_ids():
    texts = [*make_texts(30)[0], *ODD_TEXTS]
    spooled = Texts.read([texts])
    vocabulary = Vocabulary.fit(spooled, 1_000, min_count=2, stop_words=False, max_length=12)
    served, _ = vocabulary.encode(split_words(as_tensor(texts)))
    trained_on = Inputs.of(spooled, vocabulary).tokens
    assert np.array_equal(trained_on.padded(np.arange(len(texts))), served)
    ids, places = vocabulary.encode(split_words(tf.constant(["the zzzz dragon"])))
    assert ids.shape == (1, 1) and places.numpy().tolist() == [[2]]
