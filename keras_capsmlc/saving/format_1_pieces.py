from typing import Any

import keras
import tensorflow as tf

from keras_capsmlc.support.look_up import look_up, row_ids
from keras_capsmlc.text.words import SEPARATOR, STANDS_ALONE, Words

_HASHES = 2**62
_LONGEST_WORD = 40
_FOLDED_POINTS, _FOLD_WIDTH = 0x10000, 3
_UNKNOWN_SCORE = -100.0
_SPACE = "\ue000"  # Marks where white space was. It is private-use, so no text's word has it.


class Pieces(keras.layers.Layer):
    """The tokeniser of a format 1 model's encoder, WordPiece or Unigram, in stock TensorFlow ops.

    Such a model was trained on these ids, so it keeps them. New models have a `Tokenizer`.

    It splits the same words as `split_words` does, and keeps the punctuation between them. So,
    unlike the original, it never joins punctuation, or a Han, Kana or Thai character, to its
    neighbour in a piece. A character that no piece has becomes the unknown piece, alone.

    Args:
        size: The number of pieces. Piece `n` has id `n + 1`, since 0 is padding.
        max_length: The most ids in a text.
        unigram: True takes a word's likeliest split. False takes the longest piece first.
        longest: The characters in the longest piece.
        special: The ids that open a text, close it, and stand for an unknown character.
    """

    def __init__(
        self, size: int, max_length: int, unigram: bool, longest: int, special: list[int]
    ) -> None:
        super().__init__(dtype="float32")
        self.size, self.max_length, self.unigram = size, max_length, unigram
        self.longest, self.special = longest, list(special)
        self.keys = self.add_weight((size,), "zeros", "int64", trainable=False)
        self.ids = self.add_weight((size,), "zeros", "int32", trainable=False)
        self.scores = self.add_weight((size,), "zeros", trainable=False)
        self.folds = self.add_weight(
            (_FOLDED_POINTS, _FOLD_WIDTH), "zeros", "int32", trainable=False
        )
        self.built = True

    def encode(self, words: Words) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns `[texts, length]` ids, and each one's place among the batch's words, or -1."""
        spaced = tf.strings.regex_replace(" " + words.texts, r"[\s\pZ\pC]+", " " + _SPACE)
        spaced = tf.strings.regex_replace(spaced, rf"{_SPACE}?{STANDS_ALONE}", r" \0 ")
        punctuation = SEPARATOR.replace("[^", "[^" + _SPACE)
        spaced = tf.strings.regex_replace(spaced, rf"{_SPACE}?{punctuation}", r" \0 ")
        tokens = tf.strings.split(spaced)
        tokens = tf.ragged.boolean_mask(tokens, tokens != _SPACE)[:, : self.max_length]
        bare = tf.strings.regex_replace(tokens.values, _SPACE, "")
        is_word = tf.cast(~tf.strings.regex_full_match(bare, SEPARATOR), tf.int64)
        texts, words_before = row_ids(tokens), tf.cumsum(is_word, exclusive=True)
        firsts = tf.gather(words_before, tf.gather(tokens.row_splits, texts))
        places = tf.gather(words.typed.row_splits, texts) + words_before - firsts

        marked = tf.strings.regex_replace(tokens.values, _SPACE, "▁") if self.unigram else bare
        distinct, token_of = tf.unique(marked)
        pieces = tf.gather(self._split(self._fold(distinct)), token_of)
        splits = tf.gather(pieces.row_splits, tokens.row_splits)
        owners = tf.gather(tf.where(is_word > 0, places, -1), row_ids(pieces))

        def framed(values: tf.Tensor, first: int, last: int, padding: int) -> tf.Tensor:
            rows = tf.RaggedTensor.from_row_splits(values, splits, validate=False)
            ones = tf.ones([rows.nrows(), 1], values.dtype)
            parts = [first * ones, rows[:, : self.max_length - 2], last * ones]
            return tf.concat(parts, axis=1).to_tensor(padding)

        ids = framed(pieces.values, self.special[0], self.special[1], 0)
        return ids, framed(owners, -1, -1, -1)

    def _fold(self, tokens: tf.Tensor) -> tf.Tensor:
        """Normalises each character as the encoder's own tokeniser does."""
        points = tf.strings.unicode_decode(tokens, "UTF-8")
        known = tf.gather(self.folds.value, tf.minimum(points.values, _FOLDED_POINTS - 1))
        own = tf.pad(points.values[:, tf.newaxis], [[0, 0], [0, _FOLD_WIDTH - 1]])
        folded = tf.reshape(tf.where(own[:, :1] < _FOLDED_POINTS, known, own), [-1])
        kept = tf.where(folded > 0)[:, 0]
        splits = tf.searchsorted(kept, points.row_splits * _FOLD_WIDTH, out_type=tf.int64)
        tokens = tf.raw_ops.UnicodeEncode(
            input_values=tf.gather(folded, kept), input_splits=splits, output_encoding="UTF-8"
        )
        return tf.strings.substr(tokens, 0, _LONGEST_WORD, unit="UTF8_CHAR")

    def _split(self, tokens: tf.Tensor) -> tf.RaggedTensor:
        """Returns each token's ids, from a table of every piece that it holds."""
        lengths = tf.strings.length(tokens, unit="UTF8_CHAR")
        starts, spans = tf.range(tf.maximum(tf.reduce_max(lengths), 1)), tf.range(self.longest) + 1
        fits = starts[:, tf.newaxis] + spans <= lengths[:, tf.newaxis, tf.newaxis]
        cells = tf.where(fits)  # [token, start, span - 1]
        token, start, span = tf.unstack(cells, 3, axis=1)
        strings = tf.strings.substr(tf.gather(tokens, token), start, span + 1, unit="UTF8_CHAR")
        if not self.unigram:
            strings = tf.where(start > 0, "##" + strings, strings)
        found = look_up(self.keys.value, tf.strings.to_hash_bucket_fast(strings, _HASHES))
        known, rows, shape = found >= 0, tf.maximum(found, 0), tf.shape(fits, tf.int64)
        ids = tf.where(known, tf.gather(self.ids.value, rows), self.special[2])
        worth = tf.gather(self.scores.value, rows) if self.unigram else tf.cast(span, tf.float32)
        worth = tf.where(known, worth, tf.where(span == 0, _UNKNOWN_SCORE, -1e9))
        ids, worth = tf.scatter_nd(cells, ids, shape), tf.scatter_nd(cells, worth, shape)
        worth = tf.where(fits, worth, -1e9)

        if self.unigram:  # Viterbi, from the end: add the best that the rest of the token allows.

            def extend(ahead: tf.Tensor, here: tf.Tensor) -> tf.Tensor:
                best = tf.reduce_max(here + ahead, axis=1, keepdims=True)
                return tf.concat([tf.where(best > -1e8, best, 0.0), ahead[:, :-1]], axis=1)

            by_start = tf.transpose(worth, [1, 0, 2])
            rests = tf.scan(extend, by_start, tf.zeros_like(by_start[0]), reverse=True)
            worth += tf.transpose(tf.concat([rests[1:], 0 * rests[:1]], axis=0), [1, 0, 2])
        choices = tf.argmax(worth, axis=2, output_type=tf.int32)
        # The characters left in the piece under way, counted down: a piece starts where none is.
        left = tf.scan(
            lambda left, choice: tf.where(left > 0, left - 1, choice),
            tf.transpose(choices),
            tf.zeros_like(lengths),
        )
        opens = tf.transpose(tf.concat([0 * left[:1], left[:-1]], axis=0) == 0) & fits[..., 0]
        return tf.ragged.boolean_mask(tf.gather(ids, choices, batch_dims=2), opens)

    def get_config(self) -> dict[str, Any]:
        names = ("size", "max_length", "unigram", "longest", "special")
        return {name: getattr(self, name) for name in names}
