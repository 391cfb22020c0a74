"""A batch of texts as one flat array of code points, and what regular expressions find in it."""

from typing import NamedTuple

import tensorflow as tf

from keras_capsmlc.text.words import (
    CHARACTERS_A_WORD,
    OPENING_WORDS,
    SEPARATOR,
    STANDS_ALONE,
    UNSEEN,
    Words,
)

SPACE = ord(" ")
_FENCE, _FILLER = "\x01", "\x02"


class Characters(NamedTuple):
    """Parallel `[characters]` arrays.

    Attributes:
        points: The code points.
        text: The text that each is in.
        origin: Where each came from, among the characters that the batch began with.
        opens: Whether each starts a run. No piece, and no rule, reaches from one run into the next.
        added: Whether each is in one of the tokeniser's added tokens, such as `[SEP]`.
    """

    points: tf.Tensor
    text: tf.Tensor
    origin: tf.Tensor
    opens: tf.Tensor
    added: tf.Tensor

    @classmethod
    def of(cls, texts: tf.Tensor) -> "Characters":
        points, text = _decode(texts)
        opens = text != previous(text, -1)
        return cls(points, text, tf.range(tf.size(points)), opens, tf.zeros_like(opens))

    @property
    def run(self) -> tf.Tensor:
        """The number of each character's run."""
        return count_up(self.opens) - 1

    def take(self, places: tf.Tensor) -> "Characters":
        """Returns the characters at ascending `places`, which may skip or repeat some."""
        points, text, origin, run, added = (
            tf.gather(part, places)
            for part in (self.points, self.text, self.origin, self.run, self.added)
        )
        return Characters(points, text, origin, run != previous(run, -1), added)

    def keep(self, wanted: tf.Tensor) -> "Characters":
        return self.take(places_of(wanted))

    def cut(self, before: tf.Tensor) -> "Characters":
        """Starts a run at each marked character, unless it is within an added token."""
        return self._replace(opens=self.opens | (before & ~self.added))

    def with_added(self, pattern: str) -> "Characters":
        """Makes an added token of each match of `pattern` outside those that there are."""
        hidden = tf.where(self.added, ord(_FILLER), self.points)
        inside, first = find(encode(hidden, self.text != previous(self.text, -1)), pattern)
        return self.cut(first | (previous(inside, False) & ~inside))._replace(
            added=self.added | inside
        )


def previous(values: tf.Tensor, first: object) -> tf.Tensor:
    """Returns the value before each of `values`."""
    return tf.concat([tf.constant([first], values.dtype), values], 0)[:-1]


def count_up(flags: tf.Tensor) -> tf.Tensor:
    return tf.cumsum(tf.cast(flags, tf.int32))


def places_of(flags: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.where(flags)[:, 0], tf.int32)


def spans_of(opens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns where each run starts and ends."""
    edges = tf.concat([places_of(opens), [tf.size(opens)]], 0)
    return edges[:-1], edges[1:]


def rank_within(groups: tf.Tensor) -> tf.Tensor:
    """Numbers the members of each of the ascending `groups` from 0."""
    opens = groups != previous(groups, -1)
    return tf.range(tf.size(groups)) - tf.gather(places_of(opens), count_up(opens) - 1)


def encode(points: tf.Tensor, opens: tf.Tensor) -> tf.Tensor:
    """Returns each run of code points as a string."""
    splits = tf.concat([places_of(opens), [tf.size(opens)]], 0)
    return tf.raw_ops.UnicodeEncode(
        input_values=points, input_splits=tf.cast(splits, tf.int64), output_encoding="UTF-8"
    )


def find(texts: tf.Tensor, pattern: str) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns, for each character of `texts`, whether it is in a match, and whether it is first."""
    texts = tf.strings.regex_replace(texts, _FENCE, _FILLER)
    points, _ = _decode(tf.strings.regex_replace(texts, pattern, rf"{_FENCE}\0{_FENCE}"))
    fence = points == ord(_FENCE)
    inside, own = count_up(fence) % 2 == 1, places_of(~fence)
    return tf.gather(inside, own), tf.gather(inside & previous(fence, False), own)


def readable(words: Words) -> tf.Tensor:
    """Returns the texts as they were typed, made valid and cut as `split_words` does it."""
    texts = tf.strings.unicode_transcode(words.raw, "UTF-8", "UTF-8", replacement_char=SPACE)
    return tf.strings.substr(texts, 0, CHARACTERS_A_WORD * OPENING_WORDS, unit="UTF8_CHAR")


def word_places(words: Words, typed: tf.Tensor) -> tf.Tensor:
    """Returns the place among the batch's words, or -1, of each character of `readable(words)`."""
    spaced = tf.strings.regex_replace(words.texts, SEPARATOR, " ")
    points, text = _decode(spaced)
    alone, first = find(spaced, STANDS_ALONE)
    in_word = points != SPACE
    follows = previous(in_word & ~alone, False) & (text == previous(text, -1))
    opens = first | (in_word & ~alone & ~follows)
    counts = tf.pad(rank_within(tf.gather(text, places_of(opens))), [[1, 0]])
    splits = tf.cast(words.typed.row_splits, tf.int32)
    places = tf.gather(splits, text) + tf.gather(counts, count_up(opens))
    places = tf.where(in_word & (places < tf.gather(splits, text + 1)), places, -1)

    # The words come from composed text, which differs from the typed only by the marks that it
    # has joined to their letters. So the other characters pair off, and a mark follows its letter.
    # So does a soft hyphen, which the words have lost.
    places = tf.gather(places, places_of(~find(words.texts, r"\pM")[0]))
    letter = count_up(~find(typed, rf"(?:\pM|{UNSEEN})")[0])
    places = tf.gather(tf.pad(places, [[1, 0]], constant_values=-1), letter)
    return tf.where(places >= tf.gather(splits, _decode(typed)[1]), places, -1)


def _decode(texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the code points of all the texts, and the text that each is in."""
    splits, points = tf.raw_ops.UnicodeDecode(input=texts, input_encoding="UTF-8", Tsplits=tf.int32)
    return points, tf.searchsorted(splits[1:], tf.range(tf.size(points)), side="right")
