from collections.abc import Sequence
from typing import Self

import tensorflow as tf

from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.labels import Labels
from keras_capsmlc.sources.job import FEW_TEXTS, Job
from keras_capsmlc.sources.names.meaning import Meaning
from keras_capsmlc.sources.names.spelling import Spelling
from keras_capsmlc.sources.source import MOST_FLAT_LABELS, Candidates, Fitted, Source
from keras_capsmlc.text.batch import Batch

# Each output times this moves about as the log-odds do.
_SCALES = {"spelling": 5.0, "whole": 10.0, "pieces": 10.0}


class Names(Source):
    """How well a text matches each label's own words. It learns nothing from texts.

    Its output "spelling" needs no encoder. With one, it has "whole" and "pieces" too.

    Args:
        spelling: The arguments of `Spelling`.
        meaning: Those of `Meaning`, if there is an encoder.
    """

    def __init__(self, spelling: Sequence[int], meaning: Sequence[int] | None) -> None:
        super().__init__(spelling=spelling, meaning=meaning)
        self.spelling = Spelling(*spelling)
        self.meaning = None if meaning is None else Meaning(*meaning)

    @property
    def num_labels(self) -> int:
        return self.spelling.sizes[0]

    @classmethod
    def of(cls, labels: Labels, reference: Labels, encoder: Encoder | None) -> Self:
        """Reads `labels`. What the `reference` labels have in common counts less."""
        spelling = Spelling.of(labels, reference)
        meaning = None if encoder is None else Meaning.of(labels, reference, encoder)
        source = cls(spelling.sizes, None if meaning is None else meaning.sizes)
        source.set_weights(spelling.get_weights() + (meaning.get_weights() if meaning else []))
        return source

    @classmethod
    def suits(cls, job: Job) -> bool:
        return job.encoder is not None or len(job.training) <= FEW_TEXTS

    @classmethod
    def can_fit(cls, job: Job) -> bool:
        return len(job.labels) <= MOST_FLAT_LABELS

    @classmethod
    def fit(cls, job: Job) -> Fitted:
        return Fitted(job.once("names", lambda: cls.of(job.labels, job.labels, job.encoder)))

    def best(self, batch: Batch, count: int) -> Candidates:
        """Returns the `count` labels that match best by the outputs that cost least."""
        scores = _SCALES["spelling"] * self.spelling.scores(batch)
        if self.meaning is not None:
            scores += _SCALES["whole"] * self.meaning.whole(batch)
        scores, labels = tf.math.top_k(scores, count)
        return Candidates(labels, scores)

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        labels = candidates.labels
        found = {"spelling": tf.gather(self.spelling.scores(batch), labels, batch_dims=1)}
        if self.meaning is not None:
            found["whole"] = tf.gather(self.meaning.whole(batch), labels, batch_dims=1)
            found["pieces"] = self.meaning.pieces(batch, labels)
        return {name: _SCALES[name] * scores for name, scores in found.items()}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        found = {"spelling": self.spelling.evidence(batch, labels)}
        if self.meaning is not None:
            found["whole"] = self.meaning.whole_evidence(batch, labels)
            found["pieces"] = self.meaning.pieces_evidence(batch, labels)
        return {name: _SCALES[name] * terms for name, terms in found.items()}
