from typing import NamedTuple

import keras
from keras import ops

from keras_capsmlc.errors import InputError
from keras_capsmlc.models.common.gated_mix import GatedMix
from keras_capsmlc.models.common.token_mean import TokenMean
from keras_capsmlc.poincare import Tensor
from keras_capsmlc.support.checks import require_counts
from keras_capsmlc.support.memory import require_memory

_IMPOSSIBLE = -1e9
_TINY = 1e-12


class Source(NamedTuple):
    """What the decoder reads of a batch of texts, the same at every step.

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

    Inputs: a `Source` and a `Prefix`, both first made by `start`.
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

    def start(self, states: Tensor, token_ids: Tensor, beams: int) -> tuple[Source, Prefix]:
        """Returns the source and `beams` empty prefixes, whose context is the mean state."""
        present = ops.cast(ops.not_equal(token_ids, 0), states.dtype)
        source = Source(states, ops.matmul(states, self.to_key)[:, None], present[:, None])
        context = ops.tile(self.mean(states, token_ids)[:, None], (1, beams, 1))
        zero = ops.zeros_like(context[..., :1])
        blank, emitted = (ops.tile(zero, (1, 1, size)) for size in (self.units, self.num_labels))
        first = ops.concatenate([emitted, zero + 1.0], axis=-1)
        return source, Prefix(blank, blank, context, first, first, emitted)

    def step(self, source: Source, prefix: Prefix) -> tuple[Tensor, Prefix]:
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
        scores = ops.matmul(ops.tanh(source.keys + query), self.to_score)[..., 0]
        scores += _IMPOSSIBLE * (1.0 - source.present)
        # `ops.softmax` warns when a text has one token.
        attention = ops.exp(scores - ops.logsumexp(scores, -1, keepdims=True)) * source.present
        context = ops.matmul(attention, source.states)

        logits = self.logits(self.summary(ops.concatenate([hidden, context], axis=-1)))
        repeats = ops.pad(prefix.emitted, [[0, 0], [0, 0], [0, 1]])
        log_belief = ops.log_softmax(logits + _IMPOSSIBLE * repeats)
        return log_belief, prefix._replace(
            hidden=hidden, carry=carry, context=context, belief=ops.exp(log_belief)
        )

    def get_config(self) -> dict[str, object]:
        return {
            **super().get_config(),
            "num_labels": self.num_labels,
            "units": self.units,
            "temperature": self.temperature,
        }
