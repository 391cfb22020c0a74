from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_capsmlc import poincare
from keras_capsmlc.layers.candidate_caps import CandidateCaps
from keras_capsmlc.layers.spaces import inner_products, label_rows
from keras_capsmlc.models import hypercaps_parts as parts
from keras_capsmlc.models.recipe import Task
from keras_capsmlc.models.zoo_model import ZooModel, token_input
from keras_capsmlc.poincare import Tensor

# Up to this many labels, routing to all is quicker than gathering each text's own.
_FEW_LABELS = 96
_VOTING_LABELS = 16
_BINARY_SHARE = 0.3


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class ShortlistCaps(ZooModel):
    """The fast form of HyperCaps, scoring the labels that the sparse linear layer shortlists.

    Each candidate gets two logits, from two routings. One is from the words' capsules alone, so
    that its mistakes are not the linear layer's. The other adds to the linear logit the votes of
    the likeliest candidates, which know what labels go together. Calibration weighs the two.

    Args:
        num_labels: The number of labels.
        vocabulary_size: The number of token ids, padding included.
        embedding_dim: The width of the word table.
        capsule_dim: The dimension of the words' capsules. The candidates' have half as many.
        routings: The rounds of routing.
        local_caps: Whether there are convolutional capsules.
        global_caps: Whether there are GRU capsules.
        hyperbolic: False makes the capsules Euclidean.
        dropout: On the embeddings.
        lead_gain: Whether a text's first words learn to count for more.
        state_width: If given, the first input is an encoder's states of this width, with zeros
            for padding, and there is no word table.

    Input shapes: token ids `[batch, length]`; candidates and their linear logits, `[batch, k]`.
    Output shape: `[batch, k, 2]` logits.
    """

    given_by_task = ("state_width",)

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
        if state_width is None:
            text = token_input()
            words = parts.embed(text, vocabulary_size, embedding_dim)
        else:
            text = keras.Input((None, state_width), name="states")
            words = keras.layers.Masking()(text)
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
        self.get_layer("label_readout").bias.assign(np.zeros(num_labels))

    @classmethod
    def for_task(cls, task: Task, **options: Any) -> Self:
        model = super().for_task(task, **options)
        model.get_layer("readout").bias.assign(task.log_odds())
        return model

    def train_step(self, *step: Any) -> Any:
        # The targets are the candidates', so no layer may take them for all the labels.
        return super(ZooModel, self).train_step(*step)

    def label_vectors(self) -> np.ndarray:
        return np.array(self.get_layer("readout").kernel)

    def evidence(self, text: Tensor, labels: Tensor) -> Tensor:
        """Returns what each word adds to the words' logit of each of `[batch, k]` labels.

        A word gets its share of the pooled logit, its own capsule's vote times its coupling,
        and an even share of that of the global capsule that covers it.

        Returns:
            `[batch, k, length]`.
        """
        pool, routing, readout = map(self.get_layer, ("adaptive", "routing", "readout"))
        inner = [self.get_layer(name).output for name in ("words", "capsules")]
        words, capsules = keras.Model(self.inputs[0], inner)(text)
        present = ops.not_equal(text, 0)
        present = ops.cast(present if len(text.shape) == 2 else ops.any(present, -1), "float32")
        weights = inner_products(label_rows(pool.kernel, labels), words) * pool.shares(present)

        outputs, couplings = routing(capsules, labels)
        gates, couplings = label_rows(routing.gates, labels), ops.swapaxes(couplings, 1, 2)
        votes = inner_products(label_rows(readout.kernel, labels) * gates, capsules) * couplings
        votes *= capsules.shape[-1] ** 0.5
        # The map into the ball shrinks all of a label's votes alike.
        votes *= poincare.norm(outputs) / poincare.norm(gates * ops.matmul(couplings, capsules))

        length = ops.shape(text)[1]
        if self._arguments["local_caps"]:
            weights, votes = weights + votes[..., :length], votes[..., length:]
        if self._arguments["global_caps"]:
            run_of = ops.arange(length) // parts.GLOBAL_STRIDE
            left = ops.sum(present, axis=1, keepdims=True) - ops.cast(
                run_of * parts.GLOBAL_STRIDE, "float32"
            )
            share = present / ops.clip(left, 1, parts.GLOBAL_STRIDE)
            weights += ops.take(votes, run_of, axis=2) * ops.expand_dims(share, 1)
        return weights


class ShortlistLoss(keras.losses.Loss):
    """The loss of `ShortlistCaps`: softmax cross-entropy, and a little of the binary one.

    The softmax term trains the ranking, and the binary term keeps the logits on one scale.

    `y_true` is `[batch, k, 2]`: whether each candidate is true, and its offset. A candidate from
    outside the linear layer's shortlist stands for the many that were not drawn, and its offset
    is the log of how many. The words' logit gets that offset, as in sampled softmax. The
    labels' logit skips such a candidate, since it has no linear logit to add to.
    """

    def __init__(self) -> None:
        super().__init__(dtype="float32")

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        truth, offsets = ops.unstack(y_true, 2, axis=-1)
        from_words, from_labels = ops.unstack(y_pred, 2, axis=-1)
        listed = ops.cast(offsets == 0, "float32")
        return _both(truth, from_words + offsets) + _both(
            truth * listed, from_labels + (listed - 1) * 1e4
        )


def _both(truth: Tensor, logits: Tensor) -> Tensor:
    binary = ops.softplus(logits) - truth * logits
    return ops.sum(_BINARY_SHARE * binary - truth * ops.log_softmax(logits), axis=1)
