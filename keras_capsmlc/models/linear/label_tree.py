import dataclasses
from collections.abc import Callable, Iterable
from functools import partial
from typing import Annotated, Any, Self

import keras
import numpy as np
import scipy.sparse
import tensorflow as tf
from joblib import Parallel, delayed

from keras_capsmlc.models.linear.clusters import cluster_labels
from keras_capsmlc.models.linear.fitting import COSTS, USUAL_COST, fit_block, search_cost
from keras_capsmlc.models.linear.sparse_blocks import Block, SparseBlocks
from keras_capsmlc.models.ranker import Examples, Ranker
from keras_capsmlc.support.checks import require_memory
from keras_capsmlc.support.options import AtLeast

# A margin of the squared hinge, times this, is about the log-odds.
LOG_ODDS = 4.0
_ABSENT = -30.0
# A cluster has few of the texts, so its best cost is about this many times the first layer's.
_WITHIN_CLUSTERS = 2
# A flat solver holds a number for each label and each text or feature. This many are 2 GB.
_MOST_FLAT_CELLS = 500_000_000


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class LabelTree(Ranker):
    """Adaptive routing on tf-idf n-grams: a sparse linear SVM for each label.

    Up to `flat_labels` labels are all scored, memory allowing. More are clustered; a first layer
    scores the clusters, and only the labels of the best `beam` clusters are scored, by models
    trained within their cluster. A label's probability is then the product of the two.
    The clusters are fitted through joblib, so `joblib.parallel_config` can spread them.

    Args:
        num_labels: The number of labels.
        leaves: The sizes of the labels' `SparseBlocks`.
        root: The sizes of the clusters' `SparseBlocks`, or None with one cluster.
        beam: The clusters searched for each text.
        kept: The most labels that `rank` returns from them.
    """

    is_linear = True
    given_by_source = ("names",)

    def __init__(
        self,
        num_labels: int,
        leaves: dict[str, int],
        root: dict[str, int] | None,
        beam: int,
        kept: int,
    ) -> None:
        super().__init__(dtype="float32")
        self.num_labels, self.beam, self.kept = num_labels, beam, kept
        shape = (leaves["blocks"], leaves["width"])
        self.label_at = self.add_weight(shape, "zeros", "int32", trainable=False)
        self.place_of = self.add_weight((num_labels,), "zeros", "int32", trainable=False)
        self.leaves = SparseBlocks(**leaves)
        self.root = SparseBlocks(**root) if root else None
        self.built = True

    @classmethod
    def fit(
        cls,
        training: Examples,
        validation: Examples | None,
        seed: int,
        track: Callable[[list[Any], str], Iterable[Any]],
        cost: Annotated[float | None, AtLeast(1e-6)] = None,
        max_weights: int = 60_000_000,
        flat_labels: int = 1_000,
        cluster_size: int = 128,
        beam: int = 16,
        kept: int = 100,
        names: scipy.sparse.csr_array | None = None,
        **_: Any,
    ) -> Self:
        """Fits the tree, choosing the SVMs' `cost` on validation unless it is given.

        The weights are drawn towards `names`, which is `[labels, features]`, so a label with few
        texts still answers to the words of its name.

        Args:
            cost: The SVMs' `C`.
            max_weights: The most weights that are kept.
            flat_labels: More labels than this are clustered.
            cluster_size: The most labels in a cluster.
            beam: The clusters searched for each text.
            kept: The most labels that are ranked from those.
        """
        (texts, features), num_labels = training.features.shape, training.labels.shape[1]
        costs = (cost or USUAL_COST,) if cost or validation is None else COSTS
        fits = (texts + features) * num_labels <= _MOST_FLAT_CELLS or num_labels <= cluster_size
        flat = num_labels <= flat_labels and fits
        groups = [np.arange(num_labels)] if flat else cluster_labels(training, cluster_size, seed)
        width = num_labels if flat else len(groups)
        require_memory(
            0,
            "The linear layer's solver",
            "Lower `max_features` or `flat_labels`, or raise `cluster_size`.",
            activations=2 * (texts + features) * width,
        )

        root = None
        if names is None:
            names = scipy.sparse.csr_array((num_labels, features), dtype=np.float32)
        if flat:
            start = _from_names(names)
            blocks = [search_cost(training, validation, seed, max_weights, track, costs, start)[0]]
        else:
            members = _members(groups)
            coarse, held = (
                each and dataclasses.replace(each, labels=each.labels @ members > 0)
                for each in (training, validation)
            )
            assert coarse is not None
            start = _from_names((members.T @ names).minimum(names.max() / 2))
            top, chosen = search_cost(coarse, held, seed, max_weights // 4, track, costs, start)
            root = SparseBlocks.of([top])
            by_label = training.labels.tocsc()
            settings = cost or _WITHIN_CLUSTERS * chosen, seed, max_weights * 3 // 4 // len(groups)
            # A cluster's texts are copied out only when its task is about to start. Given them as
            # arguments, joblib would scatter them to a Dask worker, and lose them if that died.
            tasks = (
                partial(fit_block, _within(training, by_label[:, group]), names[group], *settings)
                for group in track(groups, "Label clusters")
            )
            blocks = Parallel()(delayed(task)() for task in tasks)

        leaves = SparseBlocks.of(blocks)
        padded = [np.pad(g, (0, leaves.width - len(g)), constant_values=-1) for g in groups]
        label_at = np.stack(padded)
        place_of = np.argsort(label_at.reshape(-1))[-num_labels:]
        tree = cls(
            num_labels,
            leaves.get_config(),
            root and root.get_config(),
            min(beam, len(groups)),
            kept,
        )
        tree.set_weights(
            [label_at, place_of, *leaves.get_weights(), *(root.get_weights() if root else [])]
        )
        return tree

    def rank(self, features: tf.SparseTensor) -> tuple[tf.Tensor, tf.Tensor]:
        first = tf.zeros([features.dense_shape[0], 1], tf.int32)
        if self.root is None:
            scores = LOG_ODDS * self.leaves.margins(features, first)[:, 0]
            scores, labels = tf.math.top_k(scores, self.num_labels)
            return labels, scores

        outer, clusters = tf.math.top_k(self.root.margins(features, first)[:, 0], self.beam)
        outer = -LOG_ODDS * outer[..., tf.newaxis]
        inner = -LOG_ODDS * self.leaves.margins(features, clusters)
        # The log-odds of σ(a) σ(b) is -log(exp(-a) + exp(-b) + exp(-a - b)).
        joint = -(inner + tf.nn.softplus(outer + tf.nn.softplus(-inner)))
        width = self.beam * self.leaves.width
        labels = tf.reshape(tf.gather(self.label_at.value, clusters), [-1, width])
        joint = tf.where(labels >= 0, tf.reshape(joint, [-1, width]), tf.float32.min)
        scores, places = tf.math.top_k(joint, min(self.kept, width))
        return tf.gather(labels, places, batch_dims=1), tf.maximum(scores, _ABSENT)

    def slopes(self, features: tf.SparseTensor, labels: tf.Tensor) -> tf.Tensor:
        """Returns `[entries, n]`: each feature's weight for its text's `[batch, n]` labels.

        With clusters, it is the mean of the weights for the label and for its cluster.
        """
        places = tf.gather(self.place_of.value, labels)
        clusters, columns = places // self.leaves.width, places % self.leaves.width
        weights = self.leaves.weights_at(features, clusters, columns)
        if self.root is not None:
            weights = (weights + self.root.weights_at(features, 0 * clusters, clusters)) / 2
        return LOG_ODDS * weights

    def get_config(self) -> dict[str, Any]:
        return {
            "num_labels": self.num_labels,
            "leaves": self.leaves.get_config(),
            "root": self.root and self.root.get_config(),
            "beam": self.beam,
            "kept": self.kept,
        }


def _from_names(names: scipy.sparse.csr_array) -> Block:
    """Returns the weights from which the SVMs start."""
    weights, bias = names.T.astype(np.float32), np.zeros(names.shape[0], np.float32)
    return Block(weights.tocoo(), bias)


def _members(groups: list[np.ndarray]) -> scipy.sparse.csr_array:
    """Returns `[labels, clusters]`: 1 for each label's cluster."""
    clusters = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    return scipy.sparse.csr_array((np.ones(len(clusters)), (np.concatenate(groups), clusters)))


def _within(examples: Examples, labels: scipy.sparse.csc_array) -> Examples:
    """Keeps the texts that have any of these labels."""
    texts = np.unique(labels.indices)
    return Examples(examples.features, labels.tocsr(), examples.weights).take(texts)
