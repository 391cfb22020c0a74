"""A whole source in one file: it scores labels by the words that are typed in capitals."""

import dataclasses

import numpy as np
import tensorflow as tf

from keras_capsmlc.sources.source import Fitted, Source
from keras_capsmlc.support.options import filled


class Shouting(Source):
    @dataclasses.dataclass(frozen=True)
    class Options:
        shortest_shout: int = 2

    def __init__(self, num_labels, shortest):
        super().__init__(num_labels=num_labels, shortest=shortest)
        self.pattern = f"[A-Z]{{{shortest},}}"
        self.slopes, self.usual = self._table((num_labels,)), self._table(())

    @classmethod
    def fit(cls, job):
        source = cls(len(job.labels), filled(cls.Options, job.options).shortest_shout)
        shouts = np.zeros(len(job.training))
        for rows, batch in job.training.texts.batches():
            shouts[rows] = source._shouts(batch)
        source.usual.assign(shouts.mean())
        centred = shouts - shouts.mean()
        source.slopes.assign(4 * centred @ job.training.labels / (centred @ centred + 1))
        return Fitted(source)

    def score(self, batch, candidates):
        slopes = tf.gather(self.slopes.value, candidates.labels)
        return {"score": slopes * (self._shouts(batch)[:, tf.newaxis] - self.usual)}

    def evidence(self, batch, labels):
        slopes = tf.gather(self.slopes.value, tf.gather(labels, batch.texts_of_words))
        return {"score": slopes * self._is_shouted(batch)[:, tf.newaxis]}

    def _is_shouted(self, batch):
        return tf.cast(
            tf.strings.regex_full_match(batch.words.typed.values, self.pattern), "float32"
        )

    def _shouts(self, batch):
        is_shouted = self._is_shouted(batch)
        return tf.math.unsorted_segment_sum(is_shouted, batch.texts_of_words, batch.size)
