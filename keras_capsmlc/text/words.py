"""Raw strings to words and their keys, in ops that a stock TensorFlow Serving has.

Training, prediction and the exported graph all run this one function, so they cannot disagree.
"""

import functools
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from keras_capsmlc.support.look_up import look_up, row_ids

KEY_RANGE = 2**31 - 1
"""Keys are hashes below this prime, so that they fit an int32."""

MAX_WORDS = 500_000
"""Words read from one text. The rest is cut."""

CHARACTERS_A_WORD = 20
"""A text is also cut after this many characters for each word that may be read."""

MAX_CHARACTERS = CHARACTERS_A_WORD * MAX_WORDS

OPENING_WORDS = 5_000
"""The words among which an encoder finds its pieces."""

TEXTS = tf.TensorSpec([None], tf.string, name="text")

# Scripts that are written without spaces, emoji, and the marks that carry tone.
STANDS_ALONE = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{So}\p{Sc}!?+#]\p{M}*"
)
SEPARATOR = r"[^ \p{L}\p{M}\p{N}\p{So}\p{Sc}!?+#]"
UNSEEN = r"[\x{AD}\x{2060}]"  # The soft hyphen and the word joiner, which stand inside words.
_CODE_POINTS = 0x110000
_BATCH_CHARACTERS, _BATCH_TEXTS = 200_000, 256
_LIGHT_CHARACTERS, _LIGHT_TEXTS = 800_000, 512


class Words(NamedTuple):
    """The words of a batch of texts.

    Attributes:
        texts: `[texts]` strings, cut and composed.
        typed: `[texts, None]` strings, each word as its text spells it.
        forms: `[distinct]` strings, the batch's distinct words in lower case.
        form_of: `[words]`, the place in `forms` of each of `typed.values`.
        keys: `[words]` int64, the hash of each word's form.
        raw: `[texts]` strings, as they were given.
        is_cut: `[texts]`: whether a part was not read.
    """

    texts: tf.Tensor
    typed: tf.RaggedTensor
    forms: tf.Tensor
    form_of: tf.Tensor
    keys: tf.Tensor
    raw: tf.Tensor
    is_cut: tf.Tensor


def split_words(texts: tf.Tensor, plain_i: bool = True, most_words: int = MAX_WORDS) -> Words:
    """Splits `[texts]` strings of any script into words.

    Letters, marks and digits make words. Each Han, Kana or Thai character, each emoji and each
    of `!?+#$` is a word of its own. Everything else, NUL and invalid bytes included,
    separates words, but for a soft hyphen, which is dropped.

    Args:
        texts: The strings.
        plain_i: Whether "İstanbul" is the word "istanbul". Format 1 models keep its dot.
        most_words: The words read from a text.

    Returns:
        `Words`, whose `typed` has each text's words as it spells them, and `keys` their hashes.
    """
    # Cleaning is slow, and leaves plain ASCII as it is.
    others = tf.where(~tf.strings.regex_full_match(texts, r"[ -~\s]*"))
    most = CHARACTERS_A_WORD * most_words
    cleaned = _clean(tf.gather(texts, others[:, 0]), most)
    composed = tf.tensor_scatter_nd_update(tf.strings.substr(texts, 0, most), others, cleaned)
    spaced = tf.strings.regex_replace(composed, SEPARATOR, " ")
    spaced = tf.strings.regex_replace(spaced, STANDS_ALONE, r" \0 ")

    split = tf.raw_ops.StringSplitV2(input=spaced, sep="")
    kept = tf.where(split.indices[:, 1] < most_words)[:, 0]
    typed = tf.RaggedTensor.from_value_rowids(
        tf.gather(split.values, kept),
        tf.gather(split.indices[:, 0], kept),
        nrows=split.shape[0],
        validate=False,
    )
    distinct, form_of = tf.unique(typed.values)
    forms = _lower(distinct, plain_i)
    keys = tf.gather(tf.strings.to_hash_bucket_fast(forms, KEY_RANGE), form_of)
    beyond = tf.cast(split.indices[:, 1] == most_words, tf.int32)
    is_cut = tf.math.unsorted_segment_sum(beyond, split.indices[:, 0], split.shape[0]) > 0
    is_cut |= tf.strings.length(texts, unit="UTF8_CHAR") > most
    return Words(composed, typed, forms, form_of, keys, texts, is_cut)


def in_capitals(typed: tf.Tensor) -> tf.Tensor:
    """Returns whether each word has no small letter."""
    return tf.strings.regex_full_match(typed, r"\P{Ll}+")


def stop_word_keys() -> tf.Tensor:
    """Returns the keys of scikit-learn's English stop words."""
    return split_words(tf.constant(sorted(ENGLISH_STOP_WORDS))).keys


def text_batches(
    texts: Sequence[str], is_light: bool = False
) -> Iterator[tuple[np.ndarray, tf.Tensor]]:
    """Yields batches of texts of like length, each with its places in `texts`.

    A model that `is_light` on memory gets larger ones, in which more texts share each look-up.
    """
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    limits = (_LIGHT_CHARACTERS, _LIGHT_TEXTS) if is_light else (_BATCH_CHARACTERS, _BATCH_TEXTS)
    # The longest come first: the others then reuse their memory, and two threads end together.
    for places in reversed(list(like_lengths(lengths, *limits))):
        yield places, as_tensor([texts[place] for place in places])


def like_lengths(
    lengths: np.ndarray, most: int = _BATCH_CHARACTERS, texts: int = _BATCH_TEXTS
) -> Iterator[np.ndarray]:
    """Yields the places of each batch of texts, given their lengths in characters."""
    order = np.argsort(lengths, kind="stable")
    while len(order):
        size = texts  # Few distinct sizes let the matrix library reuse its kernels.
        while size > 1 and lengths[order[:size]].sum() > most:
            size //= 2
        yield order[:size]
        order = order[size:]


def as_tensor(texts: Sequence[str]) -> tf.Tensor:
    """Encodes texts for `split_words`.

    Args:
        texts: Strings. A lone surrogate, which JSON allows, becomes a separator as when served.

    Returns:
        A `[texts]` tensor of strings.
    """
    encoded = [text[: MAX_CHARACTERS + 1].encode("utf-8", "surrogatepass") for text in texts]
    return tf.constant(encoded, tf.string)


def warn_of_cuts(is_cut: Any, most_words: int = MAX_WORDS) -> None:
    """Warns, always in the same words, if any text was longer than a model reads."""
    if np.any(is_cut):
        warnings.warn(
            f"A text was cut: only the first {most_words:,} words, within the first "
            f"{CHARACTERS_A_WORD * most_words:,} characters, are read.",
            stacklevel=1,
        )


def _lower(words: tf.Tensor, plain_i: bool) -> tf.Tensor:
    """Lowers the case in the same way everywhere.

    For UTF-8, `tf.strings.lower` follows the process's locale. Turkish and Lithuanian have rules
    of their own for some capitals, so those are lowered first.
    """
    plain = tf.strings.lower(words)  # ASCII alone, which is far quicker.
    others = tf.where(~tf.strings.regex_full_match(plain, "[ -~]*"))
    words = tf.gather(plain, others[:, 0])
    for capital in "İÌÍĨĮ":
        words = tf.strings.regex_replace(words, capital, capital.lower())
    if plain_i:
        words = tf.strings.regex_replace(words, "İ".lower(), "i")
    return tf.tensor_scatter_nd_update(plain, others, tf.strings.lower(words, encoding="utf-8"))


def _clean(texts: tf.Tensor, most: int) -> tf.Tensor:
    """Makes texts valid UTF-8, cuts them and composes them."""
    texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8", replacement_char=ord(" "))
    texts = tf.strings.substr(texts, 0, most, unit="UTF8_CHAR")
    texts = tf.strings.regex_replace(texts, UNSEEN, "")
    has_marks = tf.reduce_any(tf.strings.regex_full_match(texts, r"(?s).*\p{M}.*"))
    return tf.cond(has_marks, lambda: _compose(texts), lambda: texts)


def _compose(texts: tf.Tensor) -> tf.Tensor:
    """Joins letters and combining marks as NFC does, for which TensorFlow has no op."""
    pairs, composites = (tf.constant(array) for array in _compositions())
    decoded = tf.strings.unicode_decode(texts, "UTF-8")
    points, rows = tf.cast(decoded.values, tf.int64), row_ids(decoded)
    for _ in range(3):  # No composed letter has more than three marks.
        places = look_up(pairs, points * _CODE_POINTS + tf.roll(points, -1, 0))
        joins = (places >= 0) & (rows == tf.concat([rows, [-1]], 0)[1:])
        points = tf.where(joins, tf.gather(composites, tf.maximum(places, 0)), points)
        kept = tf.where(~tf.roll(joins, 1, 0))[:, 0]
        points, rows = tf.gather(points, kept), tf.gather(rows, kept)
    splits = tf.searchsorted(rows, tf.range(decoded.nrows() + 1), out_type=tf.int64)
    return tf.raw_ops.UnicodeEncode(
        input_values=tf.cast(points, tf.int32), input_splits=splits, output_encoding="UTF-8"
    )


@functools.cache
def _compositions() -> tuple[np.ndarray, np.ndarray]:
    """Returns the sorted (letter, mark) pairs that NFC joins, and what each becomes."""
    found = []
    for point in range(0x3100):  # Every composed letter in modern use, Kana being the last.
        parts = unicodedata.decomposition(chr(point)).split()
        if len(parts) == 2 and not parts[0].startswith("<"):
            letter, mark = (int(part, 16) for part in parts)
            if unicodedata.normalize("NFC", chr(letter) + chr(mark)) == chr(point):
                found.append((letter * _CODE_POINTS + mark, point))
    pairs, composites = np.array(sorted(found), dtype=np.int64).T
    return pairs, composites
