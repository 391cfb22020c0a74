"""Estimates how many of a model's training texts mention a name, once those texts are gone."""

import collections

import numpy as np

from keras_capsmlc.labels import Labels
from keras_capsmlc.sources.mentions.name_index import (
    LEAST_STEM,
    MOST_CUT,
    Word,
    phrases_of,
    stems_of,
)
from keras_capsmlc.text.ngrams import WORDS, ngram_key
from keras_capsmlc.text.texts import Texts, keys_of
from keras_capsmlc.text.tf_idf import TfIdf
from keras_capsmlc.text.words import KEY_RANGE, stop_word_keys

_MOST_WORDS = 20_000


def count_stems(texts: Texts) -> TfIdf:
    """Returns the idf of the commonest words, and of what is left of them without an ending."""
    keys, counts = texts.word_texts().totals()
    form_of = dict(zip(texts.keys, texts.forms, strict=True))
    stems: collections.Counter[str] = collections.Counter()
    for place in np.argsort(-counts, kind="stable")[: min(np.sum(counts > 1), _MOST_WORDS)]:
        form = form_of[keys[place]].decode()
        for length in range(min(max(len(form) - MOST_CUT, LEAST_STEM), len(form)), len(form) + 1):
            stems[form[:length]] += counts[place]
    # No word has the last key, which keeps the table from being empty.
    keys = np.append(ngram_key(keys_of([*stems]), WORDS), KEY_RANGE)
    idf = 1 + np.log((1 + len(texts)) / (1 + np.array([*stems.values(), 0])))
    table = TfIdf(len(keys), (1.0, 0.0, 0.0))
    table.set_weights([np.sort(keys), idf[np.argsort(keys)]])
    return table


def mentioning_shares(labels: Labels, table: TfIdf) -> np.ndarray:
    """Returns `[labels]`: about what share of the texts behind a `table` mention each.

    A name is taken to be as common as its rarest word, and a word as its commonest stem.
    """
    keys, idf = table.get_weights()
    share_of = dict(zip(keys.tolist(), np.exp(1 - idf.astype(float).clip(1)), strict=True))
    phrases = list(phrases_of(labels))
    stems = [(word, x) for word in {w for p in phrases for w in p.words} for x, _ in stems_of(word)]
    stop_words = set(stop_word_keys().numpy())
    words: dict[Word, float] = {}
    for (word, _), key in zip(stems, keys_of([stem for _, stem in stems]).tolist(), strict=True):
        # The table has no capitals, so its count of "who" says nothing about "WHO".
        is_counted = not (word.is_acronym and key in stop_words)
        share = share_of.get(ngram_key(key, WORDS), 0.0) if is_counted else 0.0
        words[word] = max(words.get(word, 0.0), share)
    shares = np.zeros(len(labels))
    for phrase in phrases:
        shares[phrase.label] = max(shares[phrase.label], min(words[x] for x in phrase.words))
    return shares
