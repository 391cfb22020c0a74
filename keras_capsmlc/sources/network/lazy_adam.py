from typing import Any

import keras
import tensorflow as tf

# Rows of this many weights are updated one at a time, which keeps the arithmetic in a CPU's cache.
_LARGE_ROW = 2**16


class LazyAdam(keras.optimizers.Adam):
    """Adam that leaves alone the rows of a table that a batch did not read.

    Keras' Adam decays every row's moments at every step, so a step costs as much as the whole
    vocabulary. Dense weights get the usual update, as one fused op.

    Args:
        lazy: False updates every row, as Adam is defined.
    """

    def __init__(self, learning_rate: Any, lazy: bool = True, **kwargs: Any) -> None:
        super().__init__(learning_rate, **kwargs)
        self.lazy = lazy

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        place = self._get_variable_index(variable)
        first, second = self._momentums[place].value, self._velocities[place].value
        variable = variable.value if isinstance(variable, keras.Variable) else variable
        step = tf.cast(self.iterations + 1, tf.float32)
        power_1, power_2 = self.beta_1**step, self.beta_2**step
        if not (self.lazy and isinstance(gradient, tf.IndexedSlices)):
            tf.raw_ops.ResourceApplyAdam(
                var=variable.handle,
                m=first.handle,
                v=second.handle,
                beta1_power=power_1,
                beta2_power=power_2,
                lr=learning_rate,
                beta1=self.beta_1,
                beta2=self.beta_2,
                epsilon=self.epsilon,
                grad=tf.convert_to_tensor(gradient),
            )
            return

        rows, place_of = tf.unique(gradient.indices)
        summed = tf.math.unsorted_segment_sum(gradient.values, place_of, tf.size(rows))
        rate = learning_rate * tf.sqrt(1 - power_2) / (1 - power_1)

        def update(rows: tf.Tensor, summed: tf.Tensor) -> None:
            mean = self.beta_1 * tf.gather(first, rows) + (1 - self.beta_1) * summed
            square = self.beta_2 * tf.gather(second, rows) + (1 - self.beta_2) * tf.square(summed)
            first.scatter_update(tf.IndexedSlices(mean, rows))
            second.scatter_update(tf.IndexedSlices(square, rows))
            change = rate * mean / (tf.sqrt(square) + self.epsilon)
            variable.scatter_sub(tf.IndexedSlices(change, rows))

        if variable.shape[1:].num_elements() < _LARGE_ROW:
            update(rows, summed)
            return

        def update_one(row: tf.Tensor) -> list[tf.Tensor]:
            update(rows[row : row + 1], summed[row : row + 1])
            return [row + 1]

        tf.while_loop(lambda row: row < tf.size(rows), update_one, [0])
