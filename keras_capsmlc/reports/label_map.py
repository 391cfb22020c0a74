"""The labels on the Poincaré disk."""

from collections import Counter
from typing import Any

import numpy as np

from keras_capsmlc.evaluation.report import Report
from keras_capsmlc.hierarchy import Hierarchy
from keras_capsmlc.reports.terminal import columns_of
from keras_capsmlc.support.printable import shortened

_RADIUS, _HALF_WIDTH, _LETTER_WIDTH, _LINE_HEIGHT = 380, 490, 7.2, 16  # In pixels.
_MEDIAN_RADIUS, _OUTER_RADIUS = 0.62, 0.985
_MOST_DRAWN, _MOST_NAMED, _MOST_EDGES, _COLOURS = 1000, 45, 2000, 7


def label_map(report: Report, hierarchy: Hierarchy) -> dict[str, Any] | None:
    """Lays out the commonest labels' learned vectors, with the hierarchy's edges as geodesics."""
    if report.label_vectors is None:
        return None
    vectors, truth = np.asarray(report.label_vectors, float), report.truth
    order = np.argsort(-truth.train_counts[: truth.num_classes], kind="stable")
    drawn = order[np.isfinite(vectors).all(axis=1)[order]][:_MOST_DRAWN]
    if len(drawn) < 3:
        return None
    places = {truth.names[label]: place for place, label in enumerate(drawn)}
    (points, variance), counts = to_disk(vectors[drawn]), truth.train_counts[drawn]
    pixels = (_RADIUS * points).round(1)
    sizes = (2.5 + 7.5 * np.sqrt(counts / max(counts.max(), 1))).round(1)
    kinds, legend = _colours(report, hierarchy, drawn)
    edges = sorted((places[b], places[a]) for a, b in hierarchy.edges if {a, b} <= places.keys())
    return {
        "box": f"{-_HALF_WIDTH} {-_RADIUS - 16} {2 * _HALF_WIDTH} {2 * _RADIUS + 32}",
        "radius": _RADIUS,
        "dots": list(zip(drawn, kinds, pixels, sizes, strict=True)),
        "edges": [(kinds[b], geodesic(points[a], points[b])) for b, a in edges[:_MOST_EDGES]],
        "names": _names([report.label_names.get(name, name) for name in places], pixels, sizes),
        "legend": legend,
        "variance": variance,
    }


def _colours(report: Report, hierarchy: Hierarchy, drawn: np.ndarray) -> tuple[list[str], list]:
    """Each label's CSS class, and the legend: the commonest families, or else head and tail."""
    names = [report.truth.names[label] for label in drawn]
    if set(names).isdisjoint(hierarchy.labels):
        kinds = ["hue1" if tail else "hue0" for tail in report.truth.tail[drawn]]
        return kinds, [("hue0", "Common"), ("hue1", "Rare")]
    roots = [min(x for x in hierarchy.close([name]) if not hierarchy.parents(x)) for name in names]
    families: Counter[str] = Counter()
    for root, count in zip(roots, report.truth.train_counts[drawn].tolist(), strict=True):
        families[root] += count
    hues = {root: f"hue{i}" for i, (root, _) in enumerate(families.most_common(_COLOURS))}
    keys = [(hue, shortened(report.label_names.get(root, root), 40)) for root, hue in hues.items()]
    if len(families) > len(hues):
        keys.append(("other", "Others"))
    return [hues.get(root, "other") for root in roots], keys


def _names(names: list[str], pixels: np.ndarray, sizes: np.ndarray) -> list[tuple]:
    """Places names beside their dots, commonest first, wherever one covers no earlier one."""
    taken: list[tuple[float, float, float]] = []
    placed: list[tuple] = []
    for name, (x, y), size in zip(names, pixels, sizes, strict=True):
        text = shortened(name, 28)
        width = _LETTER_WIDTH * columns_of(text)
        sides = [("start", x + size + 3, x - size), ("end", x - size - 3, x - size - 3 - width)]
        for anchor, at, left in sides if x >= 0 else reversed(sides):
            right = left + width + 2 * size + 3
            clear = all(abs(y - c) > _LINE_HEIGHT or right < a or b < left for a, b, c in taken)
            if clear and max(-left, right) < _HALF_WIDTH and len(placed) < _MOST_NAMED:
                taken.append((left, right, y))
                placed.append((text, at, y, anchor))
                break
    return placed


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


def geodesic(p: np.ndarray, q: np.ndarray, size: float = _RADIUS) -> str:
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
