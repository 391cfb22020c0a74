"""A whole source in one file: a word in capitals proposes, and scores, the label of its length."""

import dataclasses

import tensorflow as tf

from keras_capsmlc.sources.source import Fitted, Source
from keras_capsmlc.support.options import filled


class Shouting(Source):
    @dataclasses.dataclass(frozen=True)
    class Options:
        shortest_shout: int = 2

    def __init__(self, shortest):
        super().__init__(shortest=shortest)
        self.pattern, self.label_of = f"[A-Z]{{{shortest},}}", self._table((100,), "int32")

    @classmethod
    def fit(cls, training, folds, setup):
        for fold in folds:
            source = cls(filled(cls.Options, setup.options).shortest_shout)
            table = source.label_of.numpy() - 1
            for rows, batch in fold.training.texts.batches():
                table[source._lengths(batch)] = fold.training.labels[rows].argmax(axis=1)
            source.label_of.assign(table)
            yield Fitted(source)

    def propose(self, batch):
        return tf.gather(self.label_of.value, self._lengths(batch))[:, tf.newaxis]

    def score(self, batch, candidates):
        return {"score": 9 * tf.cast(candidates.labels == self.propose(batch), "float32")}

    def evidence(self, batch, labels):
        is_own = tf.cast(labels == self.propose(batch), "float32")
        return {
            "score": 9 * tf.gather(is_own, batch.texts_of_words) * self._is_shouted(batch)[:, None]
        }

    def _is_shouted(self, batch):
        is_shouted = tf.strings.regex_full_match(batch.words.typed.values, self.pattern)
        return tf.cast(is_shouted, "float32")

    def _lengths(self, batch):
        lengths = tf.strings.length(batch.words.typed.values) * tf.cast(
            self._is_shouted(batch), "int32"
        )
        return tf.math.unsorted_segment_sum(lengths, batch.texts_of_words, batch.size)
