import tensorflow as tf

from keras_capsmlc.encoders.tokenizing.characters import Characters, places_of, spans_of
from keras_capsmlc.encoders.tokenizing.piece_table import PieceTable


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
