import dataclasses
import math
from typing import Any

import numpy as np
import tensorflow as tf

from keras_capsmlc.sources.job import Split
from keras_capsmlc.sources.network.network_inputs import Inputs
from keras_capsmlc.sources.network.network_options import NetworkOptions

_LARGEST_BATCH = 512
_BATCHES_SORTED_TOGETHER = 50
# A text shorter than this loses a smaller share of its words: it has none to spare.
_FULL_DROPOUT_LENGTH = 60


@dataclasses.dataclass(frozen=True)
class Batches:
    """An epoch's training batches, read from disk through `tf.data`.

    Texts of like length share a batch. The batches depend on the seed and the epoch alone, so a
    resumed run and every worker see the same ones.

    Attributes:
        fixed_places: Among this many first words, one that is dropped leaves a gap.
    """

    split: Split
    inputs: Inputs
    options: NetworkOptions
    seed: int
    fixed_places: int = 0

    @property
    def size(self) -> int:
        size, most = self.options.batch_size, self.options.max_steps
        while most and len(self.split) > most * size and size < _LARGEST_BATCH:
            size *= 2
        return size

    @property
    def steps(self) -> int:
        return math.ceil(len(self.split) / self.size)

    def dataset(self, epoch: int, count: int = 1) -> tf.data.Dataset:
        """Returns the batches of `count` epochs, from that one on."""
        orders, turns = zip(*map(self._shuffled, range(epoch, epoch + count)), strict=True)
        weights = self.split.weights
        signature = (*self._signature(), *[tf.TensorSpec([None])] * (weights is not None))
        specs = tf.nest.flatten(signature)

        def read(number: np.int64) -> list[np.ndarray]:
            later, turn = divmod(int(number), self.steps)
            step = int(turns[later][turn])
            rows = orders[later][step * self.size : (step + 1) * self.size]
            arrays = self._batch(rows, np.random.default_rng([self.seed, epoch + later, step + 1]))
            return arrays if weights is None else [*arrays, weights[rows].astype(np.float32)]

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
        steps = tf.data.Dataset.range(count * self.steps)
        return (
            steps.map(tf.autograph.experimental.do_not_convert(load))
            .prefetch(4)
            .with_options(options)
        )

    def _shuffled(self, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        """Returns the order of the texts, in which like lengths meet, and that of its batches."""
        random = np.random.default_rng([self.seed, epoch])
        order = random.permutation(len(self.split))
        groups = np.arange(len(order)) // (self.size * _BATCHES_SORTED_TOGETHER)
        order = order[np.lexsort((self.inputs.tokens.lengths[order], groups))]
        return order, random.permutation(self.steps)

    def _signature(self) -> tuple[Any, Any]:
        """Returns the shapes of the inputs and of the targets."""
        return self.inputs.spec, tf.TensorSpec([None, self.split.labels.shape[1]])

    def _batch(self, rows: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
        """Returns the arrays of `_signature`, flat."""
        return [self._text(rows, random), self.split.labels[rows].toarray()]

    def _text(self, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Returns the network's input, with some words dropped."""
        tokens = self.inputs.tokens.padded(rows)
        lengths = np.count_nonzero(tokens, axis=1, keepdims=True)
        rate = self.options.word_dropout * np.minimum(lengths / _FULL_DROPOUT_LENGTH, 1)
        kept = (tokens > 0) & (random.random(tokens.shape) >= rate)
        fixed = (np.arange(tokens.shape[1]) < self.fixed_places) & (tokens > 0)
        tokens, kept = tokens * kept, kept | fixed
        lengths = kept.sum(axis=1, keepdims=True)
        # Few distinct lengths let the matrix library reuse its compiled kernels.
        longest = max(self.options.max_length, tokens.shape[1])
        width = min(math.ceil(max(lengths.max(), 1) / 4) * 4, longest)
        front = np.arange(width) < lengths
        packed = np.zeros(front.shape, np.int32)
        packed[front] = tokens[kept]
        return self.inputs.read(packed)
