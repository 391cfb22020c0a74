from typing import Any, Self

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.support.look_up import at_places, is_first_of, look_up, spans, take
from keras_capsmlc.text.key_counter import KeyCounter
from keras_capsmlc.text.key_passages import reading_order
from keras_capsmlc.text.ngrams import mix
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.words import KEY_RANGE, Words, stop_word_keys

_STEM = 5
_WORDS_FOR_A_TOKEN, _WORD_WORTH = 5, 5
_ENOUGH_TO_BE_COMMON, _MOST_STEM_SHARE, _TEXTS_FOR_A_PAIR = 200, 0.1, 4


class Vocabulary(keras.layers.Layer):
    """Words to token ids. Id 0 is padding, and a word with no id is dropped.

    Args:
        size: The number of ids, padding included.
        max_length: The most words kept from a text.
        bag: Whether each token is kept once, and a long document's key passages come first.
        stems: The most further tokens that are the first or the last five letters of a long word.
        pairs: The most further tokens that are pairs of words.
    """

    def __init__(
        self, size: int, max_length: int, bag: bool = False, stems: int = 0, pairs: int = 0
    ) -> None:
        super().__init__(dtype="float32")
        self.size, self.max_length = size, max_length
        self.bag, self.stems, self.pairs = bag, stems, pairs
        self.keys = self.add_weight((size,), "zeros", "int32", trainable=False)
        self.built = True

    @classmethod
    def fit(
        cls,
        texts: Texts,
        most: int,
        min_count: int = 2,
        max_share: float = 1.0,
        stop_words: bool = True,
        **reading: Any,
    ) -> Self:
        """Keeps the `most` commonest tokens, of words that are in enough and not too many texts.

        `reading` has the constructor's arguments but `size`.
        """
        reader, is_counted, first = cls(1, **reading), texts.counted(), 0
        counters = {kind: KeyCounter() for kind in reader._limits}
        for words in texts.in_order():
            rows, _, columns = reader._tokens(words, lambda keys: keys)
            is_own = take(is_counted, first + rows)
            for kind, keys in columns:
                cells, _ = tf.unique((rows * KEY_RANGE + keys)[is_own & (keys >= 0)])
                counters[kind].add((cells.numpy() % KEY_RANGE).astype(np.int32))
            first += int(words.typed.nrows())
        bounds = {
            "word": (min_count, max_share),
            "stem": (min_count, _MOST_STEM_SHARE),
            "pair": (max(min_count, _TEXTS_FOR_A_PAIR), max_share),
        }
        found = []
        for kind, (keys, counts) in ((kind, seen.totals()) for kind, seen in counters.items()):
            least, share = bounds[kind]
            usable = (counts >= least) & (counts <= max(share * len(texts), _ENOUGH_TO_BE_COMMON))
            if not stop_words:
                usable &= ~np.isin(keys, stop_word_keys())
            # A rare word says more than a pair that is as rare, whose own words are read anyway.
            worth = counts if kind == "pair" else counts * _WORD_WORTH
            found.append(np.stack([keys, worth])[:, usable])
        keys, worth = np.hstack(found)
        # No word has the last key, which keeps the table from being empty.
        keys = np.union1d(keys[np.argsort(-worth, kind="stable")[:most]], KEY_RANGE)
        layer = cls(len(keys), **reading)
        layer.set_weights([keys])
        return layer

    def ids_of(self, keys: tf.Tensor) -> tf.Tensor:
        """Returns the id of each of `[n]` keys, or 0."""
        return look_up(self.keys.value, keys) + 1

    def encode(self, words: Words) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns `[texts, length]` token ids, and each token's place among the batch's words."""
        rows, places, columns = self._tokens(words, self.ids_of)
        ids = tf.reshape(tf.stack([each for _, each in columns], axis=1), [-1])
        kept = tf.where(ids > 0)[:, 0]
        if self.bag:
            cells = take(rows, kept // len(columns)) * self.size
            cells += tf.cast(take(ids, kept), tf.int64)
            kept = take(kept, tf.where(is_first_of(tf.unique(cells)[1]))[:, 0])
        own_rows, fits = take(rows, kept // len(columns)), []
        every_row = tf.range(words.typed.nrows() + 1)
        firsts = take(tf.searchsorted(own_rows, every_row), own_rows)
        for kind, limit in self._limits.items():
            is_own = tf.gather([each == kind for each, _ in columns], kept % len(columns))
            before = tf.cumsum(tf.cast(is_own, tf.int32), exclusive=True)
            fits.append(is_own & (before - take(before, firsts) < limit))
        kept = take(kept, tf.where(tf.reduce_any(fits, axis=0))[:, 0])

        splits = tf.searchsorted(take(rows, kept // len(columns)), every_row)
        lengths = splits[1:] - splits[:-1]
        steps = tf.range(tf.maximum(tf.reduce_max(lengths), 1))
        slots = tf.where(steps < lengths[:, tf.newaxis], splits[:-1, tf.newaxis] + steps, -1)
        slots = at_places(kept, slots)
        return tf.maximum(at_places(ids, slots), 0), at_places(places, slots // len(columns))

    @property
    def _limits(self) -> dict[str, int]:
        limits = {"word": self.max_length, "stem": self.stems, "pair": self.pairs}
        return {kind: limit for kind, limit in limits.items() if limit}

    def _tokens(self, words: Words, convert: Any) -> tuple[Any, Any, list[tuple[str, Any]]]:
        """Returns each word's text and place, in reading order, and the tokens that it starts.

        Those are its kinds, each with what `convert` makes of its keys, of which -1 is none.
        """
        starts, stops = words.typed.row_starts(), words.typed.row_limits()
        if self.bag:
            stops = tf.minimum(stops, starts + _WORDS_FOR_A_TOKEN * self.max_length)
        rows, places = spans(starts, stops)
        places = take(reading_order(words), places) if self.bag else places
        keys = take(words.keys, places)
        distinct, place_of = tf.unique(keys)
        columns = [("word", take(convert(distinct), place_of))]
        if self.stems:
            used, place_of = tf.unique(take(words.form_of, places))
            forms = take(words.forms, used)
            lengths = tf.strings.length(forms, unit="UTF8_CHAR")
            for mark, start in (("<", 0 * lengths), (">", tf.maximum(lengths - _STEM, 0))):
                stem = tf.strings.substr(forms, start, 0 * lengths + _STEM, unit="UTF8_CHAR")
                hashed = tf.strings.to_hash_bucket_fast(mark + stem, KEY_RANGE)
                columns.append(
                    ("stem", take(convert(tf.where(lengths > _STEM, hashed, -1)), place_of))
                )
        if self.pairs:
            has_next = rows == tf.concat([rows, [-1]], 0)[1:]
            pairs = tf.where(has_next, mix(keys, tf.roll(keys, -1, 0)), -1)
            columns.append(("pair", convert(pairs)))
        return rows, places, columns

    def get_config(self) -> dict[str, Any]:
        return {x: getattr(self, x) for x in ("size", "max_length", "bag", "stems", "pairs")}
