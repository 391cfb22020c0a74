import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from keras_capsmlc.data.formats.pdf import UNREAD_PAGE
from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.evaluation.ranking import ranking_width
from keras_capsmlc.pipeline.blend import UPDATE_TERM, Blend
from keras_capsmlc.pipeline.correction import ABSENT, HierarchyRule
from keras_capsmlc.pipeline.gate import BEST, Gate, is_later_topic
from keras_capsmlc.pipeline.label_counts import LabelCounts
from keras_capsmlc.pipeline.scoring import Scores, score
from keras_capsmlc.sources.source import Source
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.words import MAX_WORDS, split_words

# Beyond these log-odds, a best label says no more of how familiar its text is.
_SURE = 8.0
_UNREAD = rf"\C*\Q{UNREAD_PAGE}\E\C*"


class Ranked(NamedTuple):
    """What a pipeline makes of a batch.

    Attributes:
        labels: `[batch, width]`, best first, with -1 for padding.
        scores: Their probabilities, and 0 for padding.
        is_familiar: `[batch]`, by the gate.
        has_words: `[batch]`.
        is_cut: `[batch]`: whether a part of the text was not read.
        is_later_topic: `[batch]`: whether it is on a topic that the gate could not know.
        lacks_pages: `[batch]`: whether it is a document with pages that could not be read.
    """

    labels: Any
    scores: Any
    is_familiar: Any
    has_words: Any
    is_cut: Any
    is_later_topic: Any = False
    lacks_pages: Any = False


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """Everything between raw strings and ranked labels, in stock TensorFlow ops.

        text - sources propose - sources score - blend - hierarchy - ranking - gate

    No score depends on the other texts of a batch.

    Attributes:
        sources: By name. If any label has texts, the first ranks those.
        counts: Of each label's training texts.
        blend: Of the sources' scores.
        selected: How many of the first source's best labels are candidates.
        encoder: The pretrained transformer whose states the sources share, if there is one.
        correction: Makes the scores fit the hierarchy, if there is one.
        gate: Rejects out-of-distribution texts. With None, every text is familiar.
        plain_i: For `split_words`.
        most_words: Likewise.
        reads_key_passages: Whether a network reads those of a document, or only its start.
    """

    sources: Mapping[str, Source]
    counts: LabelCounts
    blend: Blend
    selected: int
    encoder: Encoder | None = None
    correction: HierarchyRule | None = None
    gate: Gate | None = None
    plain_i: bool = True
    most_words: int = MAX_WORDS
    reads_key_passages: bool = True

    @property
    def width(self) -> int:
        """The most labels in a text's ranking."""
        return ranking_width(self.counts.num_labels)

    @property
    def first(self) -> tuple[str, Source]:
        """The source that ranks, and its name."""
        return next(iter(self.sources.items()))

    @property
    def network(self) -> Any:
        """The zoo's Keras model among the sources, if there is one."""
        return self._part("network")

    @property
    def tokenizer(self) -> Any:
        """What turns words into that model's token ids."""
        return self._part("tokenizer") or (self.encoder and self.encoder.tokenizer)

    def first_alone(self) -> "Pipeline":
        """Returns the pipeline with only its first source."""
        sources, blend = dict([self.first]), Blend.of(first=self.blend.first)
        return dataclasses.replace(self, sources=sources, blend=blend, encoder=None, gate=None)

    def __call__(self, texts: tf.Tensor) -> Ranked:
        """Ranks the labels of `[texts]` strings."""
        return self.rank(self.read(texts))

    def read(self, texts: tf.Tensor) -> Batch:
        """Returns `[texts]` strings as the sources read them."""
        words = split_words(texts, self.plain_i, self.most_words)
        return Batch(words, self.encoder, rearranges=self.reads_key_passages)

    def rank(self, batch: Batch) -> Ranked:
        """As a call, for texts that have been read."""
        scores = self.score(batch)
        labels, chances, measures = self.decide(scores)
        has_words = batch.words.typed.row_lengths() > 0
        is_familiar = self.gate.is_familiar(measures) if self.gate else tf.ones_like(has_words)
        update_term, is_later = scores.named.get(UPDATE_TERM), tf.zeros_like(has_words)
        if self.gate and (self.counts.trained < self.counts.num_labels or update_term is not None):
            is_new = labels >= self.counts.trained
            if self.correction is not None:
                is_new &= ~self.correction.inherit_from(self.counts.trained, labels)
            is_later = is_later_topic(chances, is_new, update_term)
        lacks_pages = tf.strings.regex_full_match(batch.words.raw, _UNREAD)
        return Ranked(
            labels, chances, is_familiar, has_words, batch.words.is_cut, is_later, lacks_pages
        )

    def score(self, batch: Batch, wanted: tf.Tensor | None = None) -> Scores:
        """Scores each text's candidates, and its `[batch, n]` `wanted` labels."""
        return score(self.sources, self.counts, batch, self.selected, wanted)

    def decide(self, scores: Scores) -> tuple[tf.Tensor, tf.Tensor, dict[str, tf.Tensor]]:
        """Returns sorted labels that fit the hierarchy, their chances, and the gate's measures."""
        labels, logits = self.blend.rank(scores, self.counts, self.selected)
        if self.correction is not None:
            labels, logits = self.correction(labels, logits)

        padding = [[0, 0], [0, tf.maximum(self.width - tf.shape(labels)[1], 0)]]
        logits, places = tf.math.top_k(tf.pad(logits, padding, constant_values=ABSENT), self.width)
        labels = tf.gather(tf.pad(labels, padding), places, batch_dims=1)
        measures = {BEST: tf.clip_by_value(logits[:, :1], -_SURE, _SURE), **scores.familiarity}
        return tf.where(logits > ABSENT / 2, labels, -1), tf.sigmoid(logits), measures

    def _part(self, name: str) -> Any:
        return next((getattr(s, name) for s in self.sources.values() if hasattr(s, name)), None)
