import dataclasses
from typing import Annotated

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.sources.job import Job
from keras_capsmlc.sources.kernel_ridge import LOG_ODDS, exact_ridge, ridge_on_centres, with_names
from keras_capsmlc.sources.source import MOST_FLAT_LABELS, Candidates, Fitted, Source
from keras_capsmlc.support.options import AtLeast, filled
from keras_capsmlc.support.spool import runs
from keras_capsmlc.text.batch import Batch

_SHARPNESS = 2.0


class NearInMeaning(Source):
    """Kernel ridge regression on an encoder's mean state, with the kernel `exp(2 (cos - 1))`.

    Each label's name counts as one of its texts.

    Args:
        centres: The texts that it keeps.
        width: The size of a state.
        num_labels: The number of labels.
    """

    @dataclasses.dataclass(frozen=True)
    class Options:
        """`meaning_penalty` is the ridge, and `meaning_centres` the most texts that are kept."""

        meaning_penalty: Annotated[float, AtLeast(1e-6)] = 0.2
        meaning_centres: int = 2_048

    def __init__(self, centres: int, width: int, num_labels: int) -> None:
        super().__init__(centres=centres, width=width, num_labels=num_labels)
        self.centres = self._table((centres, width))
        self.coefficients = self._table((centres, num_labels))

    @classmethod
    def can_fit(cls, job: Job) -> bool:
        return job.encoder is not None and len(job.labels) <= MOST_FLAT_LABELS

    @classmethod
    def fit(cls, job: Job) -> Fitted:
        options = filled(cls.Options, job.options)
        centres = points = np.concatenate([job.states.pooled(), job.meanings])
        known = *with_names(job.training, 1.0), options.meaning_penalty
        if len(points) <= options.meaning_centres:
            coefficients = exact_ridge(_kernel(points, points), *known)
        else:
            centres = points[_chosen(*known[:2], options.meaning_centres, job.seed)]
            spans = (slice(*run) for run in runs(len(points)))
            blocks = ((rows, _kernel(points[rows], centres)) for rows in spans)
            coefficients = ridge_on_centres(_kernel(centres, centres), blocks, *known)
        source = cls(len(centres), centres.shape[1], len(job.labels))
        source.set_weights([centres, LOG_ODDS * coefficients])
        return Fitted(source)

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        scores = tf.matmul(self._likeness(batch), self.coefficients.value)
        return {"score": tf.gather(scores, candidates.labels, batch_dims=1) - LOG_ODDS / 2}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns each piece's pull on the mean state, times the score's slope along it."""
        coefficients = tf.gather(tf.transpose(self.coefficients.value), labels)
        weights = _SHARPNESS * coefficients * self._likeness(batch)[:, tf.newaxis]
        slopes = tf.tensordot(weights, self.centres.value, 1)  # [batch, k, width]
        return {"score": batch.pooled_to_words(slopes)}

    def _likeness(self, batch: Batch) -> tf.Tensor:
        cosines = tf.matmul(batch.pooled, self.centres.value, transpose_b=True)
        return tf.exp(_SHARPNESS * (cosines - 1))


def _kernel(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.exp(_SHARPNESS * (left.astype(np.float64) @ right.T - 1))


def _chosen(
    targets: scipy.sparse.csr_array, weights: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Draws the texts to keep, favouring those with a rare label."""
    rarity = np.maximum(targets.sum(axis=0), 1) ** -0.5
    worth = weights * (targets @ rarity + rarity.min())
    return np.argsort(-worth / np.random.default_rng(seed).exponential(size=len(worth)))[:count]
