from typing import Any

import keras
import numpy as np
import tensorflow as tf

_BETA_1, _BETA_2, _EPSILON, _ROW_BETA = 0.9, 0.999, 1e-7, 0.99
_STARTING_AT_ONE = ("gates",)
_WARM_UP_STEPS = 30.0
# Rows of this many weights are updated one at a time, which keeps the arithmetic in a CPU's cache.
_LARGE_ROW = 2**16


@keras.saving.register_keras_serializable(package="keras_capsmlc")
class LazyAdam(keras.optimizers.Optimizer):
    """Adam that leaves alone the rows of a table that a batch did not read.

    Keras' Adam decays every row's moments at every step, so a step costs as much as the whole
    vocabulary. Dense weights get the usual update, as one fused op. Once `plan` has been told how
    long training is, the rate warms up and then falls.

    Args:
        learning_rate: The highest rate.
        lazy: False updates every row, as Adam is defined.
        decay: Multiplies the rate after each epoch. None lowers it linearly to zero.
        table_gain: If given, the word table has one accumulator a row, as in Adagrad, and this
            many times the rate. A rare word then learns much from its few texts.
    """

    def __init__(
        self,
        learning_rate: float = 1e-3,
        lazy: bool = True,
        decay: float | None = None,
        table_gain: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(learning_rate, **kwargs)
        self.lazy, self.decay, self.table_gain = lazy, decay, table_gain
        self._plan = self.add_variable((3,), dtype="float32", name="plan")

    def plan(self, steps: int, epochs: int, done: int = 0) -> None:
        """Spreads the rate's fall over so many `steps` and `epochs`, of which some are `done`."""
        self._plan.assign([float(self.iterations.numpy()) - done, steps, epochs])

    def forget(self) -> None:
        """Returns to the state before the first step."""
        if self.iterations.numpy():
            for each in (self._iterations, *(x for own in self._moments for x in own)):
                each.assign(np.zeros(each.shape, each.dtype))

    def build(self, variables: list[keras.Variable]) -> None:
        if self.built:
            return
        super().build(variables)
        self._decays = [each.name not in _STARTING_AT_ONE for each in variables]
        self._moments = [
            [self.add_variable(each.shape[:1], name="row_squares")]
            if self.table_gain and each.name == "embeddings"
            else [self.add_variable_from_reference(each, name) for name in ("mean", "square")]
            for each in variables
        ]

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        place = self._get_variable_index(variable)
        moments = [each.value for each in self._moments[place]]
        variable = variable.value if isinstance(variable, keras.Variable) else variable
        step = tf.cast(self.iterations, tf.float32)
        rate, powers = (
            learning_rate * self._pace(step),
            (_BETA_1 ** (step + 1), _BETA_2 ** (step + 1)),
        )
        if self.weight_decay and len(moments) == 2 and self._decays[place]:
            thousands = tf.maximum(self._plan.value[1] / 1_000, 1)
            variable.assign_sub(variable * (rate * self.weight_decay / thousands))
        if len(moments) == 2 and not (self.lazy and isinstance(gradient, tf.IndexedSlices)):
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle,
                m=moments[0].handle,
                v=moments[1].handle,
                beta1_power=powers[0],
                beta2_power=powers[1],
                lr=rate,
                beta1=_BETA_1,
                beta2=_BETA_2,
                epsilon=_EPSILON,
                grad=tf.convert_to_tensor(gradient),
            )
            return

        rows, place_of = tf.unique(gradient.indices)
        summed = tf.math.unsorted_segment_sum(gradient.values, place_of, tf.size(rows))
        if len(moments) == 1:
            square = _ROW_BETA * tf.gather(moments[0], rows) + tf.reduce_mean(summed**2, axis=1)
            moments[0].scatter_update(tf.IndexedSlices(square, rows))
            change = summed * (self.table_gain * rate / (tf.sqrt(square) + 1e-8))[:, tf.newaxis]
            _subtract(variable, rows, change)
            return

        rate *= tf.sqrt(1 - powers[1]) / (1 - powers[0])

        def update(rows: tf.Tensor, summed: tf.Tensor) -> None:
            mean = _BETA_1 * tf.gather(moments[0], rows) + (1 - _BETA_1) * summed
            square = _BETA_2 * tf.gather(moments[1], rows) + (1 - _BETA_2) * tf.square(summed)
            moments[0].scatter_update(tf.IndexedSlices(mean, rows))
            moments[1].scatter_update(tf.IndexedSlices(square, rows))
            _subtract(variable, rows, rate * mean / (tf.sqrt(square) + _EPSILON))

        def update_one(row: tf.Tensor) -> list[tf.Tensor]:
            update(rows[row : row + 1], summed[row : row + 1])
            return [row + 1]

        if variable.shape[1:].num_elements() < _LARGE_ROW:
            update(rows, summed)
        else:
            tf.while_loop(lambda row: row < tf.size(rows), update_one, [0], parallel_iterations=1)

    def _apply_weight_decay(self, variables: list[keras.Variable]) -> None:
        """`update_step` does so. Keras would go through the word table, at the highest rate."""

    def _pace(self, step: tf.Tensor) -> tf.Tensor:
        """Returns the share of the highest rate at a step."""
        first, steps, epochs = tf.unstack(self._plan.value)
        step, total = step - first, tf.maximum(steps, 1)
        if self.decay is not None:
            pace = self.decay ** tf.floor(step * epochs / total)
        else:
            warmth = tf.minimum((step + 1) / tf.minimum(_WARM_UP_STEPS, total / 10), 1.0)
            pace = warmth * (1 - step / total)
        return tf.where(step < steps, pace, 1.0)

    def get_config(self) -> dict[str, Any]:
        own = {"lazy": self.lazy, "decay": self.decay, "table_gain": self.table_gain}
        return super().get_config() | own


def _subtract(variable: tf.Variable, rows: tf.Tensor, change: tf.Tensor) -> None:
    """On a CPU, this is quicker than `scatter_sub`."""
    variable.scatter_update(tf.IndexedSlices(tf.gather(variable, rows) - change, rows))
