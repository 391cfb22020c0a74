"""Plane hyperbolic geometry for drawing labels, in NumPy."""

import numpy as np

_MEDIAN_RADIUS = 0.62
_OUTER_RADIUS = 0.985


def to_disk(vectors: np.ndarray) -> tuple[np.ndarray, float]:
    """Puts tangent vectors `[n, d]` on the Poincaré disk.

    They are centred, projected on their two principal directions, multiplied by one factor so
    that they fill the disk, and mapped by `exp_0(w) = tanh(|w|) w / |w|`.

    Returns:
        The points `[n, 2]`, and the share of the variance that the two directions keep.
    """
    centred = np.asarray(vectors, float) - np.mean(vectors, axis=0, dtype=float)
    left, spread, _ = np.linalg.svd(centred, full_matrices=False)
    flat = np.zeros((len(centred), 2))
    flat[:, : len(spread)] = left[:, :2] * spread[:2]
    norms = np.linalg.norm(flat, axis=1, keepdims=True)
    if not norms.any():
        return flat, 1.0
    # The second limit keeps a long tail of large vectors from piling up on the rim.
    median, outer = np.quantile(norms[norms > 0], [0.5, 0.98])
    scale = min(np.arctanh(_MEDIAN_RADIUS) / median, np.arctanh(_OUTER_RADIUS) / outer)
    points = np.tanh(scale * norms) * flat / np.where(norms > 0, norms, 1)
    return points, float(np.sum(spread[:2] ** 2) / np.sum(spread**2))


def geodesic(p: np.ndarray, q: np.ndarray, size: float) -> str:
    """The SVG path of the geodesic between two points, on a disk of radius `size` about (0, 0).

    It is an arc of the circle through `p` and `q` that meets the rim at right angles. That
    circle's centre `c` solves `2 c.x = 1 + |x|^2` at both points, and its radius is `|c - p|`.
    """
    start, end = (f"{size * x:.1f} {size * y:.1f}" for x, y in (p, q))
    turn = p[0] * q[1] - p[1] * q[0]
    # In line with the origin, the circle opens out into a diameter.
    if abs(turn) < 1e-4:
        return f"M{start}L{end}"
    centre = np.linalg.solve(2 * np.array([p, q]), [1 + p @ p, 1 + q @ q])
    radius = size * np.linalg.norm(centre - p)
    return f"M{start}A{radius:.1f} {radius:.1f} 0 0 {int(turn < 0)} {end}"
