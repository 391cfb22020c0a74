from typing import Any

import keras
import numpy as np
from keras import ops

from keras_capsmlc.layers.true_labels import true_labels
from keras_capsmlc.models.sgm.label_decoder_cell import LabelDecoderCell, Prefix
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts

# A text's search ends when its unfinished sequences hold less probability than this.
_NEGLIGIBLE = 1e-4
_TINY = 1e-12


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class LabelSequence(keras.layers.Layer):
    """Emits labels one after another, and returns each label's chance of being among them.

    A training step feeds `LabelDecoderCell` the true labels from frequent to rare, and adds the
    sequence's cross-entropy as a loss (Yang et al. 2018). Its output, each label's highest
    probability at any step, has seen the truth and so carries no gradient.

    Elsewhere a beam search keeps the likeliest unfinished sequences. With `h_tj` the chance that
    step `t` emits label `j` if no earlier step has, the output is `1 - Π_t (1 - h_tj)`. `h` is
    summed over the beams, which share the probability of the sequences that were dropped. So
    every label gets a score, and with beams enough it is the exact marginal probability.

    Args:
        num_labels: The number of labels. They are emitted in column order until `adapt`.
        units: The size of the decoder.
        beams: The number of sequences kept for each text.
        max_labels: The most labels in a sequence. A text with more keeps the most frequent.
        temperature: Divides the logits of the distribution that the global embedding reads.

    Input shapes: encoder states `[batch, length, dim]` and token ids `[batch, length]`.
    Output shape: `[batch, num_labels]`.

    Example:

    >>> LabelSequence(3, 4)(np.ones((1, 2, 6)), np.array([[7, 0]])).shape
    TensorShape([1, 3])
    """

    def __init__(
        self,
        num_labels: int,
        units: int,
        beams: int = 5,
        max_labels: int = 32,
        temperature: float = 1.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{"dtype": "float32", **kwargs})
        require_counts(beams=beams, max_labels=max_labels)
        self.num_labels = num_labels
        self.units = units
        self.beams = beams
        self.max_labels = max_labels
        self.cell = LabelDecoderCell(num_labels, units, temperature, dtype=self.dtype_policy)
        self.priority = self.add_weight(
            name="priority", shape=(num_labels,), initializer="zeros", trainable=False
        )

    def adapt(self, labels: Any) -> None:
        """Orders the labels by their counts in dense or sparse `[texts, num_labels]` labels."""
        self.priority.assign(np.asarray(labels.sum(axis=0)).ravel())

    def build(self, states_shape: tuple[int, ...]) -> None:
        self.cell.build(states_shape)

    def call(self, states: Tensor, token_ids: Tensor) -> Tensor:
        labels = true_labels()
        if labels is None:
            return self._search(states, token_ids)
        return self._teach(states, token_ids, ops.cast(labels, states.dtype) > 0.5)

    def _teach(self, states: Tensor, token_ids: Tensor, labels: Tensor) -> Tensor:
        source, empty = self.cell.start(states, token_ids, 1)
        # `top_k` breaks ties towards the first column, so equally frequent labels keep an order.
        ranked, sequences = ops.top_k(
            ops.where(labels, self.priority, -1.0), min(self.max_labels, self.num_labels)
        )
        counts = ops.sum(ops.cast(labels, "int32"), axis=1)
        sequences = ops.where(ranked >= 0, sequences, self.num_labels)
        sequences = ops.pad(sequences, [[0, 0], [0, 1]], constant_values=self.num_labels)
        # A sequence that was cut has no end to learn.
        steps = ops.where(counts > self.max_labels, self.max_labels, counts + 1)

        def one_step(step: Tensor, loss: Tensor, best: Tensor, prefix: Prefix) -> tuple[Any, ...]:
            log_belief, prefix = self.cell.step(source, prefix)
            prefix = prefix.followed_by(ops.take(sequences, step, axis=1)[:, None])
            running = ops.cast(step < steps, loss.dtype)[:, None, None]
            loss -= ops.sum(running * prefix.last * log_belief)
            best = ops.maximum(best, ops.stop_gradient(running * prefix.belief[..., :-1]))
            return step + 1, loss, best, prefix

        _, loss, best, _ = ops.while_loop(
            lambda step, *_: ops.any(step < steps),
            one_step,
            (ops.array(0, "int32"), ops.zeros((), states.dtype), empty.emitted, empty),
        )
        self.add_loss(ops.divide_no_nan(loss, ops.cast(ops.shape(states)[0], loss.dtype)))
        return ops.stop_gradient(best[:, 0])

    def _search(self, states: Tensor, token_ids: Tensor) -> Tensor:
        source, empty = self.cell.start(states, token_ids, self.beams)

        def one_step(
            mass: Tensor, missed: Tensor, found: Tensor, prefix: Prefix
        ) -> tuple[Any, ...]:
            # `mass` is each beam's probability, and `missed` that of ending without each label.
            _, prefix = self.cell.step(source, prefix)
            joint = mass[..., None] * prefix.belief
            lacking = 1.0 - prefix.emitted
            open_to = missed + ops.sum(mass[..., None] * lacking, axis=1)
            hazard = ops.sum(joint[..., :-1], axis=1) / ops.maximum(open_to, _TINY)
            found += (1.0 - found) * ops.minimum(hazard, 1.0)
            missed += ops.sum(joint[..., -1:] * lacking, axis=1)
            mass, prefix = self._extend(joint[..., :-1], prefix)
            return mass, missed, found, prefix

        nothing = empty.emitted[:, 0]
        # The beams start alike, so the first alone has any probability.
        mass = empty.emitted[..., 0] + ops.one_hot(0, self.beams, dtype=states.dtype)
        return ops.while_loop(
            lambda mass, *_: ops.any(mass > 0),
            one_step,
            (mass, nothing, nothing, empty),
            maximum_iterations=self.max_labels,
        )[2]

    def _extend(self, joint: Tensor, prefix: Prefix) -> tuple[Tensor, Prefix]:
        """Keeps the likeliest of the `[batch, beams, num_labels]` longer sequences."""
        joint = ops.reshape(joint, (-1, self.beams * self.num_labels))
        kept, places = ops.top_k(joint, self.beams)
        unfinished = ops.sum(joint, axis=1, keepdims=True)
        shares = kept / ops.maximum(ops.sum(kept, axis=1, keepdims=True), _TINY)
        mass = ops.where(unfinished < _NEGLIGIBLE, 0.0, unfinished * shares)
        parents = ops.one_hot(places // self.num_labels, self.beams, dtype=joint.dtype)
        prefix = Prefix(*(ops.matmul(parents, part) for part in prefix))
        return mass, prefix.followed_by(places % self.num_labels)

    def compute_output_shape(self, states_shape: tuple[int, ...]) -> tuple[int, ...]:
        return states_shape[0], self.num_labels

    def get_config(self) -> dict[str, object]:
        return {
            **super().get_config(),
            "num_labels": self.num_labels,
            "units": self.units,
            "beams": self.beams,
            "max_labels": self.max_labels,
            "temperature": self.cell.temperature,
        }
