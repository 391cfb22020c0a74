"""An incremental update: a finished model learns more texts, without its earlier ones.

Its weights stay as they are, so it forgets nothing. A logistic regression on the new texts learns
what to add to its log-odds, and so changes a label only for texts like those that it got wrong.
A few texts change the weights of their rarest features, which few other texts have. The larger
their share of all that the model has seen, of a label or in all, the more they change the others'.
"""

import dataclasses
import functools
import math
from typing import Any

import numpy as np
import scipy.sparse
import scipy.special
import tensorflow as tf
from threadpoolctl import threadpool_limits

from keras_capsmlc.data.notices import listed, warn
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.pipeline.pipeline import Pipeline
from keras_capsmlc.pipeline.trained_model import TrainedModel, TrainingRecord
from keras_capsmlc.sources.split import Split, hits
from keras_capsmlc.sources.update_term import UpdateTerm
from keras_capsmlc.support.look_up import look_up
from keras_capsmlc.support.progress import Advance, Progress
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.ngrams import BIGRAMS, CHARACTERS, KINDS, WORDS, ngram_key
from keras_capsmlc.text.tf_idf import NgramRows, TfIdf
from keras_capsmlc.training.blanks import without_unlabelled
from keras_capsmlc.training.label_set import require_single_labels, with_parents
from keras_capsmlc.training.reading import Material, ReadTexts, read
from keras_capsmlc.training.stacking import scored
from keras_capsmlc.training.typos import refuse_typos
from keras_capsmlc.training.updating import updated

NAME = "corrections"
_COST, _SWEEPS, _TEXTS_AT_ONCE, _BLOCK = 40.0, 8, 1_000, 32
_RAREST, _BREADTH = 20, 3.0
_SHARES = (1.0, 0.6, 1.0)
_UNSCORED, _LEAST_DUAL, _MOST_WEIGHTS = -10.0, 0.1, 4_000_000


def with_texts(
    model: TrainedModel, material: Material, are_unlabelled: bool | None, progress: Progress
) -> TrainedModel:
    """Returns the model with the training texts learned too, and with any labels that are new.

    `are_unlabelled` says whether texts with no label wait for theirs. None decides for each.
    """
    texts = read(material._replace(validation=None), model.labels, False, progress)
    refuse_typos(texts, model.labels)
    knows = functools.partial(_knows, model.pipeline)
    texts = texts.hiding_lone_words(model.labels | texts.vocabulary, False, knows)
    texts = without_unlabelled(texts, are_unlabelled, progress)
    codes = dict.fromkeys([*texts.vocabulary.codes, *texts.training.codes])
    newer = texts.vocabulary.select(codes)
    if (hierarchy := _new_edges(model, texts)).edges:
        newer = with_parents(newer, hierarchy, "implied")
    model = updated(model, newer)
    pipeline = model.pipeline
    split = texts.training.numbered(model.labels)
    if model.single_label:
        require_single_labels(split, model.labels)
    split = split.encoded(pipeline.encoder, progress)
    progress.say(f"Learning from {len(split):,} texts.")
    parts = math.ceil(len(split) / _TEXTS_AT_ONCE)
    with progress.bar("Updating", total=len(split)) as bar:
        for part in range(parts):
            some = split.take(np.arange(part, len(split), parts))  # A file may be sorted by label.
            source = _term(pipeline, some, model.training, len(split), bar.update)
            pipeline = dataclasses.replace(pipeline, sources={**pipeline.sources, NAME: source})
    record = model.training.copy()
    record["texts"] += len(split)
    record["label_counts"] = (split.counts + record["label_counts"]).tolist()
    record["digests"] = [*record.get("digests", ()), *texts.set_digests]
    return dataclasses.replace(model, pipeline=pipeline, training=record)


def _knows(pipeline: Pipeline, keys: np.ndarray) -> np.ndarray:
    """Returns whether the model has each of these words' keys."""
    features = getattr(pipeline.sources.get(NAME) or pipeline.first[1], "features", None)
    if features is not None:
        return look_up(features.keys.value, ngram_key(keys, WORDS)).numpy() >= 0
    return np.isin(keys, _network_words(pipeline))


def _network_words(pipeline: Pipeline) -> np.ndarray:
    """Returns the keys of a network's word table. One that reads an encoder has none."""
    return np.asarray(getattr(pipeline.tokenizer, "keys", np.zeros(0, np.int64)))


def _new_edges(model: TrainedModel, texts: ReadTexts) -> Hierarchy:
    """Returns the texts' hierarchy, but for a known label's new parent that only they imply.

    A few paths such as `Fiction > Other` cannot show that `Other` never has another parent.
    """
    known = model.labels.hierarchy
    if not (known.edges and texts.hierarchy.edges):
        return texts.hierarchy
    column = {code: place for place, code in enumerate(texts.training.codes)}
    together = (texts.training.labels.T @ texts.training.labels).tocsr()

    def is_doubtful(parent: str, child: str) -> bool:
        if child not in model.labels or not {parent, child} <= column.keys():
            return False
        if parent in (*known.ancestors(child), *texts.vocabulary.hierarchy.parents(child)):
            return False
        return together[column[child], column[parent]] == together[column[child], column[child]]

    if doubtful := {edge for edge in texts.hierarchy.edges if is_doubtful(*edge)}:
        paths = listed(map(" > ".join, sorted(doubtful)))
        warn(
            f"The model's labels keep their parents, despite {paths}. To change them, give a "
            "vocabulary with a column `parent` as --labels."
        )
    return Hierarchy(set(texts.hierarchy.edges) - doubtful)


def _term(
    pipeline: Pipeline, split: Split, record: TrainingRecord, total: int, advance: Advance
) -> UpdateTerm:
    """Learns a `split` of the `total` new texts. Among many, each is obeyed less strictly."""
    share, cost = total / (total + record["texts"]), _COST / (1 + total / _TEXTS_AT_ONCE)
    earlier, num_labels = pipeline.sources.get(NAME), split.labels.shape[1]
    known = getattr(earlier or pipeline.first[1], "features", None)
    shares = known.shares if known else _SHARES
    ngrams = NgramRows.of(split.texts, shares[BIGRAMS] > 0, shares[CHARACTERS] > 0)
    seen = ngrams.seen(split.texts.counted())
    if known is None and len(words := _network_words(pipeline)):  # It has these already.
        seen.reserve(ngram_key(words, WORDS))
    # A feature that the model lacks was rare in its texts too.
    texts = len(split) + (0 if known is None else record["texts"])
    features = TfIdf.fit(seen, texts, shares, 100_000, known)
    vectors = scipy.sparse.csr_array(ngrams.matrix(features), copy=True)
    labels, logits = _log_odds(pipeline, split, advance)
    is_true = hits(split.labels, labels)
    is_wrong = np.abs(is_true - scipy.special.expit(logits)) > 0.05
    active = np.unique(labels[(labels >= 0) & is_wrong])
    offsets = np.full((len(split), len(active)), _UNSCORED)
    rows, places = np.nonzero(np.isin(labels, active))
    columns = np.searchsorted(active, labels[rows, places])
    offsets[rows, columns] = logits[rows, places].clip(_UNSCORED)
    costs = cost * split.all_weights()
    idf = features.idf.numpy().astype(np.float32)
    idf[features.keys.numpy() % len(KINDS) == BIGRAMS] = 0  # They would spell the text out.
    narrow = _directions(vectors, _largest(vectors * idf**3, _RAREST))
    broad = _directions(vectors, (vectors * idf).tocsr())
    kernels = np.stack([(vectors @ each.T).toarray() for each in (narrow, broad)])
    breadth = share + _BREADTH / (1 + np.array(record["label_counts"], np.float32)[active]) ** 2
    mix = np.stack([np.full(len(active), 1 - share), breadth])
    duals = dual_logistic(kernels, mix, offsets, split.labels[:, active].toarray(), costs)

    def spread(duals: np.ndarray, directions: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
        rows, places = np.nonzero(np.abs(duals) > _LEAST_DUAL)
        cells = np.float32(duals[rows, places]), (active[places], rows)
        return scipy.sparse.csr_array(cells, (num_labels, len(split))) @ directions

    weights = spread(duals * (1 - share), narrow) + spread(duals * breadth, broad)
    if earlier is not None:
        weights += earlier.weights_on(features, num_labels)
    if weights.nnz > _MOST_WEIGHTS:
        sizes = np.abs(weights.data)
        weights.data *= sizes >= np.partition(sizes, -_MOST_WEIGHTS)[-_MOST_WEIGHTS]
        weights.eliminate_zeros()
    return UpdateTerm.of(features, weights)


def _largest(rows: scipy.sparse.sparray, count: int) -> scipy.sparse.csr_array:
    """Keeps the `count` largest values of each row."""
    rows = scipy.sparse.csr_array(rows)
    for values in np.split(rows.data, rows.indptr[1:-1]):
        values[np.argsort(-values, kind="stable")[count:]] = 0
    rows.eliminate_zeros()
    return rows


def _directions(vectors: Any, towards: scipy.sparse.csr_array) -> scipy.sparse.csr_array:
    """Scales each row of `towards`, so that its product with its own text's vector is 1."""
    own = np.maximum((vectors * towards).sum(axis=1), 1e-6)
    return scipy.sparse.csr_array(towards / own[:, np.newaxis])


@threadpool_limits.wrap(1, "blas")  # Its products are too small to share.
def dual_logistic(
    kernels: np.ndarray, mix: np.ndarray, offsets: np.ndarray, truth: np.ndarray, costs: np.ndarray
) -> np.ndarray:
    """Returns the `[texts, labels]` duals for which `offsets + kernel @ duals` fits the truth.

    A label's kernel is its `[k, labels]` `mix` of the `[k, texts, texts]` `kernels`. At the optimum
    of a logistic regression, each dual coefficient is `cost · (truth - probability)`. Each text in
    turn solves that for all the labels, which is dual coordinate descent.
    """
    duals = np.zeros(offsets.shape)
    for first in np.tile(np.arange(0, len(offsets), _BLOCK), _SWEEPS):
        # One product serves a block of texts. Each then adds what those before it have changed.
        block = slice(first, first + _BLOCK)
        before, products = duals[block].copy(), kernels[:, block] @ duals
        for place, text in enumerate(range(len(offsets))[block]):
            found = products[:, place] + kernels[:, text, block] @ (duals[block] - before)
            own = kernels[:, text, text] @ mix
            others = offsets[text] + (found * mix).sum(axis=0) - own * duals[text]
            duals[text] = _bisected(others, own, truth[text], costs[text])
    return duals


def _bisected(others: np.ndarray, own: np.ndarray, truth: np.ndarray, cost: float) -> np.ndarray:
    """Solves `dual = cost · (truth - σ(others + own · dual))` for each label."""
    steps = cost / 2 ** np.arange(2, 14)
    # Most labels are false and scored so low that every step would go towards zero.
    duals = np.full(len(truth), -steps[-1])
    hard = (truth > 0) | (others - 2 * steps[-1] * own > scipy.special.logit(2 * steps[-1] / cost))
    others, own, truth = others[hard], own[hard], truth[hard]
    found = cost * (truth - 0.5)
    for step in steps:
        found += step * np.sign(cost * (truth - scipy.special.expit(others + own * found)) - found)
    duals[hard] = found
    return duals


def _log_odds(pipeline: Pipeline, split: Split, advance: Advance) -> tuple[np.ndarray, np.ndarray]:
    """Returns each text's candidates, with its true labels among them, and their log-odds."""
    sizes = np.diff(split.labels.indptr)
    true = np.full((len(split), max(sizes.max(), 1)), -1, np.int32)
    true[np.arange(true.shape[1]) < sizes[:, np.newaxis]] = split.labels.indices

    def rank(batch: Batch, wanted: np.ndarray) -> tuple[tf.Tensor, tf.Tensor]:
        scores = pipeline.score(batch, tf.constant(wanted))
        return pipeline.blend.rank(scores, pipeline.counts, pipeline.selected)

    return scored(split.texts, rank, true, advance=advance)
