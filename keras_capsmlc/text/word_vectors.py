"""Reads pretrained word vectors from GloVe's and fastText's text files."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from keras_capsmlc.data.input_file import SURROGATE, InputFile
from keras_capsmlc.data.notices import warn
from keras_capsmlc.errors import InputError
from keras_capsmlc.support.look_up import row_ids
from keras_capsmlc.text.vocabulary import Vocabulary
from keras_capsmlc.text.words import as_tensor, split_words

_CHUNK = 10_000
_FEW_BROKEN = 100


def vector_size(path: str | Path) -> int:
    """Returns the length of a file's vectors, from its first lines."""
    return len(_parse(path, *next(_entries(path))[::2]))


def read_vectors(path: str | Path, vocabulary: Vocabulary) -> tuple[np.ndarray, np.ndarray]:
    """Returns the token ids that the file has vectors for, and those vectors.

    Only their lines are parsed and kept. Letter case is ignored, and the first spelling wins:
    both formats list the commonest first.
    """
    found: dict[int, np.ndarray] = {}
    entries = _entries(path)
    while chunk := list(itertools.islice(entries, _CHUNK)):
        spellings = as_tensor([word for _, word, _ in chunk])
        words = split_words(spellings)
        rows = row_ids(words.typed).numpy()
        # An entry such as `end.` or `U.S.` is not the word that is left of it.
        whole = words.typed.values.numpy() == spellings.numpy()[rows]
        for row, token in zip(
            rows[whole], vocabulary.ids_of(words.keys).numpy()[whole], strict=True
        ):
            if token and token not in found:
                found[token] = _parse(path, *chunk[row][::2])
    return np.array(list(found), np.int64), np.array(list(found.values()), np.float32)


def _entries(path: str | Path) -> Iterator[tuple[int, str, str]]:
    """Yields each line's number, word and unparsed numbers."""
    size, broken, kept = 0, [], 0
    for number, line in InputFile(path).lines(None, strict=False):
        # fastText can cut a word in the middle of a character.
        if not line.isascii() and SURROGATE.search(line):
            broken.append(number)
            if len(broken) > kept + _FEW_BROKEN:
                break
            continue
        line = line.replace("\t", " ").strip(" \r\n")
        fields = line.count(" ")
        if not line or (not size and fields == 1 and line.replace(" ", "").isdecimal()):
            continue  # fastText starts with the number of words and their size.
        size = size or fields
        # Some of GloVe's words hold spaces, but never end in a number.
        *word, numbers = line.split(" ", max(fields - size + 1, 1))
        if fields < size or not size or (fields > size and word[-1].lstrip("-")[:2] == "0."):
            raise InputError(
                f"{path}, line {number}: expected a word and {size or 'some'} numbers, with spaces "
                "between them, as in GloVe's .txt and fastText's .vec files."
            )
        kept += 1
        yield number, " ".join(word), numbers
    if len(broken) > kept:
        raise InputError(
            f"{path}, line {broken[0]}: not UTF-8 text. Give GloVe's .txt or fastText's .vec "
            "file, and not a binary one."
        )
    if not size:
        raise InputError(f"{path}: holds no word vectors.")
    if broken:
        warn(f"{path}: entries skipped as not UTF-8: {len(broken):,}, from line {broken[0]}.")


def _parse(path: str | Path, number: int, numbers: str) -> np.ndarray:
    try:
        return np.asarray_chkfinite(numbers.split(" "), np.float32)
    except ValueError as error:
        raise InputError(f"{path}, line {number}: not a word and its vector: {error}") from error
