"""Texts as a network reads them, and their batches."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.fitting.network_options import NetworkOptions
from keras_capsmlc.support.spool import Rows
from keras_capsmlc.support.threads import overlapped
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.vocabulary import Vocabulary

_LARGEST_BATCH = 512
_BATCHES_SORTED_TOGETHER = 20
# A text shorter than this loses a smaller share of its words: it has none to spare.
_FULL_DROPOUT_LENGTH = 60


@dataclasses.dataclass(frozen=True)
class Inputs:
    """Texts as a network reads them.

    Attributes:
        tokens: Each text's token ids.
        table: With an encoder, the states that `tokens` are rows of.
    """

    tokens: Rows
    table: np.ndarray | None = None

    @classmethod
    def of(cls, texts: Texts, vocabulary: Vocabulary | None) -> Self:
        """Gives the words their ids or, with no vocabulary, takes their states."""
        if vocabulary is None:
            assert texts.states is not None
            return cls(texts.states.tokens, texts.states.table)
        tokens, runs = Rows(np.int32), texts.in_order()
        for ids in overlapped(lambda x: vocabulary.encode(x)[0].numpy(), runs, at_once=2):
            tokens.append(ids[ids > 0], np.count_nonzero(ids, axis=1))
        return cls(tokens.finish())

    @property
    def spec(self) -> tf.TensorSpec:
        """The shape of what `read` returns."""
        if self.table is None:
            return tf.TensorSpec([None, None], tf.int32)
        return tf.TensorSpec([None, None, self.table.shape[1]])

    def read(self, tokens: np.ndarray) -> np.ndarray:
        """Returns the network's input for `[batch, length]` tokens."""
        return tokens if self.table is None else self.table[tokens].astype(np.float32)


@dataclasses.dataclass(frozen=True)
class Batches:
    """Batches that are read from disk through `tf.data`. Texts of like length share one.

    The batches depend on the seed and the epoch alone, so a resumed run and every worker see the
    same ones.

    Attributes:
        inputs: The texts.
        options: The batch's size, and the words that training drops.
        labels: `[texts, labels]`, of which only a batch's rows are ever dense.
        weights: `[texts]`, where not all count as one.
        seed: For the order, and the dropped words.
    """

    inputs: Inputs
    options: NetworkOptions
    labels: scipy.sparse.csr_array | None = None
    weights: np.ndarray | None = None
    seed: int = 0

    @property
    def size(self) -> int:
        """The texts in a batch."""
        size, most = self.options.batch_size, self.options.max_steps
        while most and len(self.inputs.tokens) > most * size and size < _LARGEST_BATCH:
            size *= 2
        return size

    @property
    def steps(self) -> int:
        """The batches in an epoch."""
        return math.ceil(len(self.inputs.tokens) / self.size)

    @property
    def by_length(self) -> np.ndarray:
        """The order of the texts in `whole`."""
        return np.argsort(self.inputs.tokens.lengths, kind="stable")

    def whole(self) -> tf.data.Dataset:
        """Returns each text once, with all its words, to evaluate or to predict."""
        parts = self._parts(self.by_length)
        return self._dataset(self.steps, lambda step: (parts[step], None))

    def epochs(self, first: int, stop: int) -> tf.data.Dataset:
        """Returns the training batches of a range of epochs."""
        shuffled: dict[int, list[np.ndarray]] = {}

        def batch(number: int) -> tuple[np.ndarray, np.random.Generator]:
            epoch, step = divmod(first * self.steps + number, self.steps)
            if epoch not in shuffled:
                shuffled.clear()
                shuffled[epoch] = self._shuffled(epoch)
            return shuffled[epoch][step], np.random.default_rng([self.seed, epoch, step + 1])

        return self._dataset((stop - first) * self.steps, batch)

    def _shuffled(self, epoch: int) -> list[np.ndarray]:
        random = np.random.default_rng([self.seed, epoch])
        order = random.permutation(len(self.inputs.tokens))
        groups = np.arange(len(order)) // (self.size * _BATCHES_SORTED_TOGETHER)
        parts = self._parts(order[np.lexsort((self.inputs.tokens.lengths[order], groups))])
        return [parts[place] for place in random.permutation(self.steps)]

    def _parts(self, order: np.ndarray) -> list[np.ndarray]:
        return np.array_split(order, self.steps)  # Of even sizes, so that no batch is a stub.

    def _dataset(self, count: int, batch: Callable[[int], tuple[Any, Any]]) -> tf.data.Dataset:
        specs = [self.inputs.spec]
        if self.labels is not None:
            specs.append(tf.TensorSpec([None, self.labels.shape[1]]))
        if self.weights is not None:
            specs.append(tf.TensorSpec([None]))

        def read(number: np.int64) -> list[np.ndarray]:
            rows, random = batch(int(number))
            tokens = self.inputs.tokens.padded(rows)
            if random is not None:
                tokens = with_dropout(tokens, self.options.word_dropout, random)
            arrays = [self.inputs.read(tokens)]
            if self.labels is not None:
                arrays.append(self.labels[rows].toarray().astype(np.float32, copy=False))
            if self.weights is not None:
                arrays.append(self.weights[rows].astype(np.float32))
            return arrays

        def load(step: tf.Tensor) -> Any:
            parts = tf.nest.flatten(tf.numpy_function(read, [step], [x.dtype for x in specs]))
            return tuple(tf.ensure_shape(p, x.shape) for p, x in zip(parts, specs, strict=True))

        # Not `from_generator`: it makes glibc return freed memory at once, which slows every step.
        steps = tf.data.Dataset.range(count)
        return for_workers(steps.map(tf.autograph.experimental.do_not_convert(load)))


def for_workers(batches: tf.data.Dataset) -> tf.data.Dataset:
    """Reads ahead, and lets each worker take its part of every batch."""
    options = tf.data.Options()
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    return batches.prefetch(4).with_options(options)


def with_dropout(tokens: np.ndarray, rate: float, random: np.random.Generator) -> np.ndarray:
    """Drops some of `[batch, length]` tokens, and moves the rest to the front."""
    lengths = np.count_nonzero(tokens, axis=1, keepdims=True)
    rates = rate * np.minimum(lengths / _FULL_DROPOUT_LENGTH, 1)
    kept = (tokens > 0) & (random.random(tokens.shape) >= rates)
    lengths = kept.sum(axis=1, keepdims=True)
    # Few distinct lengths let the matrix library reuse its compiled kernels.
    front = np.arange(math.ceil(lengths.max(initial=1) / 4) * 4) < lengths
    packed = np.zeros(front.shape, np.int32)
    packed[front] = tokens[kept]
    return packed
