from typing import Any, Self

import keras
import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.labels import Labels
from keras_capsmlc.sources.mentions.name_index import has_cases, is_acronym
from keras_capsmlc.support.look_up import look_up
from keras_capsmlc.support.postings import Postings, summed
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.label_states import slots_of
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.tf_idf import NgramRows
from keras_capsmlc.text.words import KEY_RANGE

_MOST_PHRASES = 256
_KINDS = False, True  # No bigrams, but character grams, which match another form of a word.


class Spelling(keras.layers.Layer):
    """The share of a label's name that a text spells out, by words and by character 4-grams.

    An n-gram that many labels have counts less. Of a label's name, its synonyms and its
    description, the best match counts. An acronym's weights are stored negated, and count only in
    a word that is typed in capitals.

    Args:
        num_labels: The number of labels.
        width: The most phrases of a label.
        phrases: The phrases of all the labels.
        features: Their distinct n-grams.
        entries: The pairs of a phrase and an n-gram.
    """

    def __init__(
        self, num_labels: int, width: int, phrases: int, features: int, entries: int
    ) -> None:
        super().__init__(dtype="float32")
        self.sizes = (num_labels, width, phrases, features, entries)
        self.slots = self.add_weight((num_labels, width), "zeros", "int32", trainable=False)
        self.keys = self.add_weight((features,), "zeros", "int32", trainable=False)
        self.index = Postings(features, entries)
        self.built = True

    @classmethod
    def of(cls, labels: Labels, in_any_case: bool) -> Self:
        """Indexes `labels`, weighing each n-gram by its rarity among them."""
        slots, ngrams, is_cased = _read(labels, in_any_case)
        values, count = ngrams.keys.values, len(ngrams.keys)
        # No n-gram has the last key, which keeps the table from being empty.
        keys, columns = np.unique(np.append(values, KEY_RANGE), return_inverse=True)
        common = np.sort(values)
        sharers = np.searchsorted(common, values, "right") - np.searchsorted(common, values)
        weights = np.log((2 + len(labels)) / np.clip(sharers, 1, len(labels))) ** 2
        rows = np.repeat(np.arange(count), ngrams.keys.lengths)
        weights /= (np.bincount(rows, weights, count) * np.where(is_cased, -1, 1))[rows]
        layer = cls(len(slots), slots.shape[1], count, len(keys), len(values))
        layer.slots.assign(slots)
        layer.keys.assign(keys)
        cells = weights, (rows, columns[:-1])
        layer.index.fill(scipy.sparse.coo_array(cells, (count, len(keys))))
        return layer

    def scores(self, batch: Batch) -> tf.Tensor:
        """Returns `[batch, num_labels]`, from 0 to 1."""
        return tf.reduce_max(tf.gather(self._shares(batch), self.slots.value, axis=1), axis=-1)

    def evidence(self, batch: Batch, labels: tf.Tensor) -> tf.Tensor:
        """Returns `[words, k]`: each word's part of its text's `[batch, k]` labels' scores."""
        slots = tf.gather(self.slots.value, labels)
        best = tf.argmax(tf.gather(self._shares(batch), slots, batch_dims=1), axis=-1)
        entries, texts, phrases, weights = self._matches(batch)
        is_best = tf.gather(tf.gather(slots, best, batch_dims=2), texts) == phrases[:, tf.newaxis]
        terms = tf.where(is_best, weights[:, tf.newaxis], 0.0)
        terms = tf.math.unsorted_segment_sum(terms, entries, tf.size(batch.counts(*_KINDS).keys))
        return batch.ngrams_to_words(terms, *_KINDS)

    def _shares(self, batch: Batch) -> tf.Tensor:
        _, texts, phrases, weights = self._matches(batch)
        return summed(weights, texts, phrases, batch.size, self.sizes[2])

    def _matches(self, batch: Batch) -> tuple[Any, ...]:
        """Returns each match's place in the batch's counts, its text, its phrase and its weight."""
        counts = batch.counts(*_KINDS)
        features = look_up(self.keys.value, counts.keys)
        known = tf.where(features >= 0)[:, 0]
        places, phrases, weights = self.index.matches(tf.gather(features, known))
        entries = tf.gather(known, places)
        weights = tf.maximum(weights, -weights * tf.gather(batch.in_capitals(*_KINDS), entries))
        return entries, tf.gather(counts.texts, entries), phrases, weights


def _read(labels: Labels, in_any_case: bool) -> tuple[np.ndarray, NgramRows, list[bool]]:
    """Returns each label's phrases, as rows of their n-grams, and whether each needs capitals."""
    lists = [
        [*label.names[: _MOST_PHRASES - 1], *filter(None, [label.description])] for label in labels
    ]
    phrases = [phrase for phrases in lists for phrase in phrases]
    minds = not in_any_case and has_cases(word for phrase in phrases for word in phrase.split())
    is_cased = [minds and is_acronym(phrase.replace(".", "")) for phrase in phrases]
    phrases = [x.replace(".", "") if y else x for x, y in zip(phrases, is_cased, strict=True)]
    texts = Texts.read([phrases])
    return slots_of([len(phrases) for phrases in lists]), NgramRows.of(texts, *_KINDS), is_cased
