"""The one pass over the training texts: it tokenises them and spools the result to disk."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import tensorflow as tf

from keras_capsmlc.data import Record
from keras_capsmlc.data.chunks import chunks
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.pipeline.trained_model import TEXTS
from keras_capsmlc.text.encoder import Encoder
from keras_capsmlc.text.key_counter import KeyCounter
from keras_capsmlc.text.ngrams import count_ngrams, find_ngrams
from keras_capsmlc.text.words import KEY_RANGE, as_tensor, split_words, warn_of_cuts
from keras_capsmlc.training.progress import Progress
from keras_capsmlc.training.spool import Rows

# On many long texts, character grams triple the linear layer's cost and add next to nothing.
_MANY_WORDS, _LONG_TEXT = 2_000_000, 100


@dataclasses.dataclass
class ReadTexts:
    """Texts before any vocabulary is chosen.

    Attributes:
        words: Each text's word keys, in order.
        pieces: Each text's ids from an encoder's tokeniser, if there is one.
        ngrams: Each text's distinct n-gram keys.
        counts: How often the text has each of them.
        labels: Each text's labels, as places in `names`.
        names: The label names, in the order met.
        word_texts: In how many texts each word occurs.
        ngram_texts: The same for n-grams.
        characters: Whether every text's character grams are there.
        digest: Of the texts and their labels.
    """

    words: Rows
    pieces: Rows
    ngrams: Rows
    counts: Rows
    labels: Rows
    names: list[str]
    word_texts: KeyCounter
    ngram_texts: KeyCounter
    characters: bool
    digest: str


def read_texts(
    records: Iterable[Record],
    recipe: Recipe,
    progress: Progress,
    characters: bool | None = None,
    encoder: Encoder | None = None,
) -> ReadTexts:
    """Reads records once. `characters` forces character grams on or off."""
    words, pieces, ngrams, labels = (Rows(np.int32) for _ in range(4))
    counts, word_texts, ngram_texts = Rows(np.uint16), KeyCounter(), KeyCounter()
    names: dict[str, int] = {}
    digest = hashlib.sha256()
    adaptive = characters is None
    characters = recipe.characters > 0 if characters is None else characters
    text_count = word_count = 0

    for chunk in chunks(records):
        texts = [record.text for record in chunk]
        digest.update(json.dumps([(record.text, record.labels) for record in chunk]).encode())
        places = [names.setdefault(name, len(names)) for record in chunk for name in record.labels]
        labels.append(np.array(places), np.array([len(record.labels) for record in chunk]))

        found = _tokenise(recipe.bigrams > 0, characters)(as_tensor(texts))
        keys, lengths, distinct, rows, grams, times = (part.numpy() for part in found)
        warn_of_cuts(texts)
        words.append(keys, lengths)
        word_texts.add(distinct)
        if encoder is not None:
            ids = encoder.ids(texts)
            pieces.append(ids[ids > 0], np.count_nonzero(ids, axis=1))
        order, sizes = np.argsort(rows, kind="stable"), np.bincount(rows, minlength=len(chunk))
        ngrams.append(grams[order], sizes)
        counts.append(np.minimum(times[order], 2**16 - 1), sizes)
        ngram_texts.add(grams)

        text_count, word_count = text_count + len(chunk), word_count + len(keys)
        if adaptive and word_count > max(_MANY_WORDS, _LONG_TEXT * text_count):
            characters = False
        progress.update("Reading texts", text_count)

    for spool in (words, pieces, ngrams, counts, labels):
        spool.finish()
    return ReadTexts(
        words,
        pieces,
        ngrams,
        counts,
        labels,
        list(names),
        word_texts,
        ngram_texts,
        characters,
        digest.hexdigest(),
    )


@functools.cache
def _tokenise(bigrams: bool, characters: bool) -> Any:
    def tokenise(texts: tf.Tensor) -> tuple[tf.Tensor, ...]:
        words = split_words(texts)
        counts, _ = count_ngrams(words, find_ngrams(words, bigrams, characters))
        pairs, _ = tf.unique(words.typed.value_rowids() * KEY_RANGE + words.keys)
        distinct = tf.cast(pairs % KEY_RANGE, tf.int32)
        return words.keys, words.typed.row_lengths(), distinct, *counts

    return tf.function(tokenise, autograph=False).get_concrete_function(TEXTS)
