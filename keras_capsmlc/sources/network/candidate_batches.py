import dataclasses
import math
from typing import Any, Self

import numpy as np
import tensorflow as tf

from keras_capsmlc.sources.job import Job, hits
from keras_capsmlc.sources.network.batches import Batches
from keras_capsmlc.sources.network.network_inputs import Inputs
from keras_capsmlc.sources.network.network_options import NetworkOptions

_UNLISTED = -30.0


@dataclasses.dataclass(frozen=True, kw_only=True)
class CandidateBatches(Batches):
    """Batches for a network that scores candidates, so that its cost does not follow the labels.

    The inputs are the texts, their candidates, and the first source's scores. The targets are
    `[batch, k, 2]`: whether each candidate is true, and its offset. One that was drawn stands for
    the many labels that were not, and its offset is the log of how many.

    Attributes:
        shortlist: `[texts, k]` labels and scores from the first source.
        drawn: The candidates added to a shortlist that lacks some labels: the true labels that it
            misses, and then random ones.
    """

    shortlist: tuple[np.ndarray, np.ndarray]
    drawn: int

    @classmethod
    def of(
        cls, job: Job, inputs: Inputs, options: NetworkOptions, count: int, fixed_places: int = 0
    ) -> Self:
        """Gives each text all the labels if they are few, or else `count`, a quarter drawn."""
        assert job.shortlists is not None
        drawn = count // 4
        width = len(job.trained) if len(job.trained) <= job.options["routed"] else count - drawn
        shortlist = job.shortlists.training(width)
        parts = (job.training, inputs, options, job.seed, fixed_places)
        return cls(*parts, shortlist=shortlist, drawn=drawn)

    def _signature(self) -> tuple[Any, Any]:
        candidates = tf.TensorSpec([None, None], tf.int32), tf.TensorSpec([None, None])
        return (self.inputs.spec, *candidates), tf.TensorSpec([None, None, 2])

    def _batch(self, rows: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
        text, truth = self._text(rows, random), self.split.labels[rows]
        labels, scores = (part[rows] for part in self.shortlist)
        labels, num_labels = np.maximum(labels, 0), truth.shape[1]
        offsets = np.zeros(labels.shape)
        if unlisted := num_labels - labels.shape[1]:
            drawn = random.integers(num_labels, size=(len(rows), self.drawn))
            texts, true = truth.nonzero()
            missed = random.permutation(np.flatnonzero((labels[texts] != true[:, None]).all(1)))
            missed = missed[np.argsort(texts[missed], kind="stable")]
            texts, true = texts[missed], true[missed]
            slots = np.arange(len(texts)) - np.searchsorted(texts, texts)
            fits = slots < self.drawn
            drawn[texts[fits], slots[fits]] = true[fits]
            labels = np.hstack([labels, drawn])
            scores = np.hstack([scores, np.full(drawn.shape, _UNLISTED)])
            offsets = np.hstack([offsets, np.full(drawn.shape, math.log1p(unlisted / self.drawn))])
        targets = np.stack([hits(truth, labels), offsets], axis=-1)
        return [text, labels.astype(np.int32), *(x.astype(np.float32) for x in (scores, targets))]
