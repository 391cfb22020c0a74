import math
from collections.abc import Callable, Iterable
from typing import Annotated, Any, Self

import keras
import numpy as np
import scipy.linalg
import scipy.sparse
import tensorflow as tf
from sklearn.preprocessing import normalize
from sklearn.utils import gen_batches
from sklearn.utils.extmath import randomized_svd

from keras_capsmlc.models.ranker import Examples, Ranker
from keras_capsmlc.models.recipe import Recipe
from keras_capsmlc.support.checks import require_memory
from keras_capsmlc.support.look_up import look_up, spans, sparse_product
from keras_capsmlc.support.options import AtLeast

_ROUNDS = 10  # Of each solver: k-means, singular value projection and ADMM.
_RANKED = 100
_LEAST_RIDGE = 1e-3  # Equal texts make the Gram matrix singular, and float32 needs a margin.
_TEXTS_AT_ONCE = 4_096


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class SLEEC(Ranker):
    """Local label embeddings and nearest neighbours (Bhatia et al. 2015).

    Each of several learners clusters the training texts. In a cluster with labels `Y` and tf-idf
    rows `X`, where `Ω` holds the pairs of texts whose labels are nearest neighbours, it finds

    - embeddings `Z` that minimise `|P_Ω(Y Yᵀ - Z Zᵀ)|²`, by singular value projection
    - regressors `V` that minimise `|Z - X V|² + ridge |V|² + sparsity |X V|₁`, by ADMM.

    A new text `x` goes to its nearest cluster, where the texts nearest to `x V` vote.

    `docs/baselines.md` lists the departures from the authors' work.

    Make one with `fit`. The constructor only sizes the weights.

    Args:
        num_features: The number of tf-idf features.
        num_labels: The number of labels.
        num_texts: The number of training texts.
        label_count: The number of their labels in all.
        learners: The number of clusterings.
        clusters: The number of clusters in each.
        rows: The number of pairs of a cluster and a feature that occurs in it.
        embedding_dim: The size of an embedding.
        neighbours: The number of texts that vote in each learner.

    Input shape: sparse `[batch, num_features]`. Output shapes: two of `[batch, at most 100]`.

    Example:

    >>> rows = scipy.sparse.csr_array(np.eye(2, dtype="float32"))
    >>> sleec = SLEEC.fit(Examples(rows, rows), Examples(rows, rows), 0, lambda items, _: items)
    >>> sleec.rank(tf.sparse.eye(2))[0].numpy().tolist()
    [[0, 1], [1, 0]]
    """

    def __init__(
        self,
        num_features: int,
        num_labels: int,
        num_texts: int,
        label_count: int,
        learners: int,
        clusters: int,
        rows: int,
        embedding_dim: int,
        neighbours: int,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.num_features = num_features
        self.num_labels = num_labels
        self.learners = learners
        self.clusters = clusters
        self.rows = rows
        self.embedding_dim = embedding_dim
        self.neighbours = neighbours

        def table(name: str, dtype: str, *shape: int) -> Any:
            return self.add_weight(
                shape, "zeros", dtype, trainable=False, autocast=False, name=name
            )

        self.centroids = table("centroids", "float32", num_features, learners * clusters)
        # A regressor has rows for its cluster's features alone, under the sorted keys
        # `cluster * num_features + feature`. The last row is zero, and stands for any other key.
        self.keys = table("keys", "int64", rows + 1)
        self.regressors = table("regressors", "float16", rows + 1, embedding_dim)
        # Cluster `c` owns the rows `member_splits[c]:member_splits[c + 1]` of the next two.
        self.member_splits = table("member_splits", "int64", learners * clusters + 1)
        self.members = table("members", "int64", learners * num_texts)
        self.embeddings = table("embeddings", "float32", learners * num_texts, embedding_dim)
        self.label_splits = table("label_splits", "int64", num_texts + 1)
        self.label_ids = table("label_ids", "int64", label_count)
        self.prior = table("prior", "float32", num_labels)
        self.built = True

    @classmethod
    def fit(  # type: ignore[override]
        cls,
        training: Examples,
        validation: Examples | None,
        seed: int,
        track: Callable[[list[Any], str], Iterable[Any]],
        learners: int = 3,
        cluster_size: int = 2_000,
        embedding_dim: int = 50,
        neighbours: int = 15,
        ridge: Annotated[float, AtLeast(_LEAST_RIDGE)] = 1.0,
        sparsity: float = 0.01,
    ) -> Self:
        """Returns the fitted ranker.

        Args:
            training: The texts to learn from, which are also the voters.
            validation: Not used.
            seed: For the clusterings.
            track: Shows a loop's progress.
            learners: The number of clusterings.
            cluster_size: The most texts in the mean cluster.
            embedding_dim: The size of an embedding.
            neighbours: The number of texts that vote, and of each text's pairs in `Ω`.
            ridge: The weight of the penalty on the regressors.
            sparsity: The weight of the penalty on the regressed embeddings.
        """
        features = training.features.astype(np.float32)
        labels = training.labels.astype(np.float32)
        labels.eliminate_zeros()
        (num_texts, num_features), num_labels = features.shape, labels.shape[1]
        clusters = math.ceil(num_texts / cluster_size)
        fixed = learners * (clusters * num_features + num_texts * embedding_dim)
        require_memory(fixed, "SLEEC", "Lower `learners`, `embedding_dim` or `max_features`.")

        random = np.random.default_rng(seed)
        centroids, groups = [], []
        for _ in track(list(range(learners)), "Clustering"):
            centres, nearest = _cluster(features, clusters, random)
            centroids.append(centres)
            groups += [np.flatnonzero(nearest == cluster) for cluster in range(clusters)]
        used = [np.unique(features[group].indices).astype(np.int64) for group in groups]
        rows = sum(map(len, used))
        require_memory(
            fixed + rows * embedding_dim // 2,
            "SLEEC",
            "Lower `cluster_size`, `learners` or `embedding_dim`.",
            activations=6 * max(map(len, groups)) ** 2,
        )

        regressors, embeddings = [], []
        for group, columns in track(list(zip(groups, used, strict=True)), "Embedding clusters"):
            if len(group):
                local = features[group][:, columns]
                targets = _embed(labels[group], embedding_dim, neighbours, random)
                regressors.append(_regress(local, targets, ridge, sparsity).astype(np.float16))
                embeddings.append(normalize(local @ regressors[-1].astype(np.float32)))

        sizes = num_features, num_labels, num_texts, labels.nnz, learners, clusters, rows
        ranker = cls(*sizes, embedding_dim, neighbours)
        keys = [cluster * num_features + columns for cluster, columns in enumerate(used)]
        ranker.centroids.assign(np.hstack(centroids))
        ranker.keys.assign(np.concatenate([*keys, [np.iinfo(np.int64).max]]))
        ranker.regressors.assign(np.vstack([*regressors, np.zeros(embedding_dim, np.float16)]))
        ranker.member_splits.assign(np.cumsum([0, *map(len, groups)]))
        ranker.members.assign(np.concatenate(groups))
        ranker.embeddings.assign(np.vstack(embeddings))
        ranker.label_splits.assign(labels.indptr)
        ranker.label_ids.assign(labels.indices)
        ranker.prior.assign((labels.sum(axis=0) + 1) / (num_texts + 2))
        return ranker

    def rank(self, features: tf.SparseTensor) -> tuple[tf.Tensor, tf.Tensor]:
        texts = features.dense_shape[0]
        clusters = self._nearest_clusters(features)
        voters, weights = tf.map_fn(
            self._nearest_texts,
            (tf.reshape(clusters, [-1]), self._project(features, clusters)),
            fn_output_signature=(
                tf.TensorSpec([self.neighbours], tf.int64),
                tf.TensorSpec([self.neighbours], tf.float32),
            ),
        )
        each = self.learners * self.neighbours
        voters, weights = tf.reshape(voters, [-1]), tf.reshape(weights, [-1]) / self.learners
        splits = self.label_splits.value
        voter_of, ballots = spans(tf.gather(splits, voters), tf.gather(splits, voters + 1))
        votes = tf.scatter_nd(
            tf.stack([voter_of // each, tf.gather(self.label_ids.value, ballots)], axis=1),
            tf.gather(weights, voter_of),
            tf.stack([texts, self.num_labels]),
        )
        total = tf.reduce_sum(tf.reshape(weights, [-1, each]), axis=1, keepdims=True)
        support, labels = tf.math.top_k(votes + self.prior.value, min(_RANKED, self.num_labels))
        # Rounding can use up the prior's margin for a label that every text has.
        return labels, tf.math.log(support / tf.maximum(total + 1.0 - support, 1e-6))

    def _nearest_clusters(self, features: tf.SparseTensor) -> tf.Tensor:
        """Returns each text's `[batch, learners]` clusters, numbered through all the learners."""
        splits = self.member_splits.value
        entries = features.indices, features.values, features.dense_shape[0]
        cosines = sparse_product(*entries, tf.convert_to_tensor(self.centroids.value))
        cosines = tf.where(splits[1:] > splits[:-1], cosines, -2.0)
        nearest = tf.argmax(tf.reshape(cosines, [-1, self.learners, self.clusters]), axis=-1)
        return nearest + self.clusters * tf.range(self.learners, dtype=tf.int64)

    def _project(self, features: tf.SparseTensor, clusters: tf.Tensor) -> tf.Tensor:
        """Returns the `[batch * learners, embedding_dim]` directions of `x V`."""
        text_of, columns = features.indices[:, 0], features.indices[:, 1:]
        wanted = tf.gather(clusters, text_of) * self.num_features + columns
        found = look_up(self.keys.value, tf.reshape(wanted, [-1]))
        found = tf.reshape(tf.where(found < 0, self.rows, found), [-1, self.learners])
        terms = tf.cast(tf.gather(self.regressors.value, found), tf.float32)
        terms *= features.values[:, tf.newaxis, tf.newaxis]
        sums = tf.math.unsorted_segment_sum(terms, text_of, features.dense_shape[0])
        return tf.math.l2_normalize(tf.reshape(sums, [-1, self.embedding_dim]), axis=1)

    def _nearest_texts(self, query: tuple[tf.Tensor, tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the voters in one cluster for one direction, and their weights."""
        cluster, direction = query
        start, end = tf.unstack(tf.gather(self.member_splits.value, [cluster, cluster + 1]))
        own = tf.range(start, end)
        cosines = tf.linalg.matvec(tf.gather(self.embeddings.value, own), direction)
        # Voters of no weight fill up a cluster that has too few texts.
        spare = [[0, self.neighbours]]
        weights, places = tf.math.top_k(tf.pad(tf.nn.relu(cosines), spare), self.neighbours)
        return tf.gather(self.members.value, tf.gather(tf.pad(own, spare), places)), weights


def _cluster(
    features: scipy.sparse.csr_array, clusters: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Returns spherical k-means' `[features, clusters]` centroids, and each text's cluster."""
    texts = features.shape[0]
    nearest = random.permutation(texts) % clusters
    for _ in range(_ROUNDS):
        membership = scipy.sparse.csr_array(
            (np.ones(texts, np.float32), (nearest, np.arange(texts))), shape=(clusters, texts)
        )
        centroids = np.ascontiguousarray(normalize((membership @ features).toarray()).T)
        parts = gen_batches(texts, _TEXTS_AT_ONCE)
        nearest = np.concatenate([(features[part] @ centroids).argmax(axis=1) for part in parts])
    return centroids, nearest


def _embed(
    labels: scipy.sparse.csr_array, dim: int, neighbours: int, random: np.random.Generator
) -> np.ndarray:
    """Returns `[texts, dim]` embeddings that keep the cosines between neighbours' labels."""
    texts = labels.shape[0]
    embeddings = np.zeros((texts, dim), np.float32)
    if not labels.nnz:
        return embeddings
    labels = normalize(labels[:, np.unique(labels.indices)])
    rank = min(dim, *labels.shape)
    left, values, _ = randomized_svd(labels, rank, random_state=random.integers(2**31))
    factor = left * values
    if rank < min(labels.shape):  # Otherwise the SVD already keeps every cosine.
        factor = _project_singular_values(factor, _neighbour_cosines(labels, neighbours))
    embeddings[:, :rank] = factor
    return embeddings


def _neighbour_cosines(labels: scipy.sparse.csr_array, neighbours: int) -> scipy.sparse.coo_array:
    """Returns `P_Ω(Y Yᵀ)`, with an entry for each pair in the symmetric `Ω`, even if it is 0."""
    cosines = (labels @ labels.T).toarray()
    count = min(neighbours, len(cosines) - 1)
    is_pair = np.eye(len(cosines), dtype=bool)
    np.put_along_axis(is_pair, np.argpartition(-cosines, count)[:, : count + 1], True, axis=1)
    pairs = np.nonzero(is_pair | is_pair.T)
    return scipy.sparse.coo_array((cosines[pairs], pairs), shape=cosines.shape)


def _project_singular_values(factor: np.ndarray, known: scipy.sparse.coo_array) -> np.ndarray:
    """Repeats `Z Zᵀ ← the nearest matrix of its rank to Z Zᵀ + P_Ω(known - Z Zᵀ)`."""
    rank, errors = factor.shape[1], known.copy()
    for _ in range(_ROUNDS):
        errors.data = known.data - np.einsum("pd,pd->p", factor[known.row], factor[known.col])
        # The eigenvectors are sought near the last ones, which avoids a [texts, texts] matrix.
        basis = np.linalg.qr(np.hstack([factor, errors @ factor]))[0]
        inside = basis.T @ factor
        values, vectors = np.linalg.eigh(inside @ inside.T + basis.T @ (errors @ basis))
        factor = basis @ vectors[:, -rank:] * np.sqrt(np.maximum(values[-rank:], 0))
    return factor


def _regress(
    features: scipy.sparse.csr_array, targets: np.ndarray, ridge: float, sparsity: float
) -> np.ndarray:
    """Returns the `V` that minimises `|targets - X V|² + ridge |V|² + sparsity |X V|₁`."""
    # ADMM ties `X V` to a copy that bears the L1 term, with a weight of 1. Each round is then a
    # ridge regression, solved in the dual because a cluster has fewer texts than features.
    gram = (features @ features.T).toarray()
    gram[np.diag_indices_from(gram)] += ridge / 2
    cholesky = scipy.linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
    copy, debt = targets, np.zeros_like(targets)
    for _ in range(_ROUNDS):
        goal = (targets + copy - debt) / 2
        dual = scipy.linalg.cho_solve(cholesky, goal, check_finite=False)
        shifted = goal - ridge / 2 * dual + debt
        debt = np.clip(shifted, -sparsity / 2, sparsity / 2)
        copy = shifted - debt
    return features.T @ dual


RECIPES = {"default": Recipe.of_ranker(SLEEC, learners=5, max_features=50_000)}
