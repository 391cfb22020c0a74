import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from importlib import resources
from typing import Annotated, Any, NamedTuple, Self

import keras
import numpy as np
import scipy.sparse
import tensorflow as tf

from keras_capsmlc.labels import Labels
from keras_capsmlc.layers.mention_caps import MentionCaps
from keras_capsmlc.sources.mentions.finder import FEATURES, Found, MentionFinder
from keras_capsmlc.sources.mentions.name_index import count_stems, matrix_of
from keras_capsmlc.sources.source import Candidates, Fitted, Fold, Setup, Source
from keras_capsmlc.sources.split import Split
from keras_capsmlc.support.look_up import place_among
from keras_capsmlc.support.options import AtLeast, filled
from keras_capsmlc.support.postings import Postings
from keras_capsmlc.support.progress import Progress
from keras_capsmlc.support.threads import overlapped
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.texts import Texts
from keras_capsmlc.text.tf_idf import TfIdf
from keras_capsmlc.text.words import TEXTS, split_words

HEADS, CAPSULE_DIM = 4, 2
# The log-odds of a label that is not mentioned, which are its score of 0.
_UNMENTIONED = -7.0
# From these scores up, a text has named a label: somewhere, and prominently.
_TIERS = (2.5, 4.5)
_MOST_LINKS, _MOST_TEXTS = 16, 40_000
_CAPSULE = tuple(f"capsule_{place}" for place in range(HEADS * (1 + CAPSULE_DIM)))
_RECORD = ("said", "right", "odds", "said_prominently", "right_prominently", "odds_prominently")


def mention_network() -> keras.Model:
    """Returns a model from mentions and their owners to each label's log-odds."""
    inputs = keras.Input((None, FEATURES)), keras.Input((None,), dtype="int32")
    capsules = MentionCaps(HEADS, CAPSULE_DIM, name="capsules")(*inputs)
    flat = keras.layers.Reshape((-1, len(_CAPSULE)), dtype="float32", name="flat")(capsules)
    hidden = keras.layers.Dense(16, "relu", dtype="float32", name="hidden")(flat)
    return keras.Model(inputs, keras.layers.Dense(1, dtype="float32", name="odds")(hidden))


class _Routed(NamedTuple):
    """A batch's mentions, their couplings, and each pair's capsule and score after a blank one."""

    found: Found
    couplings: tf.Tensor
    capsules: tf.Tensor
    scores: tf.Tensor


class Mentions(Source):
    """Routes the mentions of each label's names to the label, by `MentionCaps`.

    The capsules' weights ship with the package, and give "score". "linked" is the best score of a
    label's related terms. From texts it learns only each label's record: how many named it, and
    how many of those had it.

    Args:
        finder: The arguments of `MentionFinder`.
        links: The pairs of related labels.
        proposed: The labels that it proposes for a text.
        stems: The arguments of the table from `count_stems`, which only `update` reads.
    """

    @dataclasses.dataclass(frozen=True)
    class Options:
        """
        Attributes:
            mentions_proposed: The most labels that are proposed for a text by their mentions.
        """

        mentions_proposed: Annotated[int, AtLeast(0)] = 64

    by_name, details = ("score", "linked"), (*_CAPSULE, *_RECORD, "length", "strength")
    num_labels: int

    def __init__(
        self, finder: Sequence[int], links: int, proposed: int, stems: dict | None = None
    ) -> None:
        super().__init__(finder=finder, links=links, proposed=proposed, stems=stems)
        self.stems = TfIdf(**stems) if stems else None
        self.num_labels, self.proposed = finder[0], proposed
        self.record = self._table((self.num_labels, len(_TIERS), 2))
        self.finder, self.routing = MentionFinder(*finder), mention_network()
        self.links = Postings(self.num_labels, links) if links else None

    @classmethod
    def of_names(
        cls,
        labels: Labels,
        encoder: Any,
        options: Mapping[str, Any],
        earlier: Any,
        stems: Any = None,
    ) -> Self:
        stems = earlier.stems if earlier else stems
        finder, links = MentionFinder.of(labels), _links(labels)
        proposed = filled(cls.Options, options).mentions_proposed
        source = cls(finder.sizes, links.nnz, proposed, stems and stems.get_config())
        if source.stems and stems:
            source.stems.set_weights(stems.get_weights())
        source.finder.set_weights(finder.get_weights())
        if source.links is not None:
            source.links.fill(links)
        if earlier is None:
            shipped = json.loads(resources.files(__package__).joinpath("routing.json").read_bytes())
            source.routing.set_weights(list(map(np.array, shipped)))
        else:
            source.routing.set_weights(earlier.routing.get_weights())
            added = len(labels) - earlier.num_labels
            source.record.assign(np.pad(earlier.record.numpy(), [(0, added), (0, 0), (0, 0)]))
        return source

    @classmethod
    def fit(cls, training: Split, folds: Sequence[Fold], setup: Setup) -> Iterator[Fitted]:
        stems = count_stems(training.texts)
        blank = cls.of_names(setup.labels, None, setup.options, None, stems)
        all_scores = blank._sampled_scores(training.texts, folds[-1].progress)
        for split, *_ in folds:
            known = split.rows >= 0
            scores, truth = all_scores[split.rows[known]], split.labels[known].copy()
            truth.resize(scores.shape)
            source = cls(**blank.get_config())
            source.set_weights(blank.get_weights())
            tiers = (scores >= tier for tier in _TIERS)
            counts = [[said.sum(axis=0), said.multiply(truth).sum(axis=0)] for said in tiers]
            source.record.assign(np.transpose(counts, (2, 0, 1)))
            yield Fitted(source)

    def _sampled_scores(self, texts: Texts, progress: Progress) -> scipy.sparse.csr_array:
        """Returns `[texts, labels]` scores, for a sample of the texts if they are many."""

        @tf.function(input_signature=[TEXTS], autograph=False)
        def named(strings: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            routed = self._routed(Batch(split_words(strings)))
            is_said = routed.scores[1:] >= min(_TIERS)
            return routed.found.pairs[is_said], routed.scores[1:][is_said]

        def cells(batch: tuple[np.ndarray, tf.Tensor]) -> tuple[np.ndarray, ...]:
            pairs, scores = (part.numpy() for part in traced(batch[1]))
            return scores, batch[0][pairs // self.num_labels], pairs % self.num_labels

        traced, step = named.get_concrete_function(), len(texts) // _MOST_TEXTS + 1
        batches = progress.bar("Mentions", iterable=texts.tensors(step), unit=" batches")
        scores, *places = map(np.concatenate, zip(*overlapped(cells, batches, 4), strict=True))
        return scipy.sparse.csr_array((scores, places), (len(texts), self.num_labels))

    def propose(self, batch: Batch) -> tf.Tensor | None:
        if not self.proposed:
            return None
        routed = self._routed(batch)
        texts, labels = routed.found.pairs // self.num_labels, routed.found.pairs % self.num_labels

        def by_text(values: tf.Tensor, blank: float) -> tf.Tensor:
            size = tf.cast(batch.size, tf.int64)
            rows = tf.RaggedTensor.from_value_rowids(values, texts, size, validate=False)
            padding = [[0, 0], [0, self.proposed]]
            return tf.pad(rows.to_tensor(blank), padding, constant_values=blank)

        strengths = by_text(self._strength(routed.scores[1:], labels), -100.0)
        best = tf.math.top_k(strengths, self.proposed)[1]
        return tf.gather(by_text(tf.cast(labels, tf.int32), -1), best, batch_dims=1)

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        routed, labels = self._routed(batch), candidates.labels
        places = self._places(routed, tf.range(batch.size)[:, tf.newaxis], labels)
        scores, record = tf.gather(routed.scores, places), tf.gather(self.record.value, labels)
        said, right = tf.unstack(record, axis=-1)
        record = tf.math.log(tf.stack([said + 1, right + 1, (right + 0.1) / (said + 1)], axis=-1))
        columns = [x for tier in tf.unstack(record, axis=2) for x in tf.unstack(tier, axis=2)]
        columns += tf.unstack(tf.gather(routed.capsules, places), axis=2)
        length = tf.math.log1p(tf.cast(batch.words.typed.row_lengths(), tf.float32))
        found = {
            "score": scores,
            "strength": tf.where(places > 0, self._strength(scores, labels), -4.0),
            "length": length[:, tf.newaxis] + tf.zeros_like(scores),
            **dict(zip(_RECORD + _CAPSULE, columns, strict=True)),
        }
        if self.links is not None:
            cells, others, _ = self.links.matches(tf.reshape(labels, [-1]))
            texts = cells // tf.shape(labels, tf.int64)[1]
            theirs = tf.gather(routed.scores, self._places(routed, texts, others))
            best = tf.math.unsorted_segment_max(theirs, cells, tf.size(labels))
            found["linked"] = tf.reshape(tf.nn.relu(best), tf.shape(labels))
        return found

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        """Shares a label's score among its mentions by their couplings, and among their words."""
        routed = self._routed(batch)
        found = routed.found
        pairs = tf.gather(found.pair_of, found.mention_of)
        terms = tf.gather(routed.scores, pairs + 1) * found.parts
        terms *= tf.gather(routed.couplings, found.mention_of)
        owners = tf.cast(tf.gather(found.pairs % self.num_labels, pairs), tf.int32)
        asked = tf.gather(labels, tf.gather(batch.texts_of_words, found.words))
        terms = tf.where(asked == owners[:, tf.newaxis], terms[:, tf.newaxis], 0.0)
        count = tf.size(batch.words.keys)
        return {"score": tf.math.unsorted_segment_sum(terms, found.words, count)}

    def _routed(self, batch: Batch) -> _Routed:
        def route() -> _Routed:
            found, layer = self.finder.find(batch), self.routing.get_layer
            mentions = found.features[tf.newaxis], found.pair_of[tf.newaxis]
            capsules, couplings = (part[0] for part in layer("capsules").route(*mentions))
            capsules = capsules[: tf.size(found.pairs)]
            flat = tf.reshape(capsules, [-1, len(_CAPSULE)])
            scores = tf.nn.softplus(layer("odds")(layer("hidden")(flat))[:, 0] - _UNMENTIONED)
            activations = tf.gather(capsules[..., 0], found.pair_of)
            couplings = tf.reduce_sum(couplings * activations, 1) / tf.reduce_sum(activations, 1)
            flat, scores = tf.pad(flat, [[1, 0], [0, 0]]), tf.pad(scores, [[1, 0]])
            return _Routed(found, couplings, flat, scores)

        return batch.once(self, route)

    def _places(self, routed: _Routed, texts: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        keys = tf.cast(texts, tf.int64) * self.num_labels + tf.cast(labels, tf.int64)
        return place_among(routed.found.pairs, keys) + 1

    def _strength(self, scores: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
        """Returns the scores, raised for a name that was often right and lowered for the others."""
        said, right = tf.unstack(tf.gather(self.record.value, labels)[..., 0, :], axis=-1)
        return scores + tf.math.log((right + 0.15) / (0.05 * said + 0.15))


def _links(labels: Labels) -> scipy.sparse.coo_array:
    """Returns `[labels, labels]`, with each label's first few related terms in its column."""
    place = {code: number for number, code in enumerate(labels.codes)}
    pairs = [(place[x.code], place[other]) for x in labels for other in x.related if other in place]
    linked: list[dict[int, None]] = [{} for _ in place]
    for label, other in pairs + [pair[::-1] for pair in pairs]:
        if len(linked[label]) < _MOST_LINKS:
            linked[label][other] = None
    cells = [(1, other, label) for label, others in enumerate(linked) for other in others]
    return matrix_of(cells, (len(place), len(place)))
