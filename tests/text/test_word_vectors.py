import gzip

import numpy as np
import pytest

from keras_capsmlc import InputError
from keras_capsmlc.text.vocabulary import Vocabulary
from keras_capsmlc.text.word_vectors import read_vectors
from keras_capsmlc.text.words import as_tensor, split_words

KEYS = split_words(as_tensor(["dragon größe hero"])).keys
GLOVE = "dragon. 9 9\n. . . 0.1 0.2\nDragon 1 2\ndragon 8 8\nother 7 7\ngröße 3 -4e0\n"


def read(path):
    vocabulary = Vocabulary(len(KEYS) + 1, 10)
    vocabulary.set_weights([np.append(np.sort(KEYS), 2**31 - 1)])
    found = dict(zip(*(part.tolist() for part in read_vectors(path, vocabulary)), strict=True))
    return [found.get(token) for token in vocabulary.ids_of(KEYS).numpy()], len(found)


@pytest.mark.parametrize(
    "content",
    [
        GLOVE.encode(),
        b"6 2\n" + GLOVE.replace("\n", " \n").encode(),
        GLOVE.replace("\n", "\r\n").encode("utf-8-sig"),
        gzip.compress(GLOVE.encode()),
    ],
    ids=["GloVe", "fastText", "Windows", "gzip"],
)
def test_only_the_vocabularys_rows_are_kept(content, tmp_path):
    (tmp_path / "vectors").write_bytes(content)
    assert read(tmp_path / "vectors") == ([[1, 2], [3, -4], None], 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "vectors"),
        ("a 1 2\ndragon 1\n", "line 2: expected a word and 2 numbers"),
        ("a 1 2\ndragon 0.1 0.2 0.3\n", "line 2: expected a word and 2 numbers"),
        ("a 1 2\ndragon nan 1\n", "line 2: not a word and its vector"),
        ("dragon,1,2\n", "line 1"),
    ],
)
def test_a_broken_file_is_named(content, message, tmp_path):
    (tmp_path / "vectors").write_text(content)
    with pytest.raises(InputError, match=message):
        read(tmp_path / "vectors")


def test_an_entry_that_is_not_utf8_is_skipped_and_counted(tmp_path):
    (tmp_path / "vectors").write_bytes(b"8 2\n\xed\x95 5 5\n" + GLOVE.encode() + b"\xff 6 6\n")
    with pytest.warns(UserWarning, match="not UTF-8: 2, from line 2"):
        assert read(tmp_path / "vectors") == ([[1, 2], [3, -4], None], 2)


def test_a_file_in_another_encoding_is_refused(tmp_path):
    (tmp_path / "vectors").write_bytes("größe 1 2\nmühle 3 4\n".encode("cp1252"))
    with pytest.raises(InputError, match="line 1: not UTF-8"):
        read(tmp_path / "vectors")
