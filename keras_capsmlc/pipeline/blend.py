"""The blend: the second level of a stacked ensemble, from the sources' scores to log-odds."""

import functools
import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

import keras
import tensorflow as tf

from keras_capsmlc.pipeline.calibration import Calibration, log_ranks
from keras_capsmlc.pipeline.correction import ABSENT
from keras_capsmlc.pipeline.label_counts import FREQUENCY, TEXTS, LabelCounts
from keras_capsmlc.pipeline.scoring import Scores, for_candidates
from keras_capsmlc.sources.source import Candidates

UPDATE_TERM = "corrections/score"
"""The output of incremental updates, which is added to the log-odds as it is."""

MEMBERS = 4
_UNITS, _RANKED_AMONG, _LEAST = (48, 24), 24, -16.0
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

    def rank(self, scores: Scores, counts: LabelCounts, selected: int) -> Candidates:
        """Returns the candidates and then the rest of the shortlist, with their log-odds."""
        labels, named = scores.labels, scores.named
        logits = self.regression(scores, counts, selected)
        if self.network is not None:
            logits += self.network.residual(scores, logits)
        logits += counts.prior(labels)
        if counts.trained <= selected:  # The whole shortlist is among the candidates.
            logits += named.get(UPDATE_TERM, 0.0)
            return Candidates(labels, tf.where(labels >= 0, logits, ABSENT))
        shortlist = self._calibrated(scores.shortlist, counts)
        rest = Candidates(*(part[:, selected:] for part in shortlist))
        rest = rest._replace(labels=counts.learned(rest.labels))
        if self.with_texts is not None:  # The rest keep their order, below the leading labels.
            least = tf.reduce_min(logits[:, : tf.shape(shortlist.labels[:, :selected])[1]], 1, True)
            excess = tf.reduce_max(rest.scores, 1, True) - least
            rest = rest._replace(scores=rest.scores - tf.nn.relu(excess + 0.01))
        is_repeat = tf.reduce_any(rest.labels[..., None] == labels[:, None, selected:], axis=2)
        labels = tf.concat([labels, tf.where(is_repeat, -1, rest.labels)], axis=1)
        logits = tf.concat([logits + named.get(UPDATE_TERM, 0.0), rest.scores], axis=1)
        return Candidates(labels, tf.where(labels >= 0, logits, ABSENT))

    def regression(self, scores: Scores, counts: LabelCounts, selected: int) -> tf.Tensor:
        """Returns the candidates' `[batch, k]` log-odds, before the network's part."""
        if self.with_texts is not None:
            logits = self.with_texts.logits(scores.named, scores.is_leading)
        else:
            shortlist = self._calibrated(scores.shortlist, counts)
            logits = for_candidates(shortlist, scores.labels, selected)
        if self.without_texts is None:
            return tf.where(scores.labels < counts.trained, logits, ABSENT)
        by_name = self.without_texts.logits(scores.named, scores.labels >= 0)
        return tf.where(scores.named[TEXTS] > 0, logits, by_name)

    def slopes(self, counted: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
        """Returns each output's `[batch, k]` weight, given what `LabelCounts` reads."""
        found = {UPDATE_TERM: tf.ones_like(counted[TEXTS])}
        has_texts = counted[TEXTS] > 0
        parts = (self.with_texts or self.first, has_texts), (self.without_texts, ~has_texts)
        for part, holds in parts:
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


class BlendNetwork(keras.layers.Layer):
    """A few small networks, whose mean is added to a candidate's log-odds.

    Each learns from all but its own share of the held-out texts, so those still measure it fairly.

    Args:
        scores: The outputs that it reads with their lead over the text's other candidates.
        details: Those that it reads as they are.
        needing_texts: Those of both that it hides for a label with no texts.
    """

    def __init__(
        self, scores: Sequence[str], details: Sequence[str], needing_texts: Sequence[str]
    ) -> None:
        super().__init__(dtype="float32")
        config = {"scores": scores, "details": details, "needing_texts": needing_texts}
        self._config = json.dumps(config)  # As text, since Keras would wrap a dictionary.
        size = 3 * (len(scores) + 1) + len(details) + 3
        self.centre = self.add_weight((size,), "zeros", trainable=False)
        self.scale = self.add_weight((size,), "ones", trainable=False)
        features = keras.Input((size,))
        self.members = keras.Model(features, _members(features))
        self.built = True

    def residual(self, scores: Scores, logits: tf.Tensor) -> tf.Tensor:
        """Returns `[batch, k]`, given the regression's log-odds."""
        features = (self.features(scores, logits) - self.centre) * self.scale
        terms = self.members(tf.reshape(features, [-1, self.centre.shape[0]]))
        terms = tf.reshape(terms, tf.concat([tf.shape(logits), [MEMBERS]], 0))
        shares = 1 / MEMBERS if scores.members is None else scores.members[:, tf.newaxis]
        return tf.reduce_sum(terms * shares, axis=-1)

    def features(self, scores: Scores, logits: tf.Tensor) -> tf.Tensor:
        """Returns `[batch, k, features]`."""
        config, named, is_present = self.get_config(), scores.named, scores.labels >= 0
        has_texts = named[TEXTS] > 0

        def holds(name: str) -> tf.Tensor:
            return is_present & has_texts if name in config["needing_texts"] else is_present

        columns = [tf.where(holds(name), named[name], _LEAST) for name in config["scores"]]
        leads = tf.maximum(tf.stack([tf.where(is_present, logits, _LEAST), *columns], -1), _LEAST)
        plain = [tf.where(holds(name), named[name], 0.0) for name in config["details"]]
        plain += [tf.math.log1p(named[TEXTS]), tf.cast(has_texts, tf.float32)]
        plain += [tf.where(has_texts, named[FREQUENCY], 0.0)]
        gaps = leads - tf.reduce_max(leads, axis=1, keepdims=True)
        ranks = log_ranks(leads, leads, _RANKED_AMONG)
        return tf.concat([leads, gaps, ranks, tf.stack(plain, -1)], -1)

    def get_config(self) -> dict[str, Any]:
        return json.loads(self._config)


def _members(features: keras.KerasTensor) -> keras.KerasTensor:
    """Returns `[pairs, MEMBERS]`, which start at zero."""
    outputs, dense = [], functools.partial(keras.layers.Dense, dtype="float32")
    for member in range(MEMBERS):
        hidden = features
        for depth, units in enumerate(_UNITS):
            hidden = dense(units, "relu", name=f"{member}_{depth}")(hidden)
        outputs.append(dense(1, kernel_initializer="zeros", name=f"{member}_out")(hidden))
    return keras.layers.Concatenate(dtype="float32")(outputs)
