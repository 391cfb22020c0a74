from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_capsmlc.encoders.tokenizing.characters import (
    Characters,
    count_up,
    places_of,
    previous,
    spans_of,
)
from keras_capsmlc.encoders.tokenizing.piece_table import PieceTable

_UNKNOWN_PENALTY = 10.0  # SentencePiece scores an unknown character this far below any piece.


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
