import dataclasses
from typing import Annotated, Any

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.sources.job import FEW_TEXTS, Job
from keras_capsmlc.sources.kernel_ridge import LOG_ODDS, exact_ridge, with_names
from keras_capsmlc.sources.source import MOST_FLAT_LABELS, Candidates, Fitted, Source
from keras_capsmlc.support.options import AtLeast, filled
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.feature_matrix import NgramRows
from keras_capsmlc.text.postings import Postings, summed
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.tf_idf import TfIdf

_POWER = 1.5
_SHARES = (1.0, 0.6, 1.0)
_NAME_TARGET = 2.0
# The kernel has a cell for each pair of texts.
_MOST_TEXTS = 5_000
# Longer texts share so many n-grams that the linear layer does as well, and far faster.
_SHORT_TEXT = 50


class NearInWords(Source):
    """Kernel ridge regression on tf-idf, with the kernel `cos^1.5`, for a few short texts.

    The power makes one close text count for more than several distant ones, which a linear model
    cannot do. Each label's name counts as one of its texts.

    Args:
        features: The arguments of `TfIdf`.
        entries: The values in the texts' features.
        texts: The texts that it keeps, with the names.
        num_labels: The number of labels.
    """

    @dataclasses.dataclass(frozen=True)
    class Options:
        """`words_penalty` is the ridge."""

        words_penalty: Annotated[float, AtLeast(1e-6)] = 0.2

    def __init__(self, features: dict[str, Any], entries: int, texts: int, num_labels: int) -> None:
        super().__init__(features=features, entries=entries, texts=texts, num_labels=num_labels)
        self.features = TfIdf(**features)
        self.index = Postings(self.features.size, entries)
        self.coefficients = self._table((texts, num_labels))

    @classmethod
    def suits(cls, job: Job) -> bool:
        texts = job.training.texts
        return len(texts) <= FEW_TEXTS and texts.words.lengths.mean() <= _SHORT_TEXT

    @classmethod
    def can_fit(cls, job: Job) -> bool:
        return len(job.training) <= _MOST_TEXTS and len(job.labels) <= MOST_FLAT_LABELS

    @classmethod
    def fit(cls, job: Job) -> Fitted:
        names = Texts.read([[" ".join(label.names) for label in job.labels]])
        ngrams = NgramRows.of(job.training.texts.joined(names), True, True)
        features = TfIdf.fit(ngrams.seen(), len(ngrams.keys), _SHARES, 10**6, least=1)
        features.idf.assign(np.sqrt(features.idf.numpy()))  # So few texts give a noisy idf.
        matrix = scipy.sparse.csr_array(ngrams.matrix(features), copy=True)
        kernel = (matrix @ matrix.T).toarray().astype(np.float64) ** _POWER
        penalty = filled(cls.Options, job.options).words_penalty
        coefficients = exact_ridge(kernel, *with_names(job.training, _NAME_TARGET), penalty)
        source = cls(features.get_config(), matrix.nnz, *coefficients.shape)
        source.features.set_weights(features.get_weights())
        source.index.fill(matrix)
        source.coefficients.assign(LOG_ODDS * coefficients)
        return Fitted(source)

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        cosines = self._cosines(self.features.of(batch), batch.size)
        scores = tf.matmul(cosines**_POWER, self.coefficients.value)
        return {"score": tf.gather(scores, candidates.labels, batch_dims=1) - LOG_ODDS / 2}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        """Shares each stored text's part of the score among the n-grams that it has in common."""

        def slopes(found: tf.SparseTensor) -> tf.Tensor:
            coefficients = tf.gather(tf.transpose(self.coefficients.value), labels)
            nearness = self._cosines(found, batch.size)[:, tf.newaxis] ** (_POWER - 1)
            weights = tf.transpose(coefficients * nearness, [0, 2, 1])  # [batch, stored, k]
            entries, rows, values = self.index.matches(found.indices[:, 1])
            texts = tf.cast(tf.gather(found.indices[:, 0], entries), tf.int32)
            terms = values[:, tf.newaxis] * tf.gather_nd(weights, tf.stack([texts, rows], 1))
            return tf.math.unsorted_segment_sum(terms, entries, tf.size(found.values))

        return {"score": self.features.evidence(batch, slopes)}

    def _cosines(self, found: tf.SparseTensor, size: tf.Tensor) -> tf.Tensor:
        entries, rows, values = self.index.matches(found.indices[:, 1])
        texts, own = tf.gather(found.indices[:, 0], entries), tf.gather(found.values, entries)
        return summed(own * values, texts, rows, size, self.coefficients.shape[0])
