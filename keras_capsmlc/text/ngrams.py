"""Words to the keys of their unigrams, bigrams and character 4-grams."""

from typing import NamedTuple

import tensorflow as tf

from keras_capsmlc.support.look_up import row_ids, spans, take
from keras_capsmlc.text.words import KEY_RANGE, Words

WORDS, BIGRAMS, CHARACTERS = KINDS = range(3)
"""The kinds of n-gram. A key's remainder on division by 3 is its kind."""

_CHARACTERS_IN_GRAM = 4
_LONGEST_WORD = 40
_MULTIPLIER = 1_103_515_245


class Ngrams(NamedTuple):
    """Every n-gram in a batch of texts.

    Attributes:
        keys: `[n]` int64.
        first: `[n]`, the place of its first word among the batch's words.
        last: `[n]`, the place of its last word.
    """

    keys: tf.Tensor
    first: tf.Tensor
    last: tf.Tensor


class Counts(NamedTuple):
    """The distinct n-grams of each text: three `[entries]` int32 tensors."""

    texts: tf.Tensor
    keys: tf.Tensor
    counts: tf.Tensor


def count_ngrams(words: Words, bigrams: bool, characters: bool) -> tuple[Ngrams, Counts, tf.Tensor]:
    """Returns the words and any other n-grams, their counts, and the entry that counts each."""
    places, texts = tf.range(tf.size(words.keys, tf.int64)), row_ids(words.typed)
    found = [Ngrams(ngram_key(words.keys, WORDS), places, places)]
    if bigrams:
        first = tf.where(texts[:-1] == texts[1:])[:, 0]
        pairs = mix(take(words.keys, first), take(words.keys, first + 1))
        found.append(Ngrams(ngram_key(pairs, BIGRAMS), first, first + 1))
    if characters:
        found.append(_character_grams(words))
    ngrams = Ngrams(*(tf.concat(parts, 0) for parts in zip(*found, strict=True)))
    texts = take(texts, ngrams.first)
    pairs, entry_of, counts = tf.unique_with_counts(texts * KEY_RANGE + ngrams.keys)
    texts, keys = (tf.cast(part, tf.int32) for part in (pairs // KEY_RANGE, pairs % KEY_RANGE))
    return ngrams, Counts(texts, keys, counts), entry_of


def _character_grams(words: Words) -> Ngrams:
    """Hashes the 4-grams of `<word>` once for each distinct word, then copies them."""
    cut = tf.strings.substr(words.forms, 0, _LONGEST_WORD, unit="UTF8_CHAR")
    splits, points = tf.raw_ops.UnicodeDecode(
        input=tf.strings.join(["<", cut, ">"]), input_encoding="UTF-8"
    )
    hashes = points = tf.cast(points, tf.int64)
    for shift in range(1, _CHARACTERS_IN_GRAM):
        hashes = mix(hashes, tf.roll(points, -shift, 0))
    starts = take(splits, words.form_of)
    limits = take(splits, words.form_of + 1) - (_CHARACTERS_IN_GRAM - 1)
    owners, grams = spans(starts, limits)
    return Ngrams(take(ngram_key(hashes, CHARACTERS), grams), owners, owners)


def mix(left: tf.Tensor, right: tf.Tensor) -> tf.Tensor:
    """Returns the hash of a pair of hashes."""
    return (left * _MULTIPLIER + right) % KEY_RANGE


def ngram_key(hashes: tf.Tensor, kind: int) -> tf.Tensor:
    """Returns the keys of n-grams of one kind, from their hashes."""
    return hashes % (KEY_RANGE // len(KINDS)) * len(KINDS) + kind
