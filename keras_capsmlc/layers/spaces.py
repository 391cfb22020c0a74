"""The spaces that a HyperCaps capsule can live in, and helpers that its layers share."""

from keras import ops

from keras_capsmlc.layers.squash import squash
from keras_capsmlc.layers.word_table import take_rows
from keras_capsmlc.poincare import Tensor, expmap0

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
