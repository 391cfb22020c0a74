"""Training's one pass over its texts: it splits them into words, and spools them to disk."""

import dataclasses
import functools
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
import tensorflow as tf

from keras_capsmlc.support.progress import Progress
from keras_capsmlc.support.spool import Rows, runs
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.key_counter import KeyCounter
from keras_capsmlc.text.key_passages import DOCUMENT, as_read, reading_order
from keras_capsmlc.text.states import PieceEncoder, States
from keras_capsmlc.text.words import (
    KEY_RANGE,
    TEXTS,
    Words,
    as_tensor,
    like_lengths,
    split_words,
    warn_of_cuts,
)

# Training scores a batch op by op, at a cost for each that only a large batch hides.
_BATCH_BYTES = 1_000_000


@dataclasses.dataclass(frozen=True)
class Texts:
    """Texts that a source can go through as often as it likes. The rows are mapped from disk.

    Attributes:
        strings: Each text's bytes.
        words: Each text's words, as places in `forms`.
        forms: The distinct words, in lower case.
        keys: Their hashes.
        is_lone: Whether `without_lone_words` has hidden each. A model must not read `strings`.
        states: An encoder's states, if there is one.
    """

    strings: Rows
    words: Rows
    forms: np.ndarray
    keys: np.ndarray
    is_lone: np.ndarray
    states: States | None = None

    @classmethod
    def read(cls, chunks: Iterable[Sequence[str]]) -> Self:
        """Reads a stream of texts once, a chunk at a time."""
        strings, words = Rows(np.uint8), Rows(np.int32)
        places: dict[bytes, int] = {}
        for chunk in chunks:
            texts = as_tensor(chunk)
            encoded = texts.numpy()
            strings.append(np.frombuffer(b"".join(encoded), np.uint8), [*map(len, encoded)])
            forms, form_of, lengths, is_cut = (part.numpy() for part in _splitter()(texts)[:4])
            warn_of_cuts(is_cut)
            known = np.array([places.setdefault(form, len(places)) for form in forms], np.int32)
            words.append(known[form_of], lengths)
        forms = np.array(list(places), object)
        is_lone = np.zeros(len(forms), bool)
        return cls(strings.finish(), words.finish(), forms, keys_of(forms), is_lone)

    def __len__(self) -> int:
        return len(self.strings)

    def encoded(self, encoder: PieceEncoder | None, progress: Progress) -> Self:
        """Returns these texts with their states, if there is an encoder."""
        if encoder is None or not self:
            return self
        return dataclasses.replace(self, states=States.of(self.pieces(encoder), encoder, progress))

    def pieces(self, encoder: PieceEncoder) -> Rows:
        """Returns each text's ids from the encoder's tokeniser."""
        pieces = Rows(np.int32)
        for first, stop in runs(len(self)):
            ids = encoder.ids([self._as_read(row) for row in range(first, stop)])
            pieces.append(ids[ids > 0], np.count_nonzero(ids, axis=1))
        return pieces.finish()

    def string(self, row: int) -> str:
        return self.strings[row].tobytes().decode("utf-8", "surrogatepass")

    def sample(self, count: int = 1_000) -> Iterator[str]:
        """Yields about `count` texts, from all over."""
        return map(self.string, range(0, len(self), len(self) // count + 1))

    def take(self, rows: np.ndarray) -> Self:
        """Returns some of the texts."""
        states = self.states and self.states.take(rows)
        strings, words = self.strings.take(rows), self.words.take(rows)
        return dataclasses.replace(self, strings=strings, words=words, states=states)

    def opening(self, most_words: int) -> Self:
        """Returns these texts with only their first words."""
        words = [self.words[row][:most_words] for row in range(len(self))]
        lengths = np.minimum(self.words.lengths, most_words)
        return dataclasses.replace(self, words=Rows.of(np.concatenate(words), lengths))

    def joined(self, other: "Texts") -> Self:
        """Returns these texts and then `other`, with states if both have them."""
        places = {word: place for place, word in enumerate(zip(self.keys, self.forms, strict=True))}
        words = zip(other.keys, other.forms, strict=True)
        moved = np.array([places.setdefault(word, len(places)) for word in words], np.int32)
        is_new = moved >= len(self.forms)
        return type(self)(
            self.strings.joined(other.strings),
            self.words.joined(other.words, moved[other.words.values]),
            np.append(self.forms, other.forms[is_new]),
            np.append(self.keys, other.keys[is_new]),
            np.append(self.is_lone, other.is_lone[is_new]),
            self.states and other.states and self.states.joined(other.states),
        )

    def counted(self) -> np.ndarray:
        """Returns whether each text counts as one of its own.

        A text that was entered twice is one text. One that is there more often is a stock phrase.
        """
        digests = [zlib.crc32(self.words[row].data) for row in range(len(self))]
        keys = np.array(digests, np.int64) << 24 ^ self.words.lengths
        _, firsts, same, counts = np.unique(keys, True, True, True)
        return (firsts[same] == np.arange(len(self))) | (counts[same] > 2)

    def word_texts(self) -> KeyCounter:
        """Counts the distinct texts that each word's key occurs in."""
        seen, is_first = KeyCounter(), self.counted()
        for first, stop in self.words.runs():
            forms, rows = self.words.span(first, stop)
            pairs = rows.astype(np.int64) * KEY_RANGE + self.keys[forms]
            pairs, _ = tf.unique(pairs[is_first[first + rows]])
            seen.add((pairs.numpy() % KEY_RANGE).astype(np.int32))
        return seen

    def in_order(self) -> Iterator[Words]:
        """Yields the words of each run of texts, in lower case, without splitting them again."""
        for first, stop in self.words.runs():
            forms, rows = self.words.span(first, stop)
            rows = tf.cast(rows, tf.int64)
            typed = tf.RaggedTensor.from_value_rowids(forms, rows, stop - first, validate=False)
            yield Words(None, typed, **self._as_words(forms), raw=None, is_cut=None)

    def tensors(self, step: int = 1) -> Iterator[tuple[np.ndarray, tf.Tensor]]:
        """Yields every `step`th text, in batches of like length, with their rows."""
        for places in like_lengths(self.strings.lengths[::step], _BATCH_BYTES):
            rows = step * places
            yield rows, tf.constant([self.strings[row].tobytes() for row in rows], tf.string)

    def batches(self) -> Iterator[tuple[np.ndarray, Batch]]:
        """As `tensors`, as a trained model's graph sees them."""
        for rows, texts in self.tensors():
            words = split_words(texts)
            if self.is_lone.any():
                forms = np.concatenate([self.words[row] for row in rows])
                words = words._replace(**self._as_words(forms))
            yield rows, Batch(words, states=self.states and self.states.padded(rows))

    def _as_words(self, forms: np.ndarray) -> dict[str, tf.Tensor]:
        """Returns the fields of `Words` that some places in `self.forms` stand for."""
        used, form_of = tf.unique(forms)
        distinct = tf.constant(self.forms[used.numpy()], tf.string)
        return {"forms": distinct, "form_of": form_of, "keys": tf.constant(self.keys[forms])}

    def _as_read(self, row: int) -> str:
        """Returns a text as an encoder reads it."""
        text, forms = self.string(row), self.words[row]
        if self.is_lone[forms].any():
            composed, typed = (x.numpy() for x in _splitter()(as_tensor([text]))[-2:])
            pieces, end = [], 0
            for word, form in zip(typed, forms, strict=True):
                start = composed[0].index(word, end)
                pieces += [composed[0][end:start], self.forms[form] if self.is_lone[form] else word]
                end = start + len(word)
            text = b"".join([*pieces, composed[0][end:]]).decode()
        if len(forms) <= DOCUMENT:
            return text
        words = split_words(as_tensor([text]))
        return as_read(words, reading_order(words)).numpy()[0].decode()


def keys_of(forms: Any) -> np.ndarray:
    """Returns the keys of words in lower case."""
    return tf.strings.to_hash_bucket_fast(tf.constant(forms, tf.string), KEY_RANGE).numpy()


@functools.cache
def _splitter() -> Any:
    def split(texts: tf.Tensor) -> tuple[tf.Tensor, ...]:
        words = split_words(texts)
        lengths, typed = words.typed.row_lengths(), words.typed.values
        return words.forms, words.form_of, lengths, words.is_cut, words.texts, typed

    return tf.function(split, autograph=False).get_concrete_function(TEXTS)
