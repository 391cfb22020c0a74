"""The Poincaré ball of curvature -1, as pure functions on the last axis.

Equation numbers are those of Chen et al. 2020. Every result has a norm of at most
`1 - EPSILON`, and values and gradients are finite at the origin and at the edge.
"""

import math
from typing import Any

from keras import ops

Tensor = Any

EPSILON = 1e-5
MAX_NORM = 1.0 - EPSILON
MAX_DISTANCE = 2.0 * math.atanh(MAX_NORM)
"""The paper's γ: the distance from the origin to the edge of the usable ball."""

_TINY = 1e-15


def squared_norm(x: Tensor) -> Tensor:
    """Returns `|x|²`, keeping the last axis."""
    return ops.sum(ops.square(x), axis=-1, keepdims=True)


def norm(x: Tensor) -> Tensor:
    """Returns `|x|`, keeping the last axis. Its gradient at zero is zero."""
    return root(squared_norm(x))


def root(square: Tensor) -> Tensor:
    """Returns a length from its square. It is above zero, and its gradient at zero is zero."""
    return ops.sqrt(ops.maximum(square, _TINY))


def project(p: Tensor) -> Tensor:
    """Pulls points that lie beyond `MAX_NORM` back to it.

    Args:
        p: `[..., d]` points.

    Returns:
        Points in the ball.
    """
    return p * (MAX_NORM / ops.maximum(norm(p), MAX_NORM))


def expmap0(w: Tensor) -> Tensor:
    """Maps a tangent vector at the origin into the ball (equation 1).

    Args:
        w: `[..., d]` vectors.

    Returns:
        `tanh(|w|) w / |w|`.
    """
    w = ops.convert_to_tensor(w)
    length = norm(w)
    return w * (radius(length) / length)


def logmap0(p: Tensor) -> Tensor:
    """Inverts `expmap0`.

    Args:
        p: `[..., d]` points.

    Returns:
        `artanh(|p|) p / |p|`.
    """
    p = ops.convert_to_tensor(p)
    length = norm(p)
    return p * (ops.arctanh(ops.minimum(length, MAX_NORM)) / length)


def radius(length: Tensor) -> Tensor:
    """Returns the norm of `expmap0(w)` from the norm of `w`."""
    return ops.minimum(ops.tanh(length), MAX_NORM)


def mobius_add(u: Tensor, v: Tensor) -> Tensor:
    """Möbius addition (equation 2), which is neither commutative nor associative.

    Args:
        u: `[..., d]` points.
        v: Others.

    Returns:
        `u ⊕ v`.
    """
    u, v = ops.convert_to_tensor(u), ops.convert_to_tensor(v)
    # Equation 2, regrouped so that nearly opposite points at the edge do not cancel.
    total = squared_norm(u + v)
    room_u, room_v = 1.0 - squared_norm(u), 1.0 - squared_norm(v)
    return project((total * u + room_u * (u + v)) / ops.maximum(total + room_u * room_v, _TINY))


def mobius_sum(points: Tensor, most: int | None = None) -> Tensor:
    """The Möbius sum (equation 3).

    The paper gives no bracketing. This one adds neighbours in pairs, keeping their order, so it
    takes `log2(count)` steps, and origins at the end change nothing.

    Args:
        points: `[..., count, d]`.
        most: A bound on `count`, if that varies from batch to batch.

    Returns:
        `[..., d]` points.
    """
    points = ops.convert_to_tensor(points)
    outer, dim = ops.shape(points)[:-2], points.shape[-1]
    for _ in range(((most or points.shape[-2]) - 1).bit_length()):
        count = ops.shape(points)[-2]
        points = ops.pad(points, [*[[0, 0]] * len(outer), [0, count % 2], [0, 0]])
        pairs = ops.reshape(points, (*outer, (count + 1) // 2, 2, dim))
        points = mobius_add(*ops.unstack(pairs, 2, axis=-2))
    return points[..., 0, :]


def mobius_scale(k: Tensor, p: Tensor) -> Tensor:
    """Möbius scalar multiplication (equation 4).

    Args:
        k: A scalar, or `[..., 1]`.
        p: `[..., d]` points.

    Returns:
        `k ⊗ p`.
    """
    return expmap0(logmap0(p) * k)


def mobius_matvec(matrix: Tensor, p: Tensor) -> Tensor:
    """Möbius matrix multiplication (equation 5).

    Args:
        matrix: `[m, d]`.
        p: `[..., d]` points.

    Returns:
        `M ⊗ p`, as `[..., m]`.
    """
    return expmap0(ops.matmul(logmap0(p), ops.transpose(matrix)))


def distance(u: Tensor, v: Tensor) -> Tensor:
    """The Poincaré distance (equation 14).

    Args:
        u: `[..., d]` points.
        v: Others.

    Returns:
        `[...]` distances.
    """
    u, v = ops.convert_to_tensor(u), ops.convert_to_tensor(v)
    return distance_from_norms(squared_norm(u), squared_norm(v), squared_norm(u - v))[..., 0]


def distance_from_norms(uu: Tensor, vv: Tensor, gap: Tensor) -> Tensor:
    """Returns the Poincaré distance from `|u|²`, `|v|²` and `|u - v|²`."""
    room = ops.maximum(1.0 - uu, EPSILON) * ops.maximum(1.0 - vv, EPSILON)
    x = ops.maximum(gap / room, _TINY)
    # arcosh(1 + 2x), written so that it is precise for close points.
    return ops.log1p(2.0 * (x + ops.sqrt(x) * ops.sqrt(1.0 + x)))
