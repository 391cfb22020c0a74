"""A batch of texts inside the graph, in each of the forms that a source may read."""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_capsmlc.support.look_up import at_places, row_ids
from keras_capsmlc.text.key_passages import as_read, reading_order
from keras_capsmlc.text.ngrams import Counts, Ngrams, count_ngrams
from keras_capsmlc.text.states import PieceEncoder
from keras_capsmlc.text.words import OPENING_WORDS, Words, in_capitals, split_words


class Batch:
    """Makes each form when a source first asks for it, so that the sources share the work.

    Args:
        words: The texts' words.
        encoder: The model's, if it has one.
        states: The encoder's states, if training has them already.
        rearranges: Whether a document has a `reading_order` of its own.

    Attributes:
        size: The number of texts.
        texts_of_words: `[words]`, the text that each word is in.
    """

    def __init__(
        self,
        words: Words,
        encoder: PieceEncoder | None = None,
        states: Any = None,
        rearranges: bool = True,
    ) -> None:
        self.words, self._encoder, self._states = words, encoder, states
        self._rearranges = rearranges
        self.size = tf.cast(words.typed.nrows(), tf.int32)
        self.texts_of_words = row_ids(words.typed)
        self._made: dict[Any, Any] = {}

    def once(self, key: Any, make: Callable[[], Any]) -> Any:
        """Returns what `make` made when it was first asked for under this key."""
        if key not in self._made:
            self._made[key] = make()
        return self._made[key]

    def opening(self, most_words: int) -> tuple["Batch", tf.Tensor]:
        """Returns each text's first words, as a batch, and their places among these words."""

        def cut() -> tuple[Batch, tf.Tensor]:
            words, starts = self.words, self.words.typed.row_starts()
            places = tf.ragged.range(
                starts, tf.minimum(starts + most_words, words.typed.row_limits())
            )
            used, form_of = tf.unique(tf.gather(words.form_of, places.values))
            forms, keys = tf.gather(words.forms, used), tf.gather(words.keys, places.values)
            return Batch(Words(None, places, forms, form_of, keys, None, None)), places.values

        return self.once(most_words, cut)

    @functools.cached_property
    def order(self) -> tf.Tensor:
        """`[words]`: their places, in the order in which an encoder or a network reads them."""
        if self._rearranges:
            return reading_order(self.words)
        return tf.range(tf.size(self.words.keys, tf.int64))

    def counts(self, bigrams: bool, characters: bool) -> Counts:
        """Returns the distinct n-grams of each text."""
        return self._counted(bigrams, characters)[1]

    def in_capitals(self, bigrams: bool, characters: bool) -> tf.Tensor:
        """Returns 1 for each of `counts` that some word in capitals has, and 0 for the rest."""
        ngrams, counts, entry_of = self._counted(bigrams, characters)
        marks = self.once(in_capitals, lambda: in_capitals(self.words.typed.values))
        marks = tf.gather(tf.cast(marks, tf.float32), ngrams.first)
        return tf.math.unsorted_segment_max(marks, entry_of, tf.size(counts.keys))

    @functools.cached_property
    def states(self) -> tf.Tensor:
        """The encoder's `[batch, length, width]` states, with zeros for padding."""
        if self._encoder is None:
            return tf.convert_to_tensor(self._states)
        ids = self._pieces[0]
        return self._encoder.transformer(ids) * tf.cast(ids > 0, tf.float32)[..., tf.newaxis]

    @functools.cached_property
    def present(self) -> tf.Tensor:
        """`[batch, length]`: whether a state is a piece's, and not padding."""
        if self._encoder is None:
            return tf.reduce_any(self.states != 0, axis=-1)
        return self._pieces[0] > 0

    @functools.cached_property
    def inner(self) -> tf.Tensor:
        """As `present`, without the marks that open and close each text."""
        counts = tf.reduce_sum(tf.cast(self.present, tf.int32), axis=1, keepdims=True)
        places = tf.range(tf.shape(self.present)[1])
        return (places > 0) & (places < counts - 1)

    @functools.cached_property
    def pooled(self) -> tf.Tensor:
        """`[batch, width]`: the mean of the inner states, scaled to unit length."""
        return tf.reduce_sum(self._pooled_parts, axis=1)

    def pooled_to_words(self, slopes: tf.Tensor) -> tf.Tensor:
        """Shares the products of `pooled` and `[batch, k, width]` slopes among the words."""
        return self.tokens_to_words(tf.matmul(slopes, self._pooled_parts, transpose_b=True))

    def ngrams_to_words(self, terms: tf.Tensor, bigrams: bool, characters: bool) -> tf.Tensor:
        """Maps `[entries, k]` terms of `counts` to `[words, k]`.

        A term is shared among its n-gram's occurrences, and a bigram's between its two words.
        """
        ngrams, counts, entry_of = self._counted(bigrams, characters)
        halves = tf.gather(terms / tf.cast(2 * counts.counts, tf.float32)[:, tf.newaxis], entry_of)
        return sum(
            tf.math.unsorted_segment_sum(halves, ends, tf.size(self.words.keys))
            for ends in (ngrams.first, ngrams.last)
        )

    def tokens_to_words(self, terms: tf.Tensor, places: tf.Tensor | None = None) -> tf.Tensor:
        """Maps `[batch, k, length]` terms to `[words, k]`.

        Args:
            places: Each token's place among the words, or -1. By default, the encoder's pieces'.
        """
        places = self._pieces[1] if places is None else places
        terms = tf.transpose(terms, [0, 2, 1])
        return tf.math.unsorted_segment_sum(terms, places, tf.size(self.words.keys))

    @functools.cached_property
    def _pooled_parts(self) -> tf.Tensor:
        states = self.states * tf.cast(self.inner, tf.float32)[..., tf.newaxis]
        norms = tf.norm(tf.reduce_sum(states, axis=1, keepdims=True), axis=-1, keepdims=True)
        return states / tf.maximum(norms, 1e-6)

    @functools.cached_property
    def _pieces(self) -> tuple[tf.Tensor, tf.Tensor]:
        assert self._encoder is not None
        texts = as_read(self.words, self.order) if self._rearranges else self.words.raw
        read = split_words(texts, most_words=OPENING_WORDS)
        ids, places = self._encoder.tokenizer.encode(read)
        skipped = self.words.typed.row_starts() - read.typed.row_starts()
        own = tf.range(tf.size(read.keys, tf.int64)) + tf.gather(skipped, row_ids(read.typed))
        return ids, at_places(tf.gather(self.order, own), places)

    def _counted(self, *kinds: bool) -> tuple[Ngrams, Counts, tf.Tensor]:
        return self.once(kinds, lambda: count_ngrams(self.words, *kinds))
