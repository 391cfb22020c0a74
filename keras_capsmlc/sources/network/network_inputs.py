import dataclasses
from typing import Self

import numpy as np
import tensorflow as tf

from keras_capsmlc.support.spool import Rows, runs
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.vocabulary import Vocabulary


@dataclasses.dataclass(frozen=True)
class Inputs:
    """Texts as a network reads them.

    Attributes:
        tokens: Each text's token ids.
        table: With an encoder, the states that `tokens` are rows of.
    """

    tokens: Rows
    table: np.ndarray | None = None

    @classmethod
    def of(cls, texts: Texts, vocabulary: Vocabulary | None) -> Self:
        """Gives the words their ids, as `Vocabulary.encode` does, or else takes their states."""
        if vocabulary is None:
            assert texts.states is not None
            return cls(texts.states.tokens, texts.states.table)
        id_of, tokens = vocabulary.ids_of(tf.constant(texts.keys)).numpy(), Rows(np.int32)
        for first, stop in runs(len(texts)):
            forms, rows = texts.words.span(first, stop)
            ids = id_of[forms]
            ids, rows = ids[ids > 0], rows[ids > 0]
            kept = np.arange(len(rows)) - np.searchsorted(rows, rows) < vocabulary.max_length
            tokens.append(ids[kept], np.bincount(rows[kept], minlength=stop - first))
        return cls(tokens.finish())

    @property
    def spec(self) -> tf.TensorSpec:
        """The shape of what `read` returns."""
        if self.table is None:
            return tf.TensorSpec([None, None], tf.int32)
        return tf.TensorSpec([None, None, self.table.shape[1]])

    def read(self, tokens: np.ndarray) -> np.ndarray:
        """Returns the network's input for `[batch, length]` tokens."""
        return tokens if self.table is None else self.table[tokens].astype(np.float32)
