"""Hides each word that only one text has, so that no model can hold a trace of it.

Such a word is no feature itself, but its runs of characters are, and an encoder reads it too. The
weights of those would give it away. So training sees only its longest start that another text has.
"""

import dataclasses
import os
from collections.abc import Callable

import numpy as np

from keras_capsmlc.text.texts import Texts, keys_of

_LEAST_START, _LONGEST_START = 4, 40

Knows = Callable[[np.ndarray], np.ndarray]
"""Returns whether a model has each of some words' keys already."""


def without_lone_words(texts: Texts, names: Texts, knows: Knows | None = None) -> Texts:
    """Returns the texts with each lone word cut to its shared start, which may be empty.

    A lone word gets a key that depends only on where it stands, so it is still an unknown word.

    Args:
        texts: Those that a model will learn from.
        names: The labels' own words, which are no secret.
        knows: For a model that is being updated, whose words are no secret either.
    """
    known, counts = texts.word_texts().totals()
    is_lone = np.isin(texts.keys, known[counts == 1]) & ~np.isin(texts.keys, names.keys)
    if knows is not None:
        is_lone &= ~knows(texts.keys)
    lone = np.flatnonzero(is_lone)
    owners = np.full(len(texts.forms), -1)
    for first, stop in texts.words.runs():
        forms, rows = texts.words.span(first, stop)
        owners[forms] = first + rows
    owners = np.append(np.where(is_lone, owners, -1), np.full(len(names.forms), -1))
    words = [form.decode()[:_LONGEST_START] for form in (*texts.forms, *names.forms)]
    lengths = _shared_lengths(words, owners.tolist())[lone]
    if knows is not None:
        for length in range(_LEAST_START, _LONGEST_START):
            is_known = knows(keys_of([words[place][:length] for place in lone]))
            lengths = np.where(is_known, np.maximum(lengths, length), lengths)

    forms, keys = texts.forms.copy(), texts.keys.copy()
    lengths = np.where(lengths < _LEAST_START, 0, lengths)
    forms[lone] = [words[x][:length].encode() for x, length in zip(lone, lengths, strict=True)]
    keys[lone] = keys_of([f"lone word {place}" for place in lone])
    return dataclasses.replace(texts, forms=forms, keys=keys, is_lone=is_lone)


def _shared_lengths(words: list[str], owners: list[int]) -> np.ndarray:
    """Returns each word's longest start that a word with another owner has, in letters.

    In alphabetical order, that is the nearest such word on one side or the other.
    """
    order, lengths = sorted(range(len(words)), key=words.__getitem__), [0] * len(words)
    for places in (order, order[::-1]):
        other, last = "", None
        for place in places:
            if last is not None and owners[last] != owners[place]:
                other = words[last]
            if owners[place] >= 0:
                shared = len(os.path.commonprefix([other, words[place]]))
                lengths[place] = max(lengths[place], shared)
            last = place
    return np.array(lengths, int)
