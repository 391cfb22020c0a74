import numpy as np
import pytest
from sklearn.decomposition import PCA

from keras_capsmlc.reports.label_map import geodesic, to_disk


def test_the_logarithmic_map_gives_back_the_principal_components():
    vectors = np.random.default_rng(0).normal(size=(40, 6)) * np.arange(1, 7) + 3
    points, kept = to_disk(vectors)
    pca = PCA(2).fit(vectors)
    radii = np.linalg.norm(points, axis=1, keepdims=True)
    ratios = np.abs(np.arctanh(radii) * points / radii / pca.transform(vectors))
    assert ratios == pytest.approx(ratios[0, 0])
    assert kept == pytest.approx(pca.explained_variance_ratio_.sum())


@pytest.mark.parametrize(
    "vectors", [np.zeros((4, 3)), [[0], [1], [2]], [[1e30, 0], [0, 1], [0, 2]]]
)
def test_degenerate_vectors_stay_on_the_disk(vectors):
    points, _ = to_disk(np.array(vectors))
    assert (np.linalg.norm(points, axis=1) <= 1).all()


def test_the_drawn_arc_is_a_shortest_path(tmp_path, opened):
    def distance(u, v):
        return np.arccosh(1 + 2 * (u - v) @ (u - v) / ((1 - u @ u) * (1 - v @ v)))

    ends = np.random.default_rng(0).uniform(-0.65, 0.65, (10, 2, 2))
    ends[0] = [[0.5, 0.5], [-0.2, -0.2]]
    paths = "".join(f'<path d="{geodesic(p, q, 1000)}"/>' for p, q in ends)
    path = tmp_path / "arcs.html"
    path.write_text(f"<head></head><body><svg>{paths}</svg></body>")
    middles = (
        opened(path)
        .locator("path")
        .evaluate_all(
            """arcs => arcs.map((arc) => arc.getPointAtLength(arc.getTotalLength() / 2))
            .map(({x, y}) => [x / 1000, y / 1000])""",
        )
    )
    for (p, q), middle in zip(ends, np.array(middles), strict=True):
        assert distance(p, middle) + distance(middle, q) == pytest.approx(distance(p, q), abs=1e-4)
