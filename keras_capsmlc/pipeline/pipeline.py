import dataclasses
from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from keras_capsmlc.encoders.encoder import Encoder
from keras_capsmlc.evaluation.ranking import ranking_width
from keras_capsmlc.pipeline.calibration import Calibration
from keras_capsmlc.pipeline.correction import ABSENT, Correction
from keras_capsmlc.pipeline.textless import TextlessLabels
from keras_capsmlc.sources.source import Candidates, Source
from keras_capsmlc.text.batch import Batch
from keras_capsmlc.text.words import split_words


class Scores(NamedTuple):
    """A batch's scores, before calibration.

    Attributes:
        shortlist: The first source's ranking.
        named: `[batch, routed]` scores of its leading labels, by `score_name`.
        textless: The best of the labels that have no texts, and their log-odds.
    """

    shortlist: Any
    named: dict[str, Any]
    textless: Candidates | None = None


def score_name(source: str, output: str = "score") -> str:
    """Returns the name by which the blend reads a source's output."""
    return f"{source}/{output}"


def score(
    sources: Mapping[str, Source], batch: Batch, routed: int, textless: TextlessLabels | None = None
) -> Scores:
    """Lets the first source rank the labels, and the others score the best `routed` of them."""
    by_name = textless and textless.rank(batch)
    if not sources:
        return Scores(None, {}, by_name)
    (first, ranker), *others = sources.items()
    shortlist = ranker.rank(batch)
    leading = Candidates(tf.maximum(shortlist.labels[:, :routed], 0), shortlist.scores[:, :routed])
    named = {score_name(first): leading.scores}
    for name, source in others:
        found = source.score(batch, leading)
        named |= {score_name(name, output): scores for output, scores in found.items()}
    return Scores(shortlist, named, by_name)


@dataclasses.dataclass(frozen=True)
class Pipeline:
    """Everything between raw strings and ranked labels, in stock TensorFlow ops.

        text -+- first source -- shortlist --+
              |                      |       +- blend -+
              +---------------- other sources          +- hierarchy - ranking
              +- labels with no texts -----------------+

    No score depends on the other texts of a batch.

    Attributes:
        num_labels: The number of labels.
        sources: By name. The first ranks the labels. A model from a vocabulary alone has none.
        calibration: Of the first source alone.
        blend: Of all the sources, if there are several.
        routed: The first source's candidates that the others score.
        encoder: The pretrained transformer whose states the sources share, if there is one.
        correction: Makes the scores fit the hierarchy, if there is one.
        plain_i: For `split_words`.
        textless: Scores the labels that have no texts, if there are any.
    """

    num_labels: int
    sources: Mapping[str, Source]
    calibration: Calibration | None
    blend: Calibration | None
    routed: int
    encoder: Encoder | None = None
    correction: Correction | None = None
    plain_i: bool = True
    textless: TextlessLabels | None = None

    @property
    def width(self) -> int:
        """The most labels in a text's ranking."""
        return ranking_width(self.num_labels)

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
        return dataclasses.replace(
            self, sources=dict([self.first]), blend=None, encoder=None, textless=None
        )

    def __call__(self, texts: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns `[texts, width]` labels and probabilities, best first; -1 and 0 for padding."""
        return self.rank(self.read(texts))

    def read(self, texts: tf.Tensor) -> Batch:
        """Returns `[texts]` strings as the sources read them."""
        return Batch(split_words(texts, self.plain_i), self.encoder)

    def rank(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor]:
        """As a call, for texts that have been read."""
        return self.decide(score(self.sources, batch, self.routed, self.textless))

    def decide(self, scores: Scores) -> tuple[tf.Tensor, tf.Tensor]:
        """Calibrates scores, makes them fit the hierarchy and sorts them."""
        parts = [self._blended(scores)] if self.sources else []
        parts += [scores.textless] if self.textless is not None else []
        labels, logits = (tf.concat(part, axis=1) for part in zip(*parts, strict=True))
        if self.correction is not None:
            labels, logits = self.correction(labels, logits)

        padding = [[0, 0], [0, tf.maximum(self.width - tf.shape(labels)[1], 0)]]
        logits, places = tf.math.top_k(tf.pad(logits, padding, constant_values=ABSENT), self.width)
        labels = tf.gather(tf.pad(labels, padding), places, batch_dims=1)
        return tf.where(logits > ABSENT / 2, labels, -1), tf.sigmoid(logits)

    def _blended(self, scores: Scores) -> Any:
        assert self.calibration is not None
        labels, first = scores.shortlist
        logits = self.calibration.logits(labels, {score_name(self.first[0]): first})
        if self.blend is not None:
            routed = self.blend.logits(labels[:, : self.routed], scores.named)
            # Labels that were not routed keep their order, below all that were.
            rest = logits[:, self.routed :]
            excess = tf.reduce_max(rest, 1, True) - tf.reduce_min(routed, 1, True)
            logits = tf.concat([routed, rest - tf.nn.relu(excess + 0.01)], axis=1)
        return labels, tf.where(labels >= 0, logits, ABSENT)

    def _part(self, name: str) -> Any:
        return next((getattr(s, name) for s in self.sources.values() if hasattr(s, name)), None)
