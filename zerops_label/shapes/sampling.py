"""Draws the working points from a shape, and puts them in the unit sphere with y up."""

from dataclasses import dataclass

import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.settings import UpAxis
from zerops_label.shapes.mesh_points import draw_on_mesh
from zerops_label.shapes.shape import Mesh, PointCloud, Shape

FEWEST_POINTS = 16
GREY = 180
_TURN_UP_TO_Y: dict[UpAxis, list[list[int]]] = {
    "y": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "-y": [[1, 0, 0], [0, -1, 0], [0, 0, -1]],
    "z": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    "-z": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "x": [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
    "-x": [[0, 1, 0], [-1, 0, 0], [0, 0, 1]],
}


@dataclass(frozen=True)
class Sample:
    points: np.ndarray  # [W, 3] float16, all distinct
    colours: np.ndarray  # [W, 3] uint8
    source_index: np.ndarray  # [W] int32, the input point or triangle
    to_input: np.ndarray  # [4, 4] float64

    def to_working(self, points: np.ndarray) -> np.ndarray:
        """[N, 3] input coordinates -> [N, 3] float64 working coordinates."""
        return (points - self.to_input[:3, 3]) @ np.linalg.inv(self.to_input[:3, :3]).T


def sample_shape(shape: Shape, count: int, up: UpAxis | None) -> Sample:
    """At most `count` points of the shape, the same ones every time."""
    rng = np.random.default_rng(0)
    drawn = (
        draw_on_mesh(shape, count, rng) if isinstance(shape, Mesh) else _draw_from_cloud(shape, count, rng)
    )
    points, colours, source = drawn
    _require_enough(len(points))
    kept = np.flatnonzero(_near_the_bulk(points))
    points = points.take(kept, axis=0)

    centre, radius = unit_sphere(points)
    turn = np.array(_TURN_UP_TO_Y[up or shape.up or "y"], np.float64)
    to_input = np.eye(4)
    to_input[:3, :3], to_input[:3, 3] = turn.T * radius, centre
    # Rounded now to what a result stores, so that renaming later sees the very same views.
    working = ((points - centre) @ turn.T / radius).astype(np.float16)

    distinct = _first_of_each(working)
    _require_enough(len(distinct))
    kept = kept[distinct]
    colours = np.full((len(kept), 3), GREY, np.uint8) if colours is None else colours[kept]
    return Sample(working[distinct], colours, source[kept].astype(np.int32), to_input)


def unit_sphere(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre of the bounding box, and the largest distance from it, which is how PartNet normalises."""
    axes = np.ascontiguousarray(points.T)  # NumPy reduces along the short axis many times slower
    centre = (axes.min(axis=1) + axes.max(axis=1)) / 2
    return centre, float(np.linalg.norm(axes - centre[:, None], axis=0).max()) or 1.0


def _draw_from_cloud(
    cloud: PointCloud, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
    source = np.flatnonzero(finite_rows(cloud.points))
    if len(source) > count:
        source = source[np.sort(rng.choice(len(source), count, replace=False, shuffle=False))]
    colours = None if cloud.colours is None else cloud.colours[source]
    return cloud.points[source].astype(np.float64), colours, source


def finite_rows(points: np.ndarray) -> np.ndarray:
    return np.isfinite(points[:, 0]) & np.isfinite(points[:, 1]) & np.isfinite(points[:, 2])


def _near_the_bulk(points: np.ndarray) -> np.ndarray:
    """A few stray returns far from the object would shrink it to a dot in every view."""
    axes = np.ascontiguousarray(points.T)
    low, high = np.quantile(axes, [0.005, 0.995], axis=1, method="nearest", keepdims=True)
    margin = (high - low).max() / 2
    return ((axes >= low - margin) & (axes <= high + margin)).all(axis=0)


def _first_of_each(points: np.ndarray) -> np.ndarray:
    bits = points.view(np.uint16).astype(np.int64)
    codes = bits[:, 0] << 32 | bits[:, 1] << 16 | bits[:, 2]
    order = codes.argsort()  # np.unique would sort stably, which takes five times as long
    return np.sort(np.minimum.reduceat(order, np.flatnonzero(np.diff(codes[order], prepend=-1))))


def _require_enough(count: int) -> None:
    if count < FEWEST_POINTS:
        raise ShapeError(f"it has {count} distinct finite points, and labelling needs {FEWEST_POINTS}")
