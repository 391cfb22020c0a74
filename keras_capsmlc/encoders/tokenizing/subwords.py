"""The two ways to split a word into a vocabulary's pieces: WordPiece and Unigram."""

from collections.abc import Mapping, Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.encoders.tokenizing.characters import (
    Characters,
    count_up,
    places_of,
    previous,
    spans_of,
)
from keras_capsmlc.support.look_up import look_up

# A text's key is a polynomial in this odd number, modulo 2**64. So one running sum gives the keys
# of all the texts that start at a character.
_BASE = 0x9E3779B97F4A7C15
_UNKNOWN_PENALTY = 10.0  # SentencePiece scores an unknown character this far below any piece.


class PieceTable(keras.layers.Layer):
    """A vocabulary that finds all the pieces that start at a character at once.

    Args:
        size: The number of pieces.
        longest: The characters in the longest piece.
        unknown: The id that stands for what no piece spells.
    """

    def __init__(self, size: int, longest: int, unknown: int) -> None:
        super().__init__(dtype="float32")
        self.longest, self.unknown = longest, unknown
        self.keys = self.add_weight((size,), "zeros", "int64", trainable=False)
        self.ids = self.add_weight((size,), "zeros", "int32", trainable=False)
        self.built = True

    def fill(self, ids: Mapping[str, int]) -> None:
        """Takes the id of each piece."""
        keys = _keys(list(ids), self.longest)
        order = np.argsort(keys)
        self.keys.assign(keys[order])
        self.ids.assign(np.array(list(ids.values()))[order])

    def starting_at(
        self, points: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor, prefix: str = ""
    ) -> tf.Tensor:
        """Returns `[starts, longest]` ids: of `prefix` and the next 1, 2, ... characters, or 0."""
        places = starts[:, tf.newaxis] + tf.range(self.longest)
        letters = tf.cast(tf.gather(points, tf.minimum(places, tf.size(points) - 1)), tf.int64)
        powers = _powers(len(prefix) + self.longest)[len(prefix) :]
        keys = _keys([prefix], len(prefix) + 1) + tf.cumsum((letters + 1) * powers, axis=1)
        cells = tf.where(places < ends[:, tf.newaxis])
        rows = look_up(self.keys.value, tf.gather_nd(keys, cells))
        ids = tf.where(rows >= 0, tf.gather(self.ids.value, tf.maximum(rows, 0)), 0)
        return tf.scatter_nd(cells, ids, tf.shape(places, tf.int64))


class WordPiece(PieceTable):
    """BERT's split: the longest piece first. A word that this cannot finish is one unknown piece.

    Args:
        size, longest, unknown: As for `PieceTable`.
        continuation: What a piece starts with when it is not the first of its word.
        longest_word: A word of more characters is unknown.
    """

    def __init__(
        self, size: int, longest: int, unknown: int, continuation: str, longest_word: int
    ) -> None:
        super().__init__(size, longest, unknown)
        self.continuation, self.longest_word = continuation, longest_word

    def split(self, words: Characters) -> tf.Tensor:
        """Returns, for each character, the id of the piece that starts there, or 0."""
        firsts, lasts = spans_of(words.opens)

        def take(
            starts: tf.Tensor, ends: tf.Tensor, ids: tf.Tensor, prefix: str = self.continuation
        ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
            found = self.starting_at(words.points, starts, ends, prefix)
            lengths = tf.reduce_max(tf.where(found > 0, tf.range(self.longest) + 1, 0), axis=1)
            best = tf.gather(found, tf.maximum(lengths - 1, 0), batch_dims=1)
            ids = tf.tensor_scatter_nd_update(ids, starts[:, None], tf.where(best > 0, best, -1))
            going = places_of((lengths > 0) & (starts + lengths < ends))
            return tf.gather(starts + lengths, going), tf.gather(ends, going), ids

        # A word that is too long is given no characters, and so fails at once.
        ends = tf.where(lasts - firsts > self.longest_word, firsts, lasts)
        *_, ids = tf.while_loop(
            lambda starts, *_: tf.size(starts) > 0,
            take,
            take(firsts, ends, tf.zeros_like(words.points), ""),
            shape_invariants=(tf.TensorShape([None]),) * 3,
        )
        failed = tf.gather(tf.math.segment_min(ids, words.run), words.run) < 0
        return tf.where(failed, tf.where(words.opens, self.unknown, 0), ids)


class Unigram(PieceTable):
    """SentencePiece's split: the likeliest (Kudo 2018). Unknown neighbours make one piece.

    Args:
        size, longest, unknown: As for `PieceTable`.
        last_id: The highest id.
    """

    def __init__(self, size: int, longest: int, unknown: int, last_id: int) -> None:
        super().__init__(size, longest, unknown)
        # By id, with an unknown character's in padding's place. Near ties need all 64 bits.
        self.scores = self.add_weight((last_id + 1,), "zeros", "float64", trainable=False)

    def fill_scores(self, scores: Sequence[float]) -> None:
        """Takes each piece's log probability."""
        self.scores.assign(np.array([min(scores) - _UNKNOWN_PENALTY, *scores], np.float64))

    def split(self, words: Characters) -> tf.Tensor:
        """Returns, for each character, the id of the piece that starts there, or 0."""
        here, back = tf.range(tf.size(words.points)), tf.range(self.longest)
        ends = tf.gather(spans_of(words.opens)[1], words.run)
        starting = self.starting_at(words.points, here, ends)
        # The same pieces by their last character, and then by their length.
        cells = (here[:, tf.newaxis] - back) * self.longest + back
        ending = tf.where(cells >= 0, tf.gather(tf.reshape(starting, [-1]), tf.nn.relu(cells)), 0)
        scores = tf.gather(self.scores.value, ending)
        scores = tf.where((ending > 0) | (back == 0), scores, np.float64(-np.inf))

        # Where no piece lies across two characters, the best split is that of each side. So a
        # text without spaces takes as many steps as its longest phrase, not as its whole length.
        reach = tf.reduce_max(tf.where(starting > 0, back, 0), axis=1)
        reaches = tf.gather(reach, tf.nn.relu(here[:, tf.newaxis] - back))
        crossed = tf.reduce_any(((reaches >= back) & (here[:, tf.newaxis] >= back))[:, 1:], axis=1)
        firsts, lasts = spans_of(~crossed)
        extra = self._best_last_pieces(scores, firsts, lasts)
        finals = self._walk_back(extra, firsts, lasts)

        extra = tf.gather(extra, finals)
        ids = tf.gather_nd(ending, tf.stack([finals, extra], axis=1))
        ids = tf.where(ids > 0, ids, self.unknown)
        ids = tf.scatter_nd((finals - extra)[:, tf.newaxis], ids, tf.shape(here))
        unknown = tf.gather(tf.boolean_mask(ids, ids > 0), count_up(ids > 0) - 1) == self.unknown
        return tf.where(unknown & previous(unknown, False) & ~words.opens, 0, ids)

    def _best_last_pieces(self, scores: tf.Tensor, firsts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        """Viterbi: for each character, the length less one of the best piece to end there."""

        def step(at: tf.Tensor, ends: tf.Tensor, behind: tf.Tensor, *found: Any) -> tuple:
            totals = behind + tf.gather(scores, at)
            best = tf.reduce_max(totals, axis=1, keepdims=True)
            longest_best = tf.reduce_max(tf.where(totals == best, tf.range(self.longest), 0), 1)
            going = places_of(at + 1 < ends)
            state = (at + 1, ends, tf.concat([best, behind[:, :-1]], axis=1))
            return *(tf.gather(part, going) for part in state), *_log(found, at, longest_best)

        behind = tf.zeros([tf.size(firsts), self.longest], tf.float64)
        *_, places, extra = _until_done(step, (firsts, ends, behind), logs=2)
        return tf.scatter_nd(places.concat()[:, tf.newaxis], extra.concat(), tf.shape(scores)[:1])

    def _walk_back(self, extra: tf.Tensor, firsts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
        """Returns the last character of each piece of the best split."""

        def step(at: tf.Tensor, firsts: tf.Tensor, *found: Any) -> tuple:
            before = at - tf.gather(extra, at) - 1
            going = places_of(before >= firsts)
            return tf.gather(before, going), tf.gather(firsts, going), *_log(found, at)

        return _until_done(step, (ends - 1, firsts), logs=1)[-1].concat()


def _until_done(step: Any, state: tuple[tf.Tensor, ...], logs: int) -> Any:
    """Repeats `step` on a state that loses rows, and on `logs` lists, until no row is left."""
    lists = [
        tf.TensorArray(tf.int32, 0, True, infer_shape=False, element_shape=[None])
        for _ in range(logs)
    ]
    shapes = [tf.TensorShape([None, *part.shape[1:]]) for part in state]
    return tf.while_loop(
        lambda first, *_: tf.size(first) > 0,
        step,
        (*state, *lists),
        shape_invariants=(*shapes, *[tf.TensorShape(None)] * logs),
    )


def _log(lists: Sequence[Any], *values: tf.Tensor) -> list[Any]:
    return [each.write(each.size(), value) for each, value in zip(lists, values, strict=True)]


def _powers(count: int) -> np.ndarray:
    return np.cumprod(np.full(count, _BASE, np.uint64)).view(np.int64)


def _keys(texts: list[str], longest: int) -> np.ndarray:
    letters = np.array(texts, f"<U{longest}").view("<u4").reshape(len(texts), longest)
    own = np.arange(longest) < np.array(list(map(len, texts)))[:, np.newaxis]
    return (letters + own).astype(np.int64) @ _powers(longest)
