import dataclasses
import math
from typing import Any

import numpy as np
import tensorflow as tf

from keras_capsmlc.models.hypercaps_parts import LEAD
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.training.split import Split

_LARGEST_BATCH = 512
_BATCHES_SORTED_TOGETHER = 50
# A text shorter than this loses a smaller share of its words: it has none to spare.
_FULL_DROPOUT_LENGTH = 60
_UNLISTED = -30.0


@dataclasses.dataclass(frozen=True)
class Batches:
    """An epoch's training batches, read from disk through `tf.data`.

    Texts of like length share a batch. The batches depend on the seed and the epoch alone, so a
    resumed run and every worker see the same ones.
    """

    split: Split
    recipe: Recipe
    seed: int

    @property
    def size(self) -> int:
        size, most = self.recipe.batch_size, self.recipe.max_steps
        while most and len(self.split) > most * size and size < _LARGEST_BATCH:
            size *= 2
        return size

    @property
    def steps(self) -> int:
        return math.ceil(len(self.split) / self.size)

    def dataset(self, epoch: int) -> tf.data.Dataset:
        assert self.split.tokens is not None
        random = np.random.default_rng([self.seed, epoch])
        order = random.permutation(len(self.split))
        groups = np.arange(len(order)) // (self.size * _BATCHES_SORTED_TOGETHER)
        order = order[np.lexsort((self.split.tokens.lengths[order], groups))]
        signature = self._signature()
        specs = tf.nest.flatten(signature)

        def read(step: np.int64) -> list[np.ndarray]:
            rows = order[step * self.size : (step + 1) * self.size]
            return self._batch(rows, np.random.default_rng([self.seed, epoch, int(step) + 1]))

        def load(step: tf.Tensor) -> Any:
            parts = tf.numpy_function(read, [step], [spec.dtype for spec in specs])
            shaped = [tf.ensure_shape(p, spec.shape) for p, spec in zip(parts, specs, strict=True)]
            return tf.nest.pack_sequence_as(signature, shaped)

        options = tf.data.Options()
        # Each worker takes its part of every batch.
        options.experimental_distribute.auto_shard_policy = (
            tf.data.experimental.AutoShardPolicy.DATA
        )
        # Not `from_generator`: it makes glibc return freed memory at once, which slows every step.
        steps = tf.data.Dataset.from_tensor_slices(random.permutation(self.steps))
        return (
            steps.map(tf.autograph.experimental.do_not_convert(load))
            .prefetch(4)
            .with_options(options)
        )

    def _signature(self) -> Any:
        ids, states = tf.TensorSpec([None, None], tf.int32), self.split.states
        if self.split.shortlist is None:
            return ids, tf.TensorSpec([None, self.split.labels.shape[1]])
        text = ids if states is None else tf.TensorSpec([None, None, states.shape[1]])
        return (text, ids, tf.TensorSpec([None, None])), tf.TensorSpec([None, None, 2])

    def _batch(self, rows: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
        """Returns the arrays of `_signature`, flat."""
        assert self.split.tokens is not None
        text = self.split.network_input(self._drop_words(self.split.tokens.padded(rows), random))
        if self.split.shortlist is None:
            return [text, self.split.labels[rows].toarray()]
        return [text, *self._candidates(rows, random)]

    def _drop_words(self, tokens: np.ndarray, random: np.random.Generator) -> np.ndarray:
        lengths = np.count_nonzero(tokens, axis=1, keepdims=True)
        rate = self.recipe.word_dropout * np.minimum(lengths / _FULL_DROPOUT_LENGTH, 1)
        kept = (tokens > 0) & (random.random(tokens.shape) >= rate)
        if self.recipe.arguments.get("lead_gain"):  # There, a dropped word leaves a gap.
            tokens, kept = tokens * kept, kept | (np.arange(tokens.shape[1]) < LEAD) & (tokens > 0)
        lengths = kept.sum(axis=1, keepdims=True)
        # Few distinct lengths let the matrix library reuse its compiled kernels.
        longest = max(self.recipe.max_length, tokens.shape[1])
        width = min(math.ceil(max(lengths.max(), 1) / 4) * 4, longest)
        front = np.arange(width) < lengths
        packed = np.zeros(front.shape, np.int32)
        packed[front] = tokens[kept]
        return packed

    def _candidates(self, rows: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        """Extends the shortlists with the true labels that they miss, and random negatives."""
        assert self.split.shortlist is not None
        labels, scores = (part[rows] for part in self.split.shortlist)
        labels, num_labels = np.maximum(labels, 0), self.split.labels.shape[1]
        offsets = np.zeros(labels.shape)
        if unlisted := num_labels - labels.shape[1]:
            count = self.recipe.drawn_in_training
            drawn = random.integers(num_labels, size=(len(rows), count))
            texts, true = self.split.labels[rows].nonzero()
            missed = random.permutation(np.flatnonzero((labels[texts] != true[:, None]).all(1)))
            missed = missed[np.argsort(texts[missed], kind="stable")]
            texts, true = texts[missed], true[missed]
            slots = np.arange(len(texts)) - np.searchsorted(texts, texts)
            fits = slots < count
            drawn[texts[fits], slots[fits]] = true[fits]
            labels = np.hstack([labels, drawn])
            scores = np.hstack([scores, np.full(drawn.shape, _UNLISTED)])
            offsets = np.hstack([offsets, np.full(drawn.shape, math.log1p(unlisted / count))])
        targets = np.stack([self.split.hits(rows, labels), offsets], axis=-1)
        return labels.astype(np.int32), scores.astype(np.float32), targets.astype(np.float32)
