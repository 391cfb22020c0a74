"""Tf-idf features: of a batch in the graph, and of many texts as a matrix mapped from disk."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, Self

import keras
import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.support.look_up import look_up, take
from keras_capsmlc.support.spool import Rows, Spool
from keras_capsmlc.support.threads import overlapped
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.key_counter import KeyCounter
from keras_capsmlc.text.ngrams import (
    BIGRAMS,
    CHARACTERS,
    KINDS,
    WORDS,
    Counts,
    count_ngrams,
    ngram_key,
)
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.words import KEY_RANGE, Words, stop_word_keys


class TfIdf(keras.layers.Layer):
    """Sublinear tf-idf: `(1 + log count) · (1 + log((1 + texts) / (1 + texts with it)))`.

    Each kind of n-gram is normalised alone and then weighted, so that the many character grams
    do not drown the words. A text that has every kind gets a norm of 1.

    Args:
        size: The number of features.
        shares: The weights of words, bigrams and character 4-grams.
    """

    def __init__(self, size: int, shares: Sequence[float]) -> None:
        super().__init__(dtype="float32")
        self.size, self.shares = size, list(shares)
        self.keys = self.add_weight((size,), "zeros", "int32", trainable=False)
        self.idf = self.add_weight((size,), "zeros", "float16", trainable=False, autocast=False)
        self.built = True

    @classmethod
    def fit(
        cls,
        seen: KeyCounter,
        texts: int,
        shares: Sequence[float],
        most: int,
        known: "TfIdf | None" = None,
        stop_words: bool = True,
    ) -> Self:
        """Keeps the `most` commonest n-grams of each kind. Each needs two texts.

        So a model has no trace of a word that only one text has. The features of `known` are
        kept too, with the idf that its model was trained on.
        """
        keys, counts = seen.totals()
        if not stop_words:
            counts = np.where(np.isin(keys, ngram_key(stop_word_keys(), WORDS)), 0, counts)
        kept = []
        for kind in KINDS:
            usable = (keys % len(KINDS) == kind) & (counts >= 2)
            places = np.flatnonzero(usable & bool(shares[kind]))
            kept.append(places[np.argsort(-counts[places], kind="stable")[:most]])
        places = np.sort(np.concatenate(kept))
        idf = 1 + np.log((1 + texts) / (1 + counts[places]))
        # No n-gram has the last key, which keeps the table from being empty.
        known_keys, known_idf = known.get_weights() if known else ([KEY_RANGE], [1])
        keys, firsts = np.unique(np.append(known_keys, keys[places]), return_index=True)
        layer = cls(len(keys), shares)
        layer.set_weights([keys, np.append(known_idf, idf)[firsts]])
        return layer

    @property
    def kinds(self) -> tuple[bool, bool]:
        """Whether there are bigrams, and whether there are character grams."""
        return self.shares[BIGRAMS] > 0, self.shares[CHARACTERS] > 0

    def of(self, batch: Batch) -> tf.SparseTensor:
        """Returns a batch's `[batch, size]` features."""
        return self._weighed(batch)[0]

    def known_share(self, batch: Batch) -> tf.Tensor:
        """Returns `[batch]`: the share of a text's distinct words that are features."""
        counts = batch.counts(*self.kinds)
        is_word = tf.cast(counts.keys % len(KINDS) == WORDS, tf.float32)
        known = self._weighed(batch)[1]
        among = (take(is_word, known), take(counts.texts, known)), (is_word, counts.texts)
        return tf.math.divide_no_nan(*(tf.math.unsorted_segment_sum(*x, batch.size) for x in among))

    def evidence(self, batch: Batch, slopes: Callable[[tf.SparseTensor], tf.Tensor]) -> tf.Tensor:
        """Returns `[words, k]` terms, given a function from features to `[entries, k]` slopes."""
        counts = batch.counts(*self.kinds)
        features, known = self._weighed(batch)
        terms = features.values[:, tf.newaxis] * slopes(features)
        terms = tf.math.unsorted_segment_sum(terms, known, tf.size(counts.keys))
        return batch.ngrams_to_words(terms, *self.kinds)

    def weigh(self, counts: Counts, batch: tf.Tensor) -> tuple[tf.SparseTensor, tf.Tensor]:
        """Returns `[batch, size]` features, and the places in `counts` of their entries."""
        columns = look_up(self.keys.value, counts.keys)
        known = tf.where(columns >= 0)[:, 0]
        texts, keys, times, columns = (take(part, known) for part in (*counts, columns))
        idf = tf.cast(take(self.idf.value, columns), tf.float32)
        values = (1 + tf.math.log(tf.cast(times, tf.float32))) * idf
        values = self.normalise(values, texts, keys, batch)
        indices = tf.cast(tf.stack([texts, columns], axis=1), tf.int64)
        return tf.SparseTensor(indices, values, tf.cast([batch, self.size], tf.int64)), known

    def normalise(
        self, values: tf.Tensor, texts: tf.Tensor, keys: tf.Tensor, batch: tf.Tensor
    ) -> tf.Tensor:
        """Scales `[entries]` values so that each kind has its share of each text's norm."""
        kinds = keys % len(KINDS)
        groups = texts * len(KINDS) + kinds
        squares = tf.math.unsorted_segment_sum(values * values, groups, batch * len(KINDS))
        shares = np.divide(self.shares, np.linalg.norm(self.shares), dtype=np.float32)
        return values * take(tf.math.rsqrt(squares), groups) * take(shares, kinds)

    def _weighed(self, batch: Batch) -> tuple[tf.SparseTensor, tf.Tensor]:
        return batch.once(self, lambda: self.weigh(batch.counts(*self.kinds), batch.size))

    def get_config(self) -> dict[str, Any]:
        return {"size": self.size, "shares": self.shares}


@dataclasses.dataclass(frozen=True)
class NgramRows:
    """Texts' n-grams, before any features are chosen.

    Attributes:
        keys: Each text's distinct n-gram keys.
        counts: How often the text has each of them.
    """

    keys: Rows
    counts: Rows

    @classmethod
    def of(cls, texts: Texts, bigrams: bool, characters: bool) -> Self:
        def count(words: Words) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            found = count_ngrams(words, bigrams, characters)[1]
            rows, grams, times = (part.numpy() for part in found)
            order = np.argsort(rows.astype(np.uint16), kind="stable")
            sizes = np.bincount(rows, minlength=int(words.typed.nrows()))
            return grams[order], np.minimum(times[order], 2**16 - 1), sizes

        keys, counts = Rows(np.int32), Rows(np.uint16)
        for grams, times, sizes in overlapped(count, texts.in_order(), at_once=2):
            keys.append(grams, sizes)
            counts.append(times, sizes)
        return cls(keys.finish(), counts.finish())

    def seen(self, counted: np.ndarray) -> KeyCounter:
        """Counts the texts that each n-gram occurs in, among the `counted` ones."""
        seen = KeyCounter()
        for first, stop in self.keys.runs():
            keys, rows = self.keys.span(first, stop)
            seen.add(keys[counted[first + rows]])
        return seen

    def matrix(self, features: TfIdf) -> scipy.sparse.csr_array:
        """Returns `[texts, features]`, weighed with the very ops that the exported model runs."""

        def weigh(run: tuple[int, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            keys, rows = self.keys.span(*run)
            times, count = self.counts.span(*run)[0].astype(np.int32), run[1] - run[0]
            batch, _ = features.weigh(Counts(*map(tf.constant, (rows, keys, times))), count)
            rows, used = batch.indices.numpy().T
            return used, np.bincount(rows, minlength=count), batch.values.numpy()

        columns, values = Rows(np.int32), Spool(np.float32)
        for used, sizes, weights in overlapped(weigh, self.keys.runs(), at_once=2):
            columns.append(used, sizes)
            values.append(weights)
        starts = columns.finish().starts
        # With 64-bit starts, SciPy would copy the columns into memory as 64-bit too.
        starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
        shape = (len(columns), features.size)
        return scipy.sparse.csr_array((values.finish(), columns.values, starts), shape=shape)


def feature_matrix(texts: Texts, features: TfIdf) -> scipy.sparse.csr_array:
    """Returns `[texts, features]`."""
    return NgramRows.of(texts, *features.kinds).matrix(features)
