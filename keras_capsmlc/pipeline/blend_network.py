import json
from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_capsmlc.pipeline.calibration import log_ranks
from keras_capsmlc.pipeline.label_counts import FREQUENCY, TEXTS
from keras_capsmlc.pipeline.scoring import Scores

MEMBERS = 4
_UNITS, _RANKED_AMONG, _LEAST = (48, 24), 24, -16.0


class BlendNetwork(keras.layers.Layer):
    """A few small networks, whose mean is added to a candidate's log-odds.

    Each learns from all but its own share of the held-out texts, so those still judge it fairly.

    Args:
        scores: The outputs that it reads with their lead over the text's other candidates.
        details: Those that it reads as they are.
        needing_texts: Those of both that it hides for a label with no texts.
    """

    def __init__(
        self, scores: Sequence[str], details: Sequence[str], needing_texts: Sequence[str]
    ) -> None:
        super().__init__(dtype="float32")
        self._config = json.dumps(
            {"scores": scores, "details": details, "needing_texts": needing_texts}
        )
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
        shares = 1 / MEMBERS if scores.members is None else scores.members[:, np.newaxis]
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
        return tf.concat(
            [leads, gaps, log_ranks(leads, leads, _RANKED_AMONG), tf.stack(plain, -1)], -1
        )

    def get_config(self) -> dict[str, Any]:
        return json.loads(self._config)


def _members(features: keras.KerasTensor) -> keras.KerasTensor:
    """Returns `[pairs, MEMBERS]`, which start at zero."""
    outputs = []
    for member in range(MEMBERS):
        hidden = features
        for depth, units in enumerate(_UNITS):
            hidden = keras.layers.Dense(units, "relu", dtype="float32", name=f"{member}_{depth}")(
                hidden
            )
        last = keras.layers.Dense(
            1, kernel_initializer="zeros", dtype="float32", name=f"{member}_out"
        )
        outputs.append(last(hidden))
    return keras.layers.Concatenate(dtype="float32")(outputs)
