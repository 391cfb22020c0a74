import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import tensorflow as tf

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
        ids, floats = (tf.TensorSpec([None, None], dtype) for dtype in (tf.int32, tf.float32))
        signature: Any = (ids, tf.TensorSpec([None, self.split.labels.shape[1]]))
        if self.split.shortlist is not None:
            text = ids
            if self.split.states is not None:
                text = tf.TensorSpec([None, None, self.split.states.shape[1]])
            signature = ((text, ids, floats), tf.TensorSpec([None, None, 2]))
        dataset = tf.data.Dataset.from_generator(
            lambda: self.generate(epoch), output_signature=signature
        )
        options = tf.data.Options()
        # Each worker takes its part of every batch.
        options.experimental_distribute.auto_shard_policy = (
            tf.data.experimental.AutoShardPolicy.DATA
        )
        known_length = tf.data.experimental.assert_cardinality(self.steps)
        return dataset.apply(known_length).prefetch(4).with_options(options)

    def generate(self, epoch: int) -> Iterator[tuple[Any, np.ndarray]]:
        assert self.split.tokens is not None
        random = np.random.default_rng([self.seed, epoch])
        order = random.permutation(len(self.split))
        groups = np.arange(len(order)) // (self.size * _BATCHES_SORTED_TOGETHER)
        order = order[np.lexsort((self.split.tokens.lengths[order], groups))]
        for step in random.permutation(self.steps):
            rows = order[step * self.size : (step + 1) * self.size]
            tokens = self._drop_words(self.split.tokens.padded(rows), random)
            if self.split.shortlist is None:
                yield tokens, self.split.labels[rows].toarray()
            else:
                candidates, scores, targets = self._candidates(rows, random)
                yield (self.split.network_input(tokens), candidates, scores), targets

    def _drop_words(self, tokens: np.ndarray, random: np.random.Generator) -> np.ndarray:
        lengths = np.count_nonzero(tokens, axis=1, keepdims=True)
        rate = self.recipe.word_dropout * np.minimum(lengths / _FULL_DROPOUT_LENGTH, 1)
        kept = (tokens > 0) & (random.random(tokens.shape) >= rate)
        lengths = kept.sum(axis=1, keepdims=True)
        # Few distinct lengths let the matrix library reuse its compiled kernels.
        width = min(math.ceil(max(lengths.max(), 1) / 4) * 4, self.recipe.max_length)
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
            count = math.ceil(labels.shape[1] / 3)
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
