"""`⊕_i k_i ⊗ exp_0(t_i)` (Chen et al. 2020, equations 9 and 11), with no point made for a term.

The result is that of `poincare.mobius_sum(poincare.mobius_scale(k, poincare.expmap0(t)))`.

A point at distance `δ` from the origin is written as on the hyperboloid: a vector `x` of length
`sinh δ`, and a height `h = cosh δ`. Equation 2 is then

    h = h_u h_v + x_u · x_v
    x = (h + h_v) / (1 + h_u) x_u + x_v

So a sum is `Σ_i w_i t_i`, and its weights need only the inner products `t_i · t_j`. They are found
for blocks of 16 terms. One matrix product makes each block's point, and those are added.

In float32, inner products lose digits where two terms near the edge are within a degree of
opposite. Their sum stays in the ball, but `poincare.mobius_add` finds it more precisely.
"""

import math
from collections.abc import Callable

import numpy as np
from keras import ops

from keras_capsmlc import poincare
from keras_capsmlc.poincare import MAX_DISTANCE, Tensor

_BLOCK = 16
_MAX_HEIGHT = math.cosh(MAX_DISTANCE)


def sums_of_shared_terms(points: Tensor, scales: Tensor, most: int) -> Tensor:
    """Returns `[batch, k, d]` sums of the same terms, one for each row of `scales`.

    Args:
        points: `[batch, n, d]`, in the ball.
        scales: `[k, n]`.
        most: A bound on `n`, which may vary from batch to batch.
    """
    tangents = _in_blocks(poincare.logmap0(points))
    batch, count, _, _ = ops.shape(tangents)
    lengths = poincare.norm(tangents)
    directions = tangents / lengths
    _, products = _inner_products(directions)
    products = [
        ops.reshape(ops.moveaxis(each, 3, 1), (each.shape[0], batch, count, *each.shape[1:3]))
        for each in products
    ]
    scales = ops.transpose(_in_blocks(ops.expand_dims(2 * scales, -1)), (2, 1, 3, 0))
    distances = ops.expand_dims(scales, 1) * ops.expand_dims(ops.moveaxis(lengths, 2, 0), -1)
    sinh, cosh = _sinh_and_cosh(ops.clip(distances, -MAX_DISTANCE, MAX_DISTANCE))
    weights = _add_in_blocks(sinh, cosh, products, _times_shared)
    vectors = ops.matmul(ops.swapaxes(directions, 2, 3), weights)  # [batch, count, d, k]
    return _add_blocks(ops.swapaxes(vectors, 0, 1), most)


class SumsOfOwnTerms:
    """Sums that each have their own terms, and that are taken again with other scales.

    Args:
        tangents: `[..., n, d]`, with `n` known.

    Attributes:
        lengths: Their norms, `[..., n]`.
    """

    def __init__(self, tangents: Tensor) -> None:
        *self._outer, self._terms, self._dim = ops.shape(tangents)
        self._count = math.ceil(self._terms / _BLOCK)
        self._blocks = ops.reshape(_in_blocks(tangents), (-1, _BLOCK, self._dim))
        self._lengths, self._products = _inner_products(self._blocks)
        lengths = ops.reshape(ops.transpose(self._lengths), (*self._outer, self._count * _BLOCK))
        self.lengths = lengths[..., : self._terms]

    def __call__(self, scales: Tensor) -> Tensor:
        """Returns the `[..., d]` sums for `[..., n]` scales between -1 and 1."""
        # The blocks go last, where the arithmetic on their scalars vectorises.
        scales = ops.transpose(ops.reshape(_in_blocks(ops.expand_dims(scales, -1)), (-1, _BLOCK)))
        sinh, cosh = _sinh_and_cosh(scales * ops.minimum(2 * self._lengths, MAX_DISTANCE))
        weights, heights = ops.expand_dims(sinh / self._lengths, 1), ops.expand_dims(cosh, 1)
        weights = _add_in_blocks(weights, heights, self._products, _times_own)
        vectors = ops.matmul(ops.expand_dims(ops.transpose(weights), 1), self._blocks)
        vectors = ops.transpose(ops.reshape(vectors, (-1, self._count, self._dim)), (1, 2, 0))
        return ops.reshape(_add_blocks(vectors, self._terms), (*self._outer, self._dim))


def _in_blocks(terms: Tensor) -> Tensor:
    """Returns `[..., n, d]` as `[..., blocks, 16, d]`, filled up with origins."""
    *outer, count, dim = ops.shape(terms)
    missing = -count % _BLOCK
    terms = ops.pad(terms, [*[[0, 0]] * len(outer), [0, missing], [0, 0]])
    return ops.reshape(terms, (*outer, (count + missing) // _BLOCK, _BLOCK, dim))


def _inner_products(blocks: Tensor) -> tuple[Tensor, list[Tensor]]:
    """Returns what the additions within `[..., 16, d]` blocks need of their Gram matrices.

    That is the terms' lengths, `[16, blocks]`, and for each level of the sum, which adds runs of
    `size` terms, the products of each left run with its right one: `[pairs, size, size, blocks]`.
    """
    gram = ops.reshape(ops.einsum("...id,...jd->...ij", blocks, blocks), (1, -1, _BLOCK**2))
    places = np.arange(_BLOCK**2).reshape(_BLOCK, _BLOCK)
    wanted = [np.diagonal(places)]
    for size in 2 ** np.arange(_BLOCK.bit_length() - 1):
        runs = np.arange(_BLOCK).reshape(-1, 2, size)
        wanted.append(places[runs[:, 0, :, None], runs[:, 1, None, :]])
    # Taken along axis 0, they would have a sparse gradient in TensorFlow.
    taken = ops.take(ops.swapaxes(gram, 1, 2), np.concatenate(wanted, axis=None), axis=1)
    parts = ops.split(taken, np.cumsum([each.size for each in wanted[:-1]]).tolist(), axis=1)
    squares, *products = (
        ops.reshape(part, (*each.shape, -1)) for part, each in zip(parts, wanted, strict=True)
    )
    return poincare.root(squares), products


def _sinh_and_cosh(x: Tensor) -> tuple[Tensor, Tensor]:
    # TensorFlow's own `sinh` and `cosh` do not vectorise.
    growth = ops.exp(x)
    cosh = 0.5 * (growth + ops.reciprocal(growth))
    return ops.tanh(x) * cosh, cosh


def _add_in_blocks(
    weights: Tensor,
    heights: Tensor,
    products: list[Tensor],
    times: Callable[[Tensor, Tensor], Tensor],
) -> Tensor:
    """Returns the `[..., 16, k]` weights `w_i` of each block's sum.

    Args:
        weights: `[16, ..., 1, k]`: those of each term alone.
        heights: The terms' heights, in the same shape.
        products: For each level, the inner products of its left and right runs.
        times: Multiplies those matrices by the right runs' `[pairs, ..., size, k]` weights.
    """
    for level in products:
        left, right = _pairs(weights)
        product = ops.sum(left * times(level, right), axis=-2, keepdims=True)
        of_left, of_right, heights = _add(heights, product)
        weights = ops.concatenate([of_left * left, of_right * right], axis=-2)
    return ops.squeeze(weights, 0)


def _times_shared(products: Tensor, weights: Tensor) -> Tensor:
    return products * weights if products.shape[-1] == 1 else ops.matmul(products, weights)


def _times_own(products: Tensor, weights: Tensor) -> Tensor:
    if products.shape[1] == 1:
        return ops.squeeze(products, 2) * weights
    return ops.sum(products * ops.expand_dims(weights, 1), axis=2)


def _add_blocks(vectors: Tensor, most: int) -> Tensor:
    """Adds the `[blocks, ..., d, k]` vectors of at most `most` terms, to `[..., k, d]` points."""
    heights = _heights(vectors)
    for _ in range(((most - 1) // _BLOCK).bit_length()):
        origin = [[0, ops.shape(vectors)[0] % 2], *[[0, 0]] * (len(vectors.shape) - 1)]
        left, right = _pairs(ops.pad(vectors, origin))
        product = ops.sum(left * right, axis=-2, keepdims=True)
        of_left, of_right, heights = _add(ops.pad(heights, origin, constant_values=1), product)
        vectors = of_left * left + of_right * right
    points = ops.squeeze(vectors / (1 + _heights(vectors)), 0)
    return poincare.project(ops.swapaxes(points, -1, -2))


def _add(heights: Tensor, product: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Adds neighbours `u` and `v`: returns the factors of `x_u` and `x_v`, and the height."""
    left, right = _pairs(heights)
    height = ops.relu(left * right + product)  # Rounding can take opposite points below zero.
    # As `poincare.project` does. This far out, a vector's length equals its height.
    shrink = _MAX_HEIGHT / ops.maximum(height, _MAX_HEIGHT)
    return shrink * (height + right) / (1 + left), shrink, shrink * height


def _heights(vectors: Tensor) -> Tensor:
    return ops.sqrt(1 + ops.sum(ops.square(vectors), axis=-2, keepdims=True))


def _pairs(x: Tensor) -> list[Tensor]:
    """Returns the even and the odd entries along the first axis."""
    count, *inner = ops.shape(x)
    return ops.unstack(ops.reshape(x, (count // 2, 2, *inner)), 2, axis=1)
