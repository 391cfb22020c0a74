"""Gathers each text's candidates from all the sources, and lets every source score them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from keras_capsmlc.pipeline.label_counts import LabelCounts
from keras_capsmlc.sources.source import Candidates, Source
from keras_capsmlc.support.look_up import is_first_of
from keras_capsmlc.text.batch import Batch


class Scores(NamedTuple):
    """A batch's scores, before the blend.

    Attributes:
        shortlist: The first source's whole ranking. It is empty in a model with no texts.
        labels: `[batch, k]` candidates: the shortlist's leading labels, and then the other
            sources' proposals, with -1 for a repeat.
        is_leading: `[batch, k]`: whether a column is one of the shortlist's.
        named: `[batch, k]` outputs by `score_name`, and the labels' counts.
        familiarity: `[batch, 1]` measures, named likewise.
        members: In training, `[batch, members]`: which of the blend's networks never saw a text.
    """

    shortlist: Candidates
    labels: Any
    is_leading: Any
    named: dict[str, Any]
    familiarity: dict[str, Any]
    members: Any = None


def score_name(source: str, output: str = "score") -> str:
    """Returns the name by which the blend reads a source's output."""
    return f"{source}/{output}"


def score(
    sources: Mapping[str, Source],
    counts: LabelCounts,
    batch: Batch,
    selected: int,
    wanted: tf.Tensor | None = None,
) -> Scores:
    """Scores the first source's best `selected` labels, the others' proposals, and any `wanted`."""
    others, named = dict(sources), {}
    shortlist = Candidates(tf.zeros([batch.size, 0], tf.int32), tf.zeros([batch.size, 0]))
    if counts.trained:
        first = next(iter(sources))
        shortlist = others.pop(first).rank(batch)
    leading = counts.learned(shortlist.labels[:, :selected])
    proposals = [counts.always(batch.size), wanted]
    for source in others.values():
        if (found := source.propose(batch)) is not None:
            proposals.append(found if source.num_labels else counts.learned(found))
    labels = _united(leading, [each for each in proposals if each is not None], counts.num_labels)
    candidates = Candidates(labels, for_candidates(shortlist, labels, selected))
    if counts.trained:
        named[score_name(first)] = candidates.scores
    for name, source in others.items():
        found = source.score(batch, candidates._replace(labels=known_to(source, labels, counts)))
        named |= {score_name(name, output): scores for output, scores in found.items()}
    is_leading = tf.range(tf.shape(labels)[1]) < tf.shape(leading)[1]
    is_leading = tf.broadcast_to(is_leading, tf.shape(labels))
    named |= counts.read(labels)
    return Scores(shortlist, labels, is_leading, named, familiarity(sources, batch))


def familiarity(sources: Mapping[str, Source], batch: Batch) -> dict[str, tf.Tensor]:
    """Returns the sources' `[batch, 1]` measures for the gate, by `score_name`."""
    return {
        score_name(name, measure): values[:, tf.newaxis]
        for name, source in sources.items()
        for measure, values in source.familiarity(batch).items()
    }


def known_to(source: Source, labels: tf.Tensor, counts: LabelCounts) -> tf.Tensor:
    """Returns labels that a source can score. The blend reads no score of a stand-in."""
    return tf.clip_by_value(labels, 0, (source.num_labels or counts.trained) - 1)


def for_candidates(shortlist: Candidates, labels: tf.Tensor, selected: int) -> tf.Tensor:
    """Returns the scores that a shortlist has for the candidates that it leads."""
    leading = shortlist.scores[:, :selected]
    return tf.concat([leading, shortlist.scores_of(labels[:, tf.shape(leading)[1] :])], axis=1)


def _united(leading: tf.Tensor, proposals: list[tf.Tensor], num_labels: int) -> tf.Tensor:
    if not proposals:
        return leading
    labels = tf.concat([leading, *proposals], axis=1)
    firsts = tf.range(tf.shape(labels, tf.int64)[0])[:, tf.newaxis] * (num_labels + 1)
    group = tf.unique(tf.reshape(firsts + tf.cast(labels, tf.int64), [-1]))[1]
    return tf.where(tf.reshape(is_first_of(group), tf.shape(labels)), labels, -1)
