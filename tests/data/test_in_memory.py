import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import tensorflow as tf

from keras_capsmlc import InputError
from keras_capsmlc.data.in_memory import as_labels, as_texts, plain_labels

TEXTS = ["Größe of a dragon", None, "a compiler"]
READ = ["Größe of a dragon", "", "a compiler"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: pa.array(TEXTS),
        lambda: pa.chunked_array([TEXTS[:1], TEXTS[1:]], pa.large_string()),
        lambda: pa.array(TEXTS).dictionary_encode(),
        lambda: pa.table({"text": TEXTS}),
        lambda: pl.Series(TEXTS),
        lambda: pl.DataFrame({"text": TEXTS}),
        lambda: tf.constant(READ),
        lambda: tf.constant(READ)[:, tf.newaxis],
        lambda: pd.Series(TEXTS, index=["numpy", "to_pandas", "ndarray"]),
    ],
)
def test_other_libraries_columns_are_texts(make, classifier):
    assert as_texts(make()) == READ
    assert classifier.predict(make()) == classifier.predict(READ)


def test_what_is_no_list_of_texts_is_refused():
    for wrong in (tf.constant("one"), np.array([b"\xff"]), pa.array([["a", "b"]])):
        with pytest.raises(InputError, match="Expected"):
            as_texts(wrong)


@pytest.mark.parametrize("make", [pa.array, pl.Series, tf.ragged.constant])
def test_other_libraries_columns_are_labels(make):
    for labels in ([["cats", "dogs"], [], ["Größe"]], [["cats"], ["dogs"], ["cats"]]):
        assert list(map(list, as_labels(make(labels), 3)[0])) == labels
    assert list(map(list, as_labels(make(["cats", "dogs"]), 2)[0])) == [["cats"], ["dogs"]]


@pytest.mark.parametrize("make", [list, np.array, tf.constant, lambda x: [x], lambda x: [{*x}]])
def test_a_label_that_is_not_utf_8_is_refused(make):
    assert as_labels(make(["Größe".encode()]), 1)[0] == [("Größe",)]
    with pytest.raises(InputError, match=r"in UTF-8. Received: b'\\xff'"):
        as_labels(make([b"\xff"]), 1)


@pytest.mark.parametrize("make", [pd.array, pd.Categorical, lambda x: pd.Series(x, dtype="Int64")])
def test_a_gap_among_integer_classes_leaves_them_whole(make):
    assert as_labels(make([7, None, 2]), 3)[0] == [("7",), (), ("2",)]


def test_a_matrix_stays_one_and_ragged_rows_stay_lists():
    marks = tf.constant([[0, 1], [1, 0]])
    assert plain_labels(marks).shape == plain_labels(tf.sparse.from_dense(marks)).shape == (2, 2)
    assert plain_labels(tf.RaggedTensor.from_tensor(marks)) == [[0, 1], [1, 0]]
