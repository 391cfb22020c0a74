from typing import Any, Self

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.sources.source import Candidates, Source
from keras_capsmlc.support.look_up import look_up
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.postings import Postings, summed
from keras_capsmlc.text.tf_idf import TfIdf

_PROPOSED = 16
# A label is proposed if its log-odds rise by this much.
_LEAST_RISE = 0.5


class Corrections(Source):
    """What later texts taught a finished model: a sparse linear term of each label's log-odds.

    Args:
        features: The arguments of `TfIdf`.
        corrected: The labels that have a term, and one more that has none.
        entries: Their weights.
    """

    num_labels = 2**31 - 1

    def __init__(self, features: dict[str, Any], corrected: int, entries: int) -> None:
        super().__init__(features=features, corrected=corrected, entries=entries)
        self.labels, self.features = self._table((corrected,), "int32"), TfIdf(**features)
        self.index = Postings(self.features.size, entries)

    @classmethod
    def of(cls, features: TfIdf, weights: scipy.sparse.csr_array) -> Self:
        """Holds `[labels, features]` weights."""
        labels = np.flatnonzero(np.diff(weights.indptr))
        source = cls(features.get_config(), len(labels) + 1, weights.nnz)
        source.labels.assign(np.append(labels, cls.num_labels))
        source.features.set_weights(features.get_weights())
        source.index.fill(weights[labels])
        return source

    def weights_on(self, features: TfIdf, num_labels: int) -> scipy.sparse.csr_array:
        """Returns its `[labels, features]` weights, on features that include its own."""
        own = self.index.matrix(self.labels.shape[0]).tocoo()
        columns = np.searchsorted(features.keys.numpy(), self.features.keys.numpy())[own.col]
        cells = own.data, (self.labels.numpy()[own.row], columns)
        return scipy.sparse.csr_array(cells, (num_labels, features.size))

    def propose(self, batch: Batch) -> tf.Tensor:
        rises, places = tf.math.top_k(self._terms(batch), min(_PROPOSED, self.labels.shape[0]))
        return tf.where(rises > _LEAST_RISE, tf.gather(self.labels.value, places), -1)

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        rows = self._rows(candidates.labels)
        return {"score": tf.gather(self._terms(batch), rows, batch_dims=1)}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        def slopes(found: tf.SparseTensor) -> tf.Tensor:
            entries, rows, weights = self.index.matches(found.indices[:, 1])
            asked = tf.gather(self._rows(labels), tf.gather(found.indices[:, 0], entries))
            terms = tf.where(asked == rows[:, tf.newaxis], weights[:, tf.newaxis], 0.0)
            return tf.math.unsorted_segment_sum(terms, entries, tf.size(found.values))

        return {"score": self.features.evidence(batch, slopes)}

    def _rows(self, labels: tf.Tensor) -> tf.Tensor:
        rows = look_up(self.labels.value, tf.reshape(labels, [-1])) % self.labels.shape[0]
        return tf.reshape(rows, tf.shape(labels))

    def _terms(self, batch: Batch) -> tf.Tensor:
        def add_up() -> tf.Tensor:
            found = self.features.of(batch)
            entries, rows, weights = self.index.matches(found.indices[:, 1])
            texts, values = (tf.gather(x, entries) for x in (found.indices[:, 0], found.values))
            return summed(values * weights, texts, rows, batch.size, self.labels.shape[0])

        return batch.once(self, add_up)
