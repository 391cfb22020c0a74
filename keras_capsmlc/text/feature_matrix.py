"""Many texts' tf-idf features as one sparse matrix, mapped from disk."""

import dataclasses
from typing import Self

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.support.overlap import overlapped
from keras_capsmlc.support.spool import Rows, Spool
from keras_capsmlc.text.key_counter import KeyCounter
from keras_capsmlc.text.ngrams import Counts, count_ngrams
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.tf_idf import TfIdf
from keras_capsmlc.text.words import Words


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
