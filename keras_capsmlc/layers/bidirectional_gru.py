"""Runs a bidirectional GRU in one short loop.

Keras runs a loop for each direction, and multiplies the input by its kernel within each step. For
a few units on a CPU, the time goes to starting those small operations.
"""

import keras
from keras import ops

from keras_capsmlc.poincare import Tensor

# Opens the update gate in full, so that a masked step passes its state on.
_SKIP = 1e4


def run_both_directions(layer: keras.layers.Bidirectional, inputs: Tensor, mask: Tensor) -> Tensor:
    """Returns `layer(inputs, mask=mask)`, for a GRU with Keras' defaults that returns sequences.

    Args:
        layer: Holds the weights.
        inputs: `[batch, length, features]`.
        mask: `[batch, length]`.
    """
    cells = layer.forward_layer.cell, layer.backward_layer.cell
    units, mask = cells[0].units, ops.expand_dims(mask, -1)

    def side_by_side(forward: Tensor, backward: Tensor) -> Tensor:
        """Joins the directions' columns, gate by gate."""
        gates = zip(ops.split(forward, 3, axis=-1), ops.split(backward, 3, axis=-1), strict=True)
        return ops.concatenate([columns for gate in gates for columns in gate], axis=-1)

    forward, backward = (
        ops.where(mask, ops.matmul(inputs, cell.kernel) + cell.bias[0], _SKIP) for cell in cells
    )
    steps = ops.swapaxes(side_by_side(forward, ops.flip(backward, 1)), 0, 1)
    bias = side_by_side(*(cell.bias[1] for cell in cells))
    kernel = side_by_side(
        ops.pad(cells[0].recurrent_kernel, [[0, units], [0, 0]]),
        ops.pad(cells[1].recurrent_kernel, [[units, 0], [0, 0]]),
    )

    def advance(state: Tensor, step: Tensor) -> tuple[Tensor, Tensor]:
        x_update, x_reset, x_new = ops.split(step, 3, axis=-1)
        h_update, h_reset, h_new = ops.split(ops.matmul(state, kernel) + bias, 3, axis=-1)
        update, reset = ops.sigmoid(x_update + h_update), ops.sigmoid(x_reset + h_reset)
        new = ops.tanh(x_new + reset * h_new)
        state = new + update * (state - new)
        return state, state

    start = ops.zeros((ops.shape(inputs)[0], 2 * units), steps.dtype)
    states = ops.swapaxes(ops.scan(advance, start, steps)[1], 0, 1)
    forward, backward = ops.split(states, 2, axis=-1)
    return ops.where(mask, ops.concatenate([forward, ops.flip(backward, 1)], axis=-1), 0)
