"""The spaces that a capsule can live in, and helpers that the layers share."""

from keras import ops

from keras_capsmlc.layers.word_table import take_rows
from keras_capsmlc.poincare import Tensor, expmap0, norm


def squash(x: Tensor) -> Tensor:
    """Returns `|x|² / (1 + |x|²) · x / |x|` on the last axis (Sabour et al. 2017, equation 1).

    The direction is kept and the length falls in `[0, 1)`. The value and the gradient are finite
    at zero.

    Example:

    >>> squash(np.array([0.0, 1.0], "float32")).numpy().tolist()
    [0.0, 0.5]
    """
    x = ops.convert_to_tensor(x)
    # In half precision a squared length overflows at 256, and the guard in `norm` rounds to zero.
    wide = ops.cast(x, "float32") if x.dtype in ("float16", "bfloat16") else x
    length = norm(wide)
    return ops.cast(wide * (length / (1.0 + ops.square(length))), x.dtype)


SPACES = {
    "ball": expmap0,
    # The same capsule before the exponential map, for a next layer that would only undo it.
    "tangent": lambda features: features,
    # Squashing squares a short length, so it takes the features without the `√d`.
    "euclidean": lambda features: squash(features * features.shape[-1] ** 0.5),
}


def mask_or_ones(mask: Tensor | None, capsules: Tensor) -> Tensor:
    """Returns a `[batch, n]` mask as ones and zeros of the type of `[batch, n, d]` capsules."""
    return ops.ones_like(capsules[..., 0]) if mask is None else ops.cast(mask, capsules.dtype)


def label_rows(table: Tensor, candidates: Tensor | None) -> Tensor:
    """Returns the `[batch, k, ...]` rows of `[batch, k]` candidates, or else the whole table."""
    return ops.convert_to_tensor(table) if candidates is None else take_rows(table, candidates)


def inner_products(labels: Tensor, inputs: Tensor) -> Tensor:
    """Returns `[batch, k, n]` products of `label_rows` with `[batch, n, d]` inputs."""
    return ops.einsum("kd,bid->bki" if len(labels.shape) == 2 else "bkd,bid->bki", labels, inputs)


def by_place(values: Tensor, length: Tensor) -> Tensor:
    """Returns `[length]`: one of `values` for each of the first places, and 0 for the rest."""
    return ops.take(ops.pad(values, [[0, 1]]), ops.minimum(ops.arange(length), values.shape[0]))
