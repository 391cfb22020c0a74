"""Finds where a text mentions a label's name, in any inflection or compound, with no stemmer.

A name's word matches a text's word if the two agree once at most three letters are cut from the
first and five from the second, or if it starts or ends a compound. A name is looked up by its
rarest word alone, so no long list is read. Its other words must then stand near, in any order.
"""

from typing import NamedTuple, Self

import keras
import tensorflow as tf

from keras_capsmlc.labels import Labels
from keras_capsmlc.sources.mentions import name_index
from keras_capsmlc.sources.mentions.name_index import HASHES, LEAST_STEM, LONGEST_WORD, WHOLE_WORD
from keras_capsmlc.support.look_up import look_up, marked, spans, take
from keras_capsmlc.support.postings import Postings
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.words import in_capitals

FEATURES = 14
_MOST_CUT, _LEAST_PART, _WINDOW = 5, 5, 8
_COMPOUND, _LEAST_COVER = 0.5, 0.45
# Further into a text, a part of a name, or a loose match, says next to nothing.
_OPENING, _CLOSE = 300, 0.75
_MIX = 1_000_003


class Found(NamedTuple):
    """A batch's mentions, in the order of the texts.

    Attributes:
        features: `[mentions, FEATURES]`.
        pair_of: `[mentions]`: each one's place in `pairs`.
        pairs: The distinct values of `text · labels + label`.
        words: `[n]`: the places among the batch's words of those that are in a mention.
        mention_of: `[n]`: that mention.
        parts: `[n]`: the word's share of it.
    """

    features: tf.Tensor
    pair_of: tf.Tensor
    pairs: tf.Tensor
    words: tf.Tensor
    mention_of: tf.Tensor
    parts: tf.Tensor


class MentionFinder(keras.layers.Layer):
    """An index of the labels' names. The arguments are the sizes of its tables.

    Attributes:
        stem_keys: The sorted hashes of what the words start with.
        stems: `[words, stems]`: one more than the letters cut, or `WHOLE_WORD`.
        acronyms: `[words]`, 0 or 1.
        anchors: `[phrases, words]`: at a phrase's rarest word, one more than its next rarest.
        shares: `[words, phrases]`: each word's share of a phrase, by its rarity.
        owners: `[phrases]`: the label of each.
        traits: `[phrases, 5]`: whether it is strict, then features of its mentions.
    """

    def __init__(
        self, num_labels: int, stems: int, spellings: int, words: int, phrases: int, slots: int
    ) -> None:
        super().__init__(dtype="float32")
        self.sizes = (num_labels, stems, spellings, words, phrases, slots)
        self.stem_keys = self.add_weight((stems,), "zeros", "int64", trainable=False)
        self.acronyms = self.add_weight((words,), "zeros", trainable=False)
        self.owners = self.add_weight((phrases,), "zeros", "int32", trainable=False)
        self.traits = self.add_weight((phrases, 5), "zeros", trainable=False)
        self.stems, self.anchors = Postings(stems, spellings), Postings(words, phrases)
        self.shares = Postings(phrases, slots)
        self.built = True

    @classmethod
    def of(cls, labels: Labels) -> Self:
        tables = name_index.index_names(labels)
        stems, shares = tables["stems"], tables["shares"]
        sizes = stems.shape[1], stems.nnz, *shares.shape, shares.nnz
        finder = cls(len(labels), *sizes)
        for name, table in tables.items():
            part = getattr(finder, name)
            (part.fill if isinstance(part, Postings) else part.assign)(table)
        return finder

    def find(self, batch: Batch) -> Found:
        """Returns the mentions in a batch."""
        places, positions, words, qualities = self._hits(batch)
        texts = batch.texts_of_words
        stride = tf.size(texts, tf.int64) + 2 * (_WINDOW + 1)
        # Sorted by text first, no name spans two texts, and a text's searches stay in the cache.
        spots = take(texts, places) * (self.sizes[3] * stride) + places
        order = tf.argsort(keys := words * stride + spots)

        anchor_of, phrases = self._anchored(words, spots, positions)
        mention_of, wanted, shares = self.shares.matches(phrases)
        anchors = take(take(spots, anchor_of), mention_of)
        wanted = tf.cast(wanted, tf.int64) * stride + anchors
        nearest, gaps = _nearest(take(keys, order), wanted)
        nearest, is_near = take(order, nearest), tf.abs(gaps) <= _WINDOW
        gaps = tf.where(is_near, tf.cast(gaps, tf.float32), 0.0)
        terms = tf.where(is_near, take(qualities, nearest) * shares, 0.0)

        count = tf.size(phrases)
        cover = tf.math.unsorted_segment_sum(terms, mention_of, count)
        is_whole = tf.math.unsorted_segment_min(terms, mention_of, count) > 0
        span = sum(tf.math.unsorted_segment_max(x, mention_of, count) for x in (gaps, -gaps))
        traits = take(self.traits.value, phrases)
        length = tf.exp(traits[:, 1])
        is_tight = is_whole & (span < length - 0.5)
        is_early = take(positions < _OPENING, anchor_of)
        is_kept = tf.where(traits[:, 0] > 0, is_tight, is_whole | is_early & (cover > _LEAST_COVER))

        # A mention counts for less where a longer or closer name takes the same words.
        strength = tf.where(is_tight, length + cover, 0.0)
        taken = tf.where(is_near, take(places, nearest), -1)
        offered = take(strength, mention_of)
        longest = tf.math.unsorted_segment_max(offered, taken, tf.size(texts))

        kept = tf.where(is_kept)[:, 0]
        cover, is_whole, is_tight, strength, traits, phrases, anchor_of = (
            take(x, kept) for x in (cover, is_whole, is_tight, strength, traits, phrases, anchor_of)
        )
        at = take(places, anchor_of)
        text = take(texts, at)
        position = tf.cast(take(positions, anchor_of), tf.float32)
        size = tf.cast(take(batch.words.typed.row_lengths(), text), tf.float32)
        marks = [is_whole, is_tight, is_tight & (cover > 0.99)]
        marks += [is_tight & (strength >= take(longest, at) - 1e-4)]
        features = [cover, take(qualities, anchor_of)]
        features += [tf.cast(x, tf.float32) for x in marks]
        features += [1 / tf.math.log(position + 3), position / size, tf.math.log(size) / 4]
        features += [take(self.acronyms.value, take(words, anchor_of))]
        labels = tf.cast(take(self.owners.value, phrases), tf.int64)
        pairs, pair_of = tf.unique(text * self.sizes[0] + labels)

        used = tf.where(is_near & take(is_kept, mention_of))[:, 0]
        renumbered = tf.cumsum(tf.cast(is_kept, tf.int32)) - 1
        mention_of = take(renumbered, take(mention_of, used))
        parts = take(terms, used) / take(cover, mention_of)
        features = tf.concat([tf.stack(features, axis=1), traits[:, 1:]], axis=1)
        return Found(features, pair_of, pairs, take(taken, used), mention_of, parts)

    def _anchored(
        self, words: tf.Tensor, spots: tf.Tensor, positions: tf.Tensor
    ) -> list[tf.Tensor]:
        """Returns the hits that may be a phrase's rarest word, and those phrases.

        Past the opening, most phrases lack their next rarest word. A table of the words that are
        near each stretch of the text rules those out, far quicker than a search does. Two words
        may share a cell, which only lets one more phrase through.
        """
        size, stretch = 16 * tf.size(words, tf.int64) + 1, 2 * _WINDOW

        def cells(words: tf.Tensor, stretches: tf.Tensor) -> tf.Tensor:
            return (tf.cast(words, tf.int64) * _MIX + stretches) % size

        taken = tf.stack([cells(words, (spots + n) // stretch) for n in (-_WINDOW, _WINDOW)])
        table = marked(tf.reshape(taken, [-1]), size)
        anchor_of, phrases, seconds = self.anchors.matches(words)
        wanted = cells(seconds - 1, take(spots // stretch, anchor_of))
        kept = tf.where(take(table, wanted) | take(positions < _OPENING, anchor_of))
        return [take(part, kept[:, 0]) for part in (anchor_of, phrases)]

    def _hits(self, batch: Batch) -> tuple[tf.Tensor, ...]:
        """Returns each match of a text's word and a name's.

        Returns:
            The first's place in the batch and in its text, the second, and how close they are.
        """
        forms, words, qualities = self._matches(batch.words.forms)
        splits = tf.searchsorted(forms, tf.range(tf.size(batch.words.forms, tf.int64) + 1))
        places, found = spans(*(take(splits, batch.words.form_of + n) for n in (0, 1)))
        words, qualities = (take(part, found) for part in (words, qualities))
        firsts = take(batch.words.typed.row_splits, batch.texts_of_words)
        positions = places - take(firsts, places)
        acronyms = tf.where(take(self.acronyms.value, words) > 0)
        typed = take(batch.words.typed.values, take(places, acronyms[:, 0]))
        fits = (positions < _OPENING) | (qualities >= _CLOSE)
        kept = tf.where(tf.tensor_scatter_nd_update(fits, acronyms, in_capitals(typed)))[:, 0]
        return tuple(take(part, kept) for part in (places, positions, words, qualities))

    def _matches(self, forms: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """As `_hits`, once for each distinct word of the batch, in their order."""
        forms = tf.strings.substr(forms, 0, LONGEST_WORD, unit="UTF8_CHAR")
        lengths = tf.strings.length(forms, unit="UTF8_CHAR")
        # From 0 up, letters are cut from the end, and below it from the start.
        form_of, cuts = spans(
            tf.minimum(_LEAST_PART - lengths, 0), tf.maximum(lengths - LEAST_STEM + 2, 1)
        )
        left = take(lengths, form_of) - tf.abs(cuts)
        parts = tf.strings.substr(
            take(forms, form_of), tf.maximum(-cuts, 0), left, unit="UTF8_CHAR"
        )
        stems = look_up(self.stem_keys.value, tf.strings.to_hash_bucket_fast(parts, HASHES))
        known = tf.where(stems >= 0)[:, 0]
        entries, words, marks = self.stems.matches(take(stems, known))
        entries = take(known, entries)
        cut, left = (tf.cast(take(x, entries), tf.float32) for x in (cuts, left))
        own_cut = tf.maximum(marks - 1, 0.0)

        is_inflected = (cut <= _MOST_CUT) & (left >= LEAST_STEM) | (cut <= 2) & (own_cut == 0)
        is_inflected &= (cut >= 0) & ((marks != WHOLE_WORD) | (cut == 0))
        is_part = (marks == 1) & (left >= _LEAST_PART) & (tf.abs(cut) >= 3)
        closeness = left / (left + (cut + own_cut) / 2)
        qualities = tf.where(is_inflected, closeness, _COMPOUND * tf.cast(is_part, tf.float32))
        count, fits = self.sizes[3], qualities > 0
        keys = take(form_of, entries) * count + tf.cast(words, tf.int64)
        keys, same = tf.unique(keys[fits])
        best = tf.math.unsorted_segment_max(qualities[fits], same, tf.size(keys))
        return keys // count, keys % count, best


def _nearest(keys: tf.Tensor, wanted: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the place of the sorted key nearest to each of `wanted`, and how far off it is."""
    after = tf.minimum(tf.searchsorted(keys, wanted), tf.size(keys) - 1)
    before = tf.maximum(after - 1, 0)
    early, late = (take(keys, place) - wanted for place in (before, after))
    is_late = tf.abs(late) <= tf.abs(early)
    return tf.where(is_late, after, before), tf.where(is_late, late, early)
