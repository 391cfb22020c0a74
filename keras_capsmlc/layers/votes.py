"""The votes `W_ij u_i` of input capsules for labels, with no copy of a matrix for each text."""

import keras
from keras import ops

from keras_capsmlc.layers.word_table import take_rows
from keras_capsmlc.poincare import Tensor


def cast_votes(
    table: keras.Variable,
    capsules: Tensor,
    candidates: Tensor | None,
    training: bool,
    axes: tuple[int, ...] = (0, 1, 2, 3),
) -> Tensor:
    """Returns the `[batch, k, inputs, output_dim]` votes for each text's candidates.

    In training, a label's matrices are read once for the whole batch, which is cheap where the
    texts share most of their candidates. In prediction they share few, and go one at a time.

    Args:
        table: The matrices, with the labels first.
        capsules: `[batch, inputs, input_dim]`.
        candidates: `[batch, k]`, or None for every label.
        training: Whether this is a training step.
        axes: Transposes `table` to `[labels, inputs, output_dim, input_dim]`.
    """

    def matrices(labels: Tensor | None) -> Tensor:
        rows = ops.convert_to_tensor(table) if labels is None else take_rows(table, labels)
        return ops.transpose(rows, axes)

    def votes(labels: Tensor | None) -> Tensor:
        # The input capsule leads, so that each has one large product for all labels and texts.
        by_input = ops.swapaxes(matrices(labels), 0, 1)
        products = ops.einsum("ibd,iked->ibke", ops.swapaxes(capsules, 0, 1), by_input)
        return ops.transpose(products, (1, 2, 0, 3))

    if candidates is None:
        return votes(None)
    batch, count = ops.shape(candidates)
    texts = ops.arange(batch, dtype="int32")
    shape = (capsules.shape[1], table.shape[axes[2]])
    if not training:

        def step(unused: Tensor, text: Tensor) -> tuple[Tensor, Tensor]:
            products = ops.matmul(matrices(candidates[text]), ops.expand_dims(capsules[text], -1))
            return unused, ops.squeeze(products, -1)

        # On TensorFlow, `scan` takes the shape of a step's result from that of its state.
        return ops.scan(step, ops.zeros((count, *shape)), texts)[1]

    # JAX must know every shape beforehand, so there the labels are filled up to their bound.
    size = min(batch * count, table.shape[0]) if keras.backend.backend() == "jax" else None
    labels, places = ops.unique(candidates, return_inverse=True, size=size)
    places = places + ops.expand_dims(texts * ops.size(labels), 1)
    # Taken along axis 0, they would have a sparse gradient in TensorFlow.
    taken = ops.take(ops.reshape(votes(labels), (1, -1, *shape)), places, axis=1)
    return ops.squeeze(taken, 0)
