"""The order in which a long document is read by what can afford only a few hundred words.

Its opening comes first. Then come its passages, by how much they use the long words that the
document repeats (Luhn 1958).
"""

import tensorflow as tf

from keras_capsmlc.support.look_up import spans
from keras_capsmlc.text.words import KEY_RANGE, OPENING_WORDS, Words

DOCUMENT = 1_000
"""A text of more words than this is a document. Any other is read from its start."""

_PASSAGE, _OPENING_PASSAGES, _LEAST_BYTES = 25, 3, 6
_FIRST = 1_000  # No passage weighs as much.


def reading_order(words: Words) -> tf.Tensor:
    """Returns the places of the batch's words, with each document's own rearranged."""
    lengths, starts = words.typed.row_lengths(), words.typed.row_starts()
    texts, places = spans(starts, starts + tf.where(lengths > DOCUMENT, lengths, 0))
    positions = places - tf.gather(starts, texts)
    passage_of = tf.cumsum(tf.cast(positions % _PASSAGE == 0, tf.int64)) - 1
    keys = tf.gather(words.keys, places)

    def times_in(groups: tf.Tensor) -> tf.Tensor:
        _, same, counts = tf.unique_with_counts(groups * KEY_RANGE + keys)
        return tf.cast(tf.gather(counts, same), tf.float32)

    forms = tf.gather(words.forms, tf.gather(words.form_of, places))
    is_long = tf.strings.length(forms) >= _LEAST_BYTES
    is_long |= tf.strings.regex_full_match(forms, r"\p{Han}")
    weights = tf.where(is_long, tf.math.log(times_in(texts)) / times_in(passage_of), 0.0)
    firsts = tf.where(positions % _PASSAGE == 0)[:, 0]
    weights = tf.cast(tf.math.segment_sum(weights, passage_of) + 0.5, tf.int32)
    weights = tf.where(tf.gather(positions, firsts) < _OPENING_PASSAGES * _PASSAGE, _FIRST, weights)
    order = tf.argsort(2 * _FIRST * tf.gather(texts, firsts) - tf.cast(weights, tf.int64))
    ends = tf.concat([firsts, [tf.size(places, tf.int64)]], 0)[1:]
    moved = tf.gather(
        places, tf.ragged.range(tf.gather(firsts, order), tf.gather(ends, order)).values
    )
    all_places = tf.range(tf.size(words.keys, tf.int64))
    return tf.tensor_scatter_nd_update(all_places, places[:, tf.newaxis], moved)


def as_read(words: Words, order: tf.Tensor) -> tf.Tensor:
    """Returns the texts, with each document as its first words in that order."""
    lengths, starts = words.typed.row_lengths(), words.typed.row_starts()
    is_document = lengths > DOCUMENT
    kept = tf.where(is_document, tf.minimum(lengths, OPENING_WORDS), 0)
    texts, places = spans(starts, starts + kept)
    typed = tf.gather(words.typed.values, tf.gather(order, places))
    joined = tf.strings.unsorted_segment_join(typed, texts, tf.size(lengths), " ")
    return tf.where(is_document, joined, words.raw)
