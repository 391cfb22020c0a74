from typing import Any, Self

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.sources.source import Candidates, Source
from keras_capsmlc.support.look_up import look_up
from keras_capsmlc.support.postings import Postings
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.tf_idf import TfIdf

_PROPOSED = 16
# A label is proposed if its log-odds rise by this much.
_LEAST_RISE = 0.5


class UpdateTerm(Source):
    """What incremental updates add to a model: a sparse linear term of each label's log-odds.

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
        rows = self._rows(labels)
        return {"score": self.features.evidence(batch, lambda x: self.index.values_at(x, rows))}

    def _rows(self, labels: tf.Tensor) -> tf.Tensor:
        rows = look_up(self.labels.value, tf.reshape(labels, [-1])) % self.labels.shape[0]
        return tf.reshape(rows, tf.shape(labels))

    def _terms(self, batch: Batch) -> tf.Tensor:
        count = self.labels.shape[0]
        return batch.once(self, lambda: self.index.products(self.features.of(batch), count))
