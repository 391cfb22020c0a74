"""The parts that only a model of format 2 has. They score and explain, and are never fitted."""

from collections.abc import Mapping
from typing import Any

import tensorflow as tf

from keras_capsmlc.labels import Labels
from keras_capsmlc.pipeline.correction import ABSENT, HierarchyRule, best_in_groups
from keras_capsmlc.pipeline.label_counts import ALL_SCORED
from keras_capsmlc.sources.names.names_source import Names
from keras_capsmlc.sources.source import Candidates, Source
from keras_capsmlc.support.postings import Postings
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.tf_idf import TfIdf

_POWER, _SHARPNESS, _MIDDLE, _PROPOSED, _FAR = 1.5, 2.0, 4.0, 96, 1e4


class StoredTexts(Source):
    """Kernel ridge regression on the training texts' tf-idf rows, with the kernel `cos^1.5`."""

    def __init__(self, features: dict[str, Any], entries: int, texts: int, num_labels: int) -> None:
        super().__init__(features=features, entries=entries, texts=texts, num_labels=num_labels)
        self.features = TfIdf(**features)
        self.index = Postings(self.features.size, entries)
        self.coefficients = self._table((texts, num_labels))

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        cosines = self.index.products(self.features.of(batch), self.coefficients.shape[0])
        scores = tf.matmul(cosines**_POWER, self.coefficients.value)
        return {"score": tf.gather(scores, candidates.labels, batch_dims=1) - _MIDDLE}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        def slopes(found: tf.SparseTensor) -> tf.Tensor:
            coefficients = tf.gather(tf.transpose(self.coefficients.value), labels)
            cosines = self.index.products(found, self.coefficients.shape[0])
            nearness = cosines[:, tf.newaxis] ** (_POWER - 1)
            weights = tf.transpose(coefficients * nearness, [0, 2, 1])  # [batch, stored, k]
            entries, rows, values = self.index.matches(found.indices[:, 1])
            texts = tf.cast(tf.gather(found.indices[:, 0], entries), tf.int32)
            terms = values[:, tf.newaxis] * tf.gather_nd(weights, tf.stack([texts, rows], 1))
            return tf.math.unsorted_segment_sum(terms, entries, tf.size(found.values))

        return {"score": self.features.evidence(batch, slopes)}


class StoredStates(Source):
    """The same on their mean states, with the kernel `exp(2 (cos - 1))`."""

    def __init__(self, centres: int, width: int, num_labels: int) -> None:
        super().__init__(centres=centres, width=width, num_labels=num_labels)
        self.centres = self._table((centres, width))
        self.coefficients = self._table((centres, num_labels))

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        scores = tf.matmul(self._likeness(batch), self.coefficients.value)
        return {"score": tf.gather(scores, candidates.labels, batch_dims=1) - _MIDDLE}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        coefficients = tf.gather(tf.transpose(self.coefficients.value), labels)
        weights = _SHARPNESS * coefficients * self._likeness(batch)[:, tf.newaxis]
        return {"score": batch.pooled_to_words(tf.tensordot(weights, self.centres.value, 1))}

    def _likeness(self, batch: Batch) -> tf.Tensor:
        cosines = tf.matmul(batch.pooled, self.centres.value, transpose_b=True)
        return tf.exp(_SHARPNESS * (cosines - 1))


class TextlessLabels(Source):
    """Gives log-odds to the labels from `first` on, by their names beside some `reference` ones."""

    def __init__(self, first: int, names: Mapping[str, Any], reference: Mapping[str, Any]) -> None:
        super().__init__(first=first, names=names, reference=reference)
        count, outputs = names["spelling"][0], 3 if names["meaning"] else 1
        self.first, self.num_labels = first, first + count
        self.names = Names(**names, proposed=_PROPOSED if count > ALL_SCORED else 0)
        self.reference = Names(**reference)
        self.kernel = self._table((2 * outputs + 2,))
        self.rates, self.in_reference = self._table((count,)), self._table((count,))

    def propose(self, batch: Batch) -> tf.Tensor | None:
        labels = self.names.propose(batch)
        return None if labels is None else labels + self.first

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        labels, count = tf.maximum(candidates.labels - self.first, 0), self.reference.num_labels
        every = tf.broadcast_to(tf.range(count), [batch.size, count])
        own, others = (
            _stacked(names.score(batch, Candidates(which, None)))
            for names, which in ((self.names, labels), (self.reference, every))
        )
        rates, counted = (
            tf.gather(weight.value, labels)[..., tf.newaxis]
            for weight in (self.rates, self.in_reference)
        )
        # The log-softmax over the reference labels and this one, which must be counted once.
        total = tf.reduce_logsumexp(others, axis=1, keepdims=True)
        relative = own - total - tf.nn.softplus(own - _FAR * counted - total)
        terms = tf.concat([own, relative, tf.math.log(count * rates), tf.ones_like(rates)], -1)
        return {"score": tf.reduce_sum(terms * self.kernel, axis=-1)}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        found = self.names.evidence(batch, tf.maximum(labels - self.first, 0))
        slopes = tf.reduce_sum(tf.reshape(self.kernel[:-2], [2, -1]), axis=0)
        return {"score": tf.reduce_sum(_stacked(found) * slopes, axis=-1)}


def _stacked(outputs: Mapping[str, tf.Tensor]) -> tf.Tensor:
    """Returns those of the outputs of `Names` that this format had."""
    return tf.stack([outputs[x] for x in ("spelling", "whole", "pieces") if x in outputs], axis=-1)


class CappedHierarchyRule(HierarchyRule):
    """Holds each label from `trained` on below its trained ancestors, and never the reverse."""

    def __init__(self, labels: Labels, method: str, trained: int) -> None:
        super().__init__(labels, method)
        self._trained = trained

    def _lowered(
        self, logits: tf.Tensor, lineage: tf.Tensor, group: tf.Tensor, is_binding: Any = True
    ) -> tf.Tensor:
        is_trained = lineage < self._trained
        logits = super()._lowered(logits, lineage, group, is_trained)
        above = best_in_groups(tf.where(is_trained[..., 0], logits, ABSENT), group)
        cap = tf.reduce_min(tf.where(is_trained, above, -ABSENT), axis=-1)
        return tf.where(is_trained[..., 0], logits, tf.minimum(logits, cap))


KINDS = {"stored_texts": StoredTexts, "stored_states": StoredStates, "textless": TextlessLabels}
