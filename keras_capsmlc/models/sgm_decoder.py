"""SGM's decoder: one step of it, and the training and the search over its steps."""

from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from keras_capsmlc.errors import InputError
from keras_capsmlc.layers.true_labels import true_labels
from keras_capsmlc.models.baseline_layers import GatedMix, TokenMean
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts, require_memory

_IMPOSSIBLE = -1e9
_TINY = 1e-12


class Memory(NamedTuple):
    """What the decoder attends to in a batch of texts, the same at every step.

    Attributes:
        states: `[batch, length, dim]`, the encoder's.
        keys: `[batch, 1, length, units]`, their part of the attention score.
        present: `[batch, 1, length]`, 0 at padding and 1 elsewhere.
    """

    states: Tensor
    keys: Tensor
    present: Tensor


class Prefix(NamedTuple):
    """The decoder's state after some labels. Each part is `[batch, beams, its size]`.

    Attributes:
        hidden: The LSTM's output.
        carry: The LSTM's memory.
        context: What the attention read last.
        belief: The last step's distribution over the symbols.
        last: The last symbol, one-hot.
        emitted: 1 for each label so far.
    """

    hidden: Tensor
    carry: Tensor
    context: Tensor
    belief: Tensor
    last: Tensor
    emitted: Tensor

    def followed_by(self, symbols: Tensor) -> "Prefix":
        """Returns the state once the `[batch, beams]` symbols are emitted."""
        last = ops.one_hot(symbols, self.last.shape[-1], dtype=self.last.dtype)
        return self._replace(last=last, emitted=ops.maximum(self.emitted, last[..., :-1]))


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class LabelDecoderCell(keras.layers.Layer):
    """One step of the decoder of Yang et al. 2018: the next label, given the labels so far.

    The symbols are the labels and then one more, which both starts and ends a sequence.

    - The global embedding `g` mixes the last symbol's embedding, by a gate, with the mean
      embedding under the last distribution, which softens an early mistake.
    - `s_t = LSTM(s_{t-1}, [g; c_{t-1}])`
    - `c_t = Σ_i softmax_i(v · tanh(W s_t + U h_i)) h_i`, over the encoder's states `h`
    - `y_t = softmax(W_o tanh(W_d [s_t; c_t]))`, with the labels so far masked out.

    Args:
        num_labels: The number of labels.
        units: The size of the LSTM, of a label's embedding and of the attention.
        temperature: Divides the logits of the distribution that the global embedding reads.

    Inputs: a `Memory` and a `Prefix`, both first made by `start`.
    Outputs: `log y_t`, `[batch, beams, num_labels + 1]`, and the state that awaits a symbol.

    Example:

    >>> cell = LabelDecoderCell(3, 4)
    >>> cell.build((1, 2, 6))
    >>> cell.step(*cell.start(ops.ones((1, 2, 6)), ops.array([[7, 0]]), 5))[0].shape
    TensorShape([1, 5, 4])
    """

    def __init__(
        self, num_labels: int, units: int, temperature: float = 1.0, **kwargs: object
    ) -> None:
        super().__init__(**kwargs)
        require_counts(num_labels=num_labels, units=units)
        require_memory(2 * num_labels * units, "The label decoder", "Lower `units`.")
        if not temperature > 0:
            raise InputError(f"`temperature` must be above 0. Received: temperature={temperature}")
        self.num_labels = num_labels
        self.units = units
        self.temperature = temperature
        policy = self.dtype_policy
        self.mean = TokenMean(dtype=policy)
        self.global_embedding = GatedMix(dtype=policy)
        self.lstm = keras.layers.LSTMCell(units, dtype=policy)
        self.summary = keras.layers.Dense(units, activation="tanh", dtype=policy)
        self.logits = keras.layers.Dense(num_labels + 1, dtype=policy)

    def build(self, states_shape: tuple[int, ...]) -> None:
        dim, units = states_shape[-1], self.units
        self.symbols = self.add_weight(name="symbols", shape=(self.num_labels + 1, units))
        self.to_key = self.add_weight(name="to_key", shape=(dim, units))
        self.to_query = self.add_weight(name="to_query", shape=(units, units))
        self.to_score = self.add_weight(name="to_score", shape=(units, 1))
        self.global_embedding.build((1, units))
        self.lstm.build((None, units + dim))
        self.summary.build((None, None, units + dim))
        self.logits.build((None, None, units))

    def start(self, states: Tensor, token_ids: Tensor, beams: int) -> tuple[Memory, Prefix]:
        """Returns the memory and `beams` empty prefixes, whose context is the mean state."""
        present = ops.cast(ops.not_equal(token_ids, 0), states.dtype)
        memory = Memory(states, ops.matmul(states, self.to_key)[:, None], present[:, None])
        context = ops.tile(self.mean(states, token_ids)[:, None], (1, beams, 1))
        zero = ops.zeros_like(context[..., :1])
        blank, emitted = (ops.tile(zero, (1, 1, size)) for size in (self.units, self.num_labels))
        first = ops.concatenate([emitted, zero + 1.0], axis=-1)
        return memory, Prefix(blank, blank, context, first, first, emitted)

    def step(self, memory: Memory, prefix: Prefix) -> tuple[Tensor, Prefix]:
        """Returns the next symbol's log-probabilities, and the state that awaits the symbol."""
        belief = prefix.belief
        if self.temperature != 1:
            belief = ops.softmax(ops.log(ops.maximum(belief, _TINY)) / self.temperature)
        embedding = self.global_embedding(
            ops.matmul(prefix.last, self.symbols), ops.matmul(belief, self.symbols)
        )
        inputs = ops.concatenate([embedding, prefix.context], axis=-1)
        flat = [ops.reshape(x, (-1, x.shape[-1])) for x in (inputs, prefix.hidden, prefix.carry)]
        shape = -1, inputs.shape[1], self.units
        hidden, carry = (ops.reshape(x, shape) for x in self.lstm(flat[0], flat[1:])[1])

        query = ops.matmul(hidden, self.to_query)[:, :, None]
        scores = ops.matmul(ops.tanh(memory.keys + query), self.to_score)[..., 0]
        scores += _IMPOSSIBLE * (1.0 - memory.present)
        # `ops.softmax` warns when a text has one token.
        attention = ops.exp(scores - ops.logsumexp(scores, -1, keepdims=True)) * memory.present
        context = ops.matmul(attention, memory.states)

        logits = self.logits(self.summary(ops.concatenate([hidden, context], axis=-1)))
        repeats = ops.pad(prefix.emitted, [[0, 0], [0, 0], [0, 1]])
        log_belief = ops.log_softmax(logits + _IMPOSSIBLE * repeats)
        return log_belief, prefix._replace(
            hidden=hidden, carry=carry, context=context, belief=ops.exp(log_belief)
        )


# A text's search ends when its unfinished sequences hold less probability than this.
_NEGLIGIBLE = 1e-4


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
        labels = true_labels(self.num_labels)
        if labels is None:
            return self._search(states, token_ids)
        return self._teach(states, token_ids, ops.cast(labels, states.dtype) > 0.5)

    def _teach(self, states: Tensor, token_ids: Tensor, labels: Tensor) -> Tensor:
        memory, empty = self.cell.start(states, token_ids, 1)
        # `top_k` breaks ties towards the first column, so equally frequent labels keep an order.
        ranked, sequences = ops.top_k(
            ops.where(labels, self.priority.value, -1.0), min(self.max_labels, self.num_labels)
        )
        counts = ops.sum(ops.cast(labels, "int32"), axis=1)
        sequences = ops.where(ranked >= 0, sequences, self.num_labels)
        sequences = ops.pad(sequences, [[0, 0], [0, 1]], constant_values=self.num_labels)
        # A sequence that was cut has no end to learn.
        steps = ops.where(counts > self.max_labels, self.max_labels, counts + 1)

        def one_step(step: Tensor, state: tuple[Tensor, Tensor, Prefix]) -> tuple[Any, ...]:
            loss, best, prefix = state
            log_belief, prefix = self.cell.step(memory, prefix)
            prefix = prefix.followed_by(ops.take(sequences, step, axis=1)[:, None])
            running = ops.cast(step < steps, loss.dtype)[:, None, None]
            loss -= ops.sum(running * prefix.last * log_belief)
            best = ops.maximum(best, ops.stop_gradient(running * prefix.belief[..., :-1]))
            return loss, best, prefix

        # JAX has no gradient for a loop whose length depends on the batch.
        most = sequences.shape[1] if keras.backend.backend() == "jax" else ops.max(steps, initial=0)
        start = ops.zeros((), states.dtype), empty.emitted, empty
        loss, best, _ = ops.fori_loop(0, most, one_step, start)
        self.add_loss(ops.divide_no_nan(loss, ops.cast(ops.shape(states)[0], loss.dtype)))
        return ops.stop_gradient(best[:, 0])

    def _search(self, states: Tensor, token_ids: Tensor) -> Tensor:
        memory, empty = self.cell.start(states, token_ids, self.beams)

        def one_step(
            mass: Tensor, missed: Tensor, found: Tensor, prefix: Prefix
        ) -> tuple[Any, ...]:
            # `mass` is each beam's probability, and `missed` that of ending without each label.
            _, prefix = self.cell.step(memory, prefix)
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
