"""The word capsules of formats 1 to 3, which scored the linear layer's shortlist."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from keras_capsmlc.layers.word_table import take_rows
from keras_capsmlc.models import hypercaps_parts as parts
from keras_capsmlc.models.zoo_model import ZooModel
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.sources.network import NetworkSource
from keras_capsmlc.sources.source import Candidates
from keras_capsmlc.support.look_up import at_places
from keras_capsmlc.support.saveable import saveable
from keras_capsmlc.text.batch import Batch

# Up to this many labels, routing to all is quicker than gathering each text's own.
_FEW_LABELS = 96
_VOTING_LABELS = 16


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class ShortlistCaps(ZooModel):
    """Maps a text, its candidates and their linear logits to `[batch, k, 2]` logits.

    One is routed from the words' capsules. The other adds to the linear logit the votes of the
    likeliest candidates.
    """

    has_evidence = True

    def __init__(
        self,
        num_labels: int,
        vocabulary_size: int,
        embedding_dim: int = 128,
        capsule_dim: int = 128,
        routings: int = 1,
        local_caps: bool = True,
        global_caps: bool = True,
        hyperbolic: bool = True,
        dropout: float = 0.3,
        lead_gain: bool = False,
        state_width: int | None = None,
        **kwargs: Any,
    ) -> None:
        arguments = self.arguments_of(locals())
        text, words = parts.read(vocabulary_size, embedding_dim, state_width)
        candidates = keras.Input((None,), dtype="int32", name="candidates")
        linear_logits = keras.Input((None,), dtype="float32", name="linear_logits")
        routed = None if num_labels <= _FEW_LABELS else candidates

        def route(vectors: Tensor, capsules: Tensor, prefix: str) -> Tensor:
            pool = parts.fast_router(num_labels, None, loss_weight=0.0, name=f"{prefix}adaptive")
            logits = pool(vectors, routed)[1]
            logits += parts.fast_logits(capsules, routed, num_labels, routings, hyperbolic, prefix)
            return ops.take_along_axis(logits, candidates, axis=1) if routed is None else logits

        words = parts.prepare(words, capsule_dim, dropout, lead_gain)
        from_words = route(words, parts.fast_capsules(words, local_caps, global_caps), "")
        voters = CandidateCaps(
            num_labels, capsule_dim // 2, min(num_labels, _VOTING_LABELS), name="voters"
        )(candidates, linear_logits)
        # The pooling divides a sum of 16 voters by 12. That is undone here: a label that is sure
        # should count in full, however many doubtful ones stand beside it.
        from_labels = linear_logits + route(12 * voters, voters, "label_")

        outputs = ops.stack([from_words, from_labels], axis=-1)
        super().__init__([text, candidates, linear_logits], outputs, arguments, **kwargs)

    def label_vectors(self) -> np.ndarray:
        return np.array(self.get_layer("readout").kernel)

    def evidence(self, text: Tensor, labels: Tensor) -> Tensor:
        """Returns `[batch, k, length]`: what each word adds to the words' logit of each label."""
        pool, routing, readout = map(self.get_layer, ("adaptive", "routing", "readout"))
        inner = [self.get_layer(name).output for name in ("words", "capsules")]
        words, capsules = keras.Model(self.inputs[0], inner)(text)
        present = ops.not_equal(text, 0)
        present = ops.cast(present if len(text.shape) == 2 else ops.any(present, -1), "float32")
        weights = pool.terms(words, labels, present)
        votes = parts.votes(routing, readout, capsules, labels)

        length = ops.shape(text)[1]
        if self._arguments["local_caps"]:
            weights, votes = weights + votes[..., :length], votes[..., length:]
        if self._arguments["global_caps"]:
            run_of = ops.arange(length) // parts.GLOBAL_STRIDE
            starts = ops.cast(run_of * parts.GLOBAL_STRIDE, "float32")
            left = ops.sum(present, axis=1, keepdims=True) - starts
            share = present / ops.clip(left, 1, parts.GLOBAL_STRIDE)
            weights += ops.take(votes, run_of, axis=2) * ops.expand_dims(share, 1)
        return weights


@saveable
class CandidateCaps(keras.layers.Layer):
    """Makes input capsules of a text's likeliest labels: `σ(logit) e_j`."""

    def __init__(self, num_labels: int, capsule_dim: int, count: int, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})
        self.num_labels, self.capsule_dim, self.count = num_labels, capsule_dim, count

    def build(self, candidates_shape: tuple[int, ...]) -> None:
        start = keras.initializers.RandomNormal(stddev=0.05)
        self.vectors = self.add_weight((self.num_labels, self.capsule_dim), start, name="vectors")

    def call(self, candidates: Tensor, logits: Tensor) -> Tensor:
        best, places = ops.top_k(logits, self.count)
        vectors = take_rows(self.vectors, ops.take_along_axis(candidates, places, axis=1))
        return vectors * ops.expand_dims(ops.sigmoid(best), -1)

    def compute_output_spec(self, candidates: Tensor, logits: Tensor) -> Tensor:
        return keras.KerasTensor((candidates.shape[0], self.count, self.capsule_dim))


class ShortlistSource(NetworkSource):
    """Its outputs are "words", and "labels", which is the linear score plus other labels' votes."""

    adding_to_shortlist = ("labels",)

    def score(self, batch: Batch, candidates: Candidates) -> dict[str, tf.Tensor]:
        logits = self.network([self._input(batch)[0], *candidates], training=False)
        return {"words": logits[..., 0], "labels": logits[..., 1]}

    def evidence(self, batch: Batch, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        text, places = self._input(batch)
        return {"words": batch.tokens_to_words(self.network.evidence(text, labels), places)}

    def _input(self, batch: Batch) -> tuple[tf.Tensor, tf.Tensor | None]:
        """Returns what the network reads and, for token ids, their places among the words."""
        if not self.tokenizer:
            return batch.states, None
        keys = tf.gather(batch.words.keys, batch.order)
        ids, places = self.tokenizer.encode(batch.words._replace(keys=keys))
        return ids, at_places(batch.order, places)
