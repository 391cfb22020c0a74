from collections.abc import Mapping, Sequence
from typing import Any

import keras
import tensorflow as tf

from keras_capsmlc.encoders.tokenizing.characters import (
    SPACE,
    Characters,
    count_up,
    encode,
    places_of,
    previous,
    rank_within,
    readable,
    word_places,
)
from keras_capsmlc.encoders.tokenizing.normalizer import PUNCTUATION, WHITE, Normalizer
from keras_capsmlc.encoders.tokenizing.subwords import Unigram, WordPiece
from keras_capsmlc.support.checks import require_choice, require_counts
from keras_capsmlc.text.words import Words

MODELS: dict[str, Any] = {"word_piece": WordPiece, "unigram": Unigram}
STEPS = (
    *("strip_left", "strip_right", "collapse_spaces", "collapse_to_mark"),
    *("split_spaces", "split_punctuation", "mark_spaces"),
)
SPACE_MARK = "▁"
_WHITE = r"[\s\pZ\x0b\x{85}]"


class Tokenizer(keras.layers.Layer):
    """Gives the ids that Hugging Face's `tokenizers` gives. `read_tokenizer` makes the arguments.

    Args:
        max_length: The most ids in a text.
        prefix: Goes before every text.
        added: The tokens that are taken whole wherever they occur: each one's `content`, `id`,
            and whether it is sought in `normalized` text and takes the spaces on its left
            (`lstrip`) or its right (`rstrip`).
        normalizer: The arguments of a `Normalizer`.
        steps: Which of `STEPS` then make words of the text, in order.
        model: A `kind` from `MODELS`, which splits those into pieces, and its `config`.
        opening: The ids before each text's.
        closing: The ids after them.
    """

    def __init__(
        self,
        max_length: int,
        prefix: str,
        added: Sequence[Mapping[str, Any]],
        normalizer: Mapping[str, int],
        steps: Sequence[str],
        model: Mapping[str, Any],
        opening: Sequence[int],
        closing: Sequence[int],
    ) -> None:
        super().__init__(dtype="float32")
        require_counts(max_length=max_length)
        self.max_length, self.prefix = max_length, prefix
        self.steps = tuple(require_choice("steps", step, STEPS) for step in steps)
        self.opening, self.closing = tuple(opening), tuple(closing)
        self.room = max(max_length - len(opening) - len(closing), 0)
        self.added_contents = tuple(token["content"] for token in added)
        self.added_ids = tuple(token["id"] for token in added)
        self.typed_pattern = _pattern([token for token in added if not token["normalized"]])
        self.normalized_pattern = _pattern([token for token in added if token["normalized"]])
        self.normalizer = Normalizer(**normalizer)
        self.model = MODELS[require_choice("model.kind", model["kind"], MODELS)](**model["config"])
        self.built = True

    def encode(self, words: Words) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns `[texts, length]` ids, and each one's place among the batch's words, or -1."""
        typed = readable(words)
        start = characters = Characters.of(self.prefix + typed)
        if self.typed_pattern:
            characters = characters.with_added(self.typed_pattern)
        characters = self.normalizer.normalize(characters)
        if self.normalized_pattern:
            characters = characters.with_added(self.normalized_pattern)
        for step in self.steps:
            characters = self._take_step(step, characters)
        characters = self._beginning(characters)
        ids = self._ids(characters)

        # A piece belongs to the first word that it has a character of.
        own = rank_within(start.text) >= len(self.prefix)
        places = tf.gather(tf.pad(word_places(words, typed), [[1, 0]]), count_up(own))
        places = tf.gather(tf.where(own & (places >= 0), places, tf.int32.max), characters.origin)
        places = tf.math.segment_min(places, count_up(ids > 0) - 1)
        places = tf.cast(tf.where(places < tf.int32.max, places, -1), tf.int64)

        firsts = places_of(ids > 0)
        text, count = tf.gather(characters.text, firsts), tf.size(typed)
        ends = [-1] * len(self.opening), [-1] * len(self.closing)
        return (
            self._frame(tf.gather(ids, firsts), text, count, self.opening, self.closing, 0),
            self._frame(places, text, count, *ends, -1),
        )

    def _take_step(self, step: str, characters: Characters) -> Characters:
        points, opens, plain = characters.points, characters.opens, ~characters.added
        white, punctuation = self.normalizer.has(points, WHITE, PUNCTUATION)
        white, space, mark = white & plain, (points == SPACE) & plain, ord(SPACE_MARK)
        if step in ("strip_left", "strip_right"):
            here, run = tf.range(tf.size(points)), characters.run
            here = here if step == "strip_left" else -here
            edge = tf.math.segment_min(tf.where(white, tf.int32.max, here), run)
            return characters.keep(here >= tf.gather(edge, run))
        if step in ("collapse_spaces", "collapse_to_mark"):
            repeats = space & previous(space, False) & ~opens
            if step == "collapse_to_mark":
                points = tf.where(tf.roll(repeats, -1, 0), mark, points)
            return characters._replace(points=points).keep(~repeats)
        if step == "split_spaces":
            return characters.cut(previous(white, False)).keep(~white)
        if step == "split_punctuation":
            return characters.cut(punctuation | previous(punctuation, False))
        # Each space becomes a mark that starts a word, and a run that lacks one gains it.
        points = tf.where(space, mark, points)
        gains = opens & plain & (points != mark)
        source = tf.repeat(tf.range(tf.size(points)), 1 + tf.cast(gains, tf.int32))
        points = tf.gather(points, source)
        points = tf.where(tf.gather(gains, source) & (source != previous(source, -1)), mark, points)
        return characters.take(source)._replace(points=points).cut(points == mark)

    def _beginning(self, characters: Characters) -> Characters:
        """Drops what lies beyond the last piece that there can be room for."""
        word = rank_within(tf.boolean_mask(characters.text, characters.opens))
        wanted = tf.gather(word, characters.run) < self.room
        if isinstance(self.model, Unigram):  # Its words have no longest.
            wanted &= characters.added | (
                rank_within(characters.text) < 2 * self.room * self.model.longest
            )
        return characters.keep(wanted)

    def _ids(self, characters: Characters) -> tf.Tensor:
        """Returns, for each character, the id of the piece that starts there, or 0."""
        plain = places_of(~characters.added)
        ids = self.model.split(characters.take(plain))
        ids = tf.scatter_nd(plain[:, tf.newaxis], ids, tf.shape(characters.points))
        if not self.added_ids:
            return ids
        added = characters.keep(characters.added)
        found = encode(added.points, added.opens)
        found = tf.strings.regex_replace(found, rf"^{_WHITE}+|{_WHITE}+$", "")
        which = tf.argmax(found[:, tf.newaxis] == tf.constant(self.added_contents), axis=1)
        firsts = places_of(characters.added & characters.opens)[:, tf.newaxis]
        return tf.tensor_scatter_nd_update(ids, firsts, tf.gather(self.added_ids, which))

    def _frame(
        self,
        values: tf.Tensor,
        text: tf.Tensor,
        count: tf.Tensor,
        opening: Sequence[int],
        closing: Sequence[int],
        padding: int,
    ) -> tf.Tensor:
        rows = tf.RaggedTensor.from_value_rowids(values, text, count, validate=False)
        before, after = (
            tf.tile(tf.constant([list(ids)], values.dtype), [count, 1])
            for ids in (opening, closing)
        )
        return tf.concat([before, rows[:, : self.room], after], axis=1).to_tensor(padding)


def _pattern(tokens: Sequence[Mapping[str, Any]]) -> str:
    """Returns the regular expression that finds the longest of the tokens."""
    return "|".join(
        (f"{_WHITE}*" if token["lstrip"] else "")
        + "".join(rf"\x{{{ord(character):x}}}" for character in token["content"])
        + (f"{_WHITE}*" if token["rstrip"] else "")
        for token in sorted(tokens, key=lambda token: -len(token["content"]))
    )
