"""The labels on the Poincaré disk."""

import unicodedata
from collections import Counter

import numpy as np

from keras_capsmlc.evaluation.report import Report
from keras_capsmlc.reports import page
from keras_capsmlc.reports.charts import legend
from keras_capsmlc.support.printable import shortened

_RADIUS = 380
_MEDIAN_RADIUS = 0.62
_OUTER_RADIUS = 0.985
_HALF_WIDTH = 490
_MOST_DRAWN = 1000
_MOST_NAMED = 45
_MOST_EDGES = 2000
_COLOURS = 7
_LETTER_WIDTH, _LINE_HEIGHT = 7.2, 16


def label_map(report: Report) -> str:
    """The commonest labels' learned vectors, with the hierarchy's edges as geodesics."""
    vectors, truth = report.label_vectors, report.truth
    if vectors is None:
        return page.note("This model has no label vectors to draw.")
    vectors = np.asarray(vectors, float)
    order = np.argsort(-truth.train_counts[: truth.num_classes], kind="stable")
    drawn = order[np.isfinite(vectors).all(axis=1)[order]][:_MOST_DRAWN]
    if len(drawn) < 3:
        return page.note("There are too few labels to draw.")
    names = [truth.names[label] for label in drawn]
    points, kept = to_disk(vectors[drawn])
    counts = truth.train_counts[drawn]
    sizes = 2.5 + 7.5 * np.sqrt(counts / max(counts.max(), 1))
    kinds, keys = _colours(report, names, drawn)
    dots = "".join(
        f'<circle class="{kind}" cx="{x:.1f}" cy="{y:.1f}" r="{size:.1f}"><title>'
        f"{page.escape(report.shown[label])}: "
        f"{page.counted(count, 'training text')}</title></circle>"
        for label, kind, (x, y), size, count in zip(
            drawn, kinds, _RADIUS * points, sizes, counts, strict=True
        )
    )
    edges = _edges(report, names, points, kinds)
    titles = [report.label_names.get(name, name) for name in names]
    figure = (
        f'<figure class="disk"><svg viewBox="{-_HALF_WIDTH} {-_RADIUS - 16} {2 * _HALF_WIDTH} '
        f'{2 * _RADIUS + 32}" role="img" aria-label="The labels on the Poincaré disk">'
        f'<circle class="rim" r="{_RADIUS}"/><g class="edges">{edges}</g><g class="dots">{dots}</g>'
        f"{_names(titles, _RADIUS * points, sizes)}</svg>{legend(keys)}</figure>"
    )
    which = "Each dot is a label"
    if len(drawn) < truth.num_classes:
        which = f"The dots are the {len(drawn):,} commonest of {truth.num_classes:,} labels"
    arcs = "Arcs join parents to children. " if edges else ""
    return page.scrolling("Map of the labels", figure) + page.note(
        f"{which}, and a larger dot has more training texts. Point at one for its name. {arcs}"
        f"The model gives each label a vector of {vectors.shape[1]:,} numbers. This map shows "
        f"their two principal components, which keep {kept:.0%} of the variance, on the Poincaré "
        "disk. So dots that look close may be far apart in the model, and a dot near the centre "
        "need not be high in the hierarchy."
    )


def _colours(
    report: Report, names: list[str], drawn: np.ndarray
) -> tuple[list[str], list[tuple[str, str]]]:
    """Each label's CSS class, and the legend: the commonest families, or else head and tail."""
    hierarchy = report.hierarchy
    if hierarchy is None or set(names).isdisjoint(hierarchy.labels):
        kinds = ["hue1" if tail else "hue0" for tail in report.truth.tail[drawn]]
        return kinds, [("hue0", "Common"), ("hue1", "Rare")]
    roots = [
        min((a for a in hierarchy.ancestors(name) if not hierarchy.parents(a)), default=name)
        for name in names
    ]
    families: Counter[str] = Counter()
    for root, count in zip(roots, report.truth.train_counts[drawn].tolist(), strict=True):
        families[root] += count
    hues = {root: f"hue{i}" for i, (root, _) in enumerate(families.most_common(_COLOURS))}
    keys = [(hue, shortened(report.label_names.get(root, root), 40)) for root, hue in hues.items()]
    if len(families) > len(hues):
        keys.append(("other", "Others"))
    return [hues.get(root, "other") for root in roots], keys


def _edges(report: Report, names: list[str], points: np.ndarray, kinds: list[str]) -> str:
    if report.hierarchy is None:
        return ""
    index = {name: i for i, name in enumerate(names)}
    pairs = sorted(
        (index[child], index[parent])
        for parent, child in report.hierarchy.edges
        if parent in index and child in index
    )
    return "".join(
        f'<path class="{kinds[child]}" d="{geodesic(points[parent], points[child], _RADIUS)}"/>'
        for child, parent in pairs[:_MOST_EDGES]
    )


def _names(names: list[str], pixels: np.ndarray, sizes: np.ndarray) -> str:
    """Writes names beside their dots, commonest first, wherever one covers no earlier one."""
    taken: list[tuple[float, float, float]] = []
    parts: list[str] = []
    for name, (x, y), size in zip(names, pixels, sizes, strict=True):
        text = shortened(name, 28)
        width = _LETTER_WIDTH * sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
        sides = [("start", x + size + 3, x - size), ("end", x - size - 3, x - size - 3 - width)]
        for anchor, at, left in sides if x >= 0 else reversed(sides):
            right = left + width + 2 * size + 3
            clear = all(abs(y - c) > _LINE_HEIGHT or right < a or b < left for a, b, c in taken)
            if clear and max(-left, right) < _HALF_WIDTH:
                taken.append((left, right, y))
                parts.append(
                    f'<text x="{at:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}">'
                    f"{page.escape(text)}</text>"
                )
                break
        if len(parts) == _MOST_NAMED:
            break
    return "".join(parts)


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
