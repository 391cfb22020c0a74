from collections.abc import Mapping
from typing import Any, Self

import keras
import tensorflow as tf

from keras_capsmlc.pipeline.blend_network import BlendNetwork
from keras_capsmlc.pipeline.calibration import Calibration
from keras_capsmlc.pipeline.correction import ABSENT
from keras_capsmlc.pipeline.label_counts import FREQUENCY, TEXTS, LabelCounts
from keras_capsmlc.pipeline.scoring import Scores, for_candidates
from keras_capsmlc.sources.source import Candidates

CORRECTIONS = "corrections/score"
"""The output that is added to the log-odds as it is."""

_Config = Mapping[str, Any] | None


class Blend(keras.layers.Layer):
    """Ranks all of a text's candidates together, and never sees which label a candidate is.

    It is a logistic regression, with one set of weights where the label's count of texts is zero
    and another where it is not. Given enough held-out texts, a network adds what that misses.
    Each argument is the config of a part, or None.

    Args:
        first: Calibrates the first source alone.
        with_texts: Reads all the sources. With None, `first` does its work.
        without_texts: Reads the outputs that come from a label's name.
        network: A `BlendNetwork`.
    """

    def __init__(
        self, first: _Config, with_texts: _Config, without_texts: _Config, network: _Config
    ) -> None:
        super().__init__(dtype="float32")
        self.first, self.with_texts, self.without_texts = (
            Calibration(**each) if each else None for each in (first, with_texts, without_texts)
        )
        self.network = BlendNetwork(**network) if network else None
        self.built = True

    @classmethod
    def of(cls, **parts: keras.Layer | None) -> Self:
        """Joins parts that are made already."""
        blend = cls(None, None, None, None)
        for name, part in parts.items():
            setattr(blend, name, part)
        return blend

    def parts(self) -> dict[str, Any]:
        return {x: getattr(self, x) for x in ("first", "with_texts", "without_texts", "network")}

    def rank(self, scores: Scores, counts: LabelCounts, routed: int) -> Candidates:
        """Returns the candidates and then the rest of the shortlist, with their log-odds."""
        labels, named = scores.labels, scores.named
        logits = self.regression(scores, counts, routed)
        if self.network is not None:
            logits += self.network.residual(scores, logits)
        logits += counts.prior(labels)
        if counts.trained <= routed:  # The whole shortlist is among the candidates.
            logits += named.get(CORRECTIONS, 0.0)
            return Candidates(labels, tf.where(labels >= 0, logits, ABSENT))
        shortlist = self._calibrated(scores.shortlist, counts)
        rest = Candidates(
            counts.learned(shortlist.labels[:, routed:]), shortlist.scores[:, routed:]
        )
        if self.with_texts is not None:  # The rest keep their order, below the leading labels.
            least = tf.reduce_min(logits[:, : tf.shape(shortlist.labels[:, :routed])[1]], 1, True)
            excess = tf.reduce_max(rest.scores, 1, True) - least
            rest = rest._replace(scores=rest.scores - tf.nn.relu(excess + 0.01))
        is_repeat = tf.reduce_any(rest.labels[..., None] == labels[:, None, routed:], axis=2)
        labels = tf.concat([labels, tf.where(is_repeat, -1, rest.labels)], axis=1)
        logits = tf.concat([logits + named.get(CORRECTIONS, 0.0), rest.scores], axis=1)
        return Candidates(labels, tf.where(labels >= 0, logits, ABSENT))

    def regression(self, scores: Scores, counts: LabelCounts, routed: int) -> tf.Tensor:
        """Returns the candidates' `[batch, k]` log-odds, before the network's part."""
        if self.with_texts is not None:
            logits = self.with_texts.logits(scores.named, scores.is_leading)
        else:
            logits = for_candidates(
                self._calibrated(scores.shortlist, counts), scores.labels, routed
            )
        if self.without_texts is None:
            return tf.where(scores.labels < counts.trained, logits, ABSENT)
        by_name = self.without_texts.logits(scores.named, scores.labels >= 0)
        return tf.where(scores.named[TEXTS] > 0, logits, by_name)

    def slopes(self, counted: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Returns each output's `[batch, k]` weight, given what `LabelCounts` reads."""
        found = {CORRECTIONS: tf.ones_like(counted[TEXTS])}
        has_texts = counted[TEXTS] > 0
        for part, holds in (
            (self.with_texts or self.first, has_texts),
            (self.without_texts, ~has_texts),
        ):
            for name, slopes in part.slopes(counted[FREQUENCY]).items() if part else ():
                found[name] = found.get(name, 0.0) + tf.where(holds, slopes, 0.0)
        return found

    def _calibrated(self, shortlist: Candidates, counts: LabelCounts) -> Candidates:
        if self.first is None:
            return shortlist
        named = {self.first.names[0]: shortlist.scores, **counts.read(shortlist.labels)}
        return shortlist._replace(scores=self.first.logits(named))

    def get_config(self) -> dict[str, Any]:
        return {name: part and part.get_config() for name, part in self.parts().items()}
