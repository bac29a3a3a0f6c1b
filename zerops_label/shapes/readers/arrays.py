"""Checks arrays and makes shapes of them. Every reader ends here."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from zerops_label.errors import ShapeError
from zerops_label.settings import UpAxis
from zerops_label.shapes.readers.colours import as_bytes
from zerops_label.shapes.readers.limits import check_points, check_triangles
from zerops_label.shapes.readers.names import COLOURS, COORDINATES, find_columns
from zerops_label.shapes.readers.paint import Layer, Paint
from zerops_label.shapes.shape import Mesh, PointCloud, Shape


@dataclass(frozen=True)
class Lists:
    """Lists of any lengths, such as the corners of polygons, laid end to end."""

    values: np.ndarray  # [sum of counts]
    counts: np.ndarray  # [L] int

    @classmethod
    def of_rows(cls, rows: np.ndarray) -> "Lists":
        return cls(rows.reshape(-1), np.broadcast_to(rows.shape[1], len(rows)))

    @classmethod
    def joined(cls, pieces: Sequence["Lists"]) -> "Lists":
        return cls(np.concatenate([p.values for p in pieces]), np.concatenate([p.counts for p in pieces]))

    def fan(self) -> np.ndarray:
        """[T, 3]: polygon (a, b, c, d, ...) gives (a, b, c), (a, c, d), ... in its own place."""
        if (self.counts == 3).all():
            return self.values.reshape(-1, 3)
        first = np.cumsum(self.counts) - self.counts
        second = spans(first + 1, self._triangle_counts())
        return np.stack(
            [self.values[self.per_triangle(first)], self.values[second], self.values[second + 1]], 1
        )

    def per_triangle(self, per_polygon: np.ndarray) -> np.ndarray:
        return np.repeat(per_polygon, self._triangle_counts(), axis=0)

    def _triangle_counts(self) -> np.ndarray:
        counts = np.maximum(self.counts.astype(np.int64) - 2, 0)
        check_triangles(int(counts.sum()))
        return counts


def spans(starts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """start, start + 1, ... for `count` values each, laid end to end."""
    return np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())


def named_columns(columns: Mapping[str, np.ndarray], choices: Iterable[Sequence[str]]) -> np.ndarray | None:
    """[N, K]: the first choice of columns that is there in full."""
    places = find_columns(list(columns), choices)
    values = list(columns.values())
    return None if places is None else np.stack([values[place] for place in places], axis=1)


def points_and_colours(columns: Mapping[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray | None]:
    points = named_columns(columns, COORDINATES)
    if points is None:
        raise ShapeError(f"no x, y and z among the fields ({', '.join(list(columns)[:20])})")
    return points, named_columns(columns, COLOURS)


def make_cloud(points: np.ndarray, colours: np.ndarray | None = None, up: UpAxis | None = None) -> PointCloud:
    return PointCloud(_coordinates(points), _colour_bytes(colours), up)


def make_mesh(vertices: np.ndarray, faces: np.ndarray, paint: Paint | None, up: UpAxis | None = None) -> Mesh:
    vertices = _coordinates(vertices)
    check_triangles(len(faces))
    if len(faces) == 0:
        raise ShapeError("no face has three corners")
    return Mesh(
        vertices, vertex_indices(faces, len(vertices)), paint, up, paint.plain_material if paint else None
    )


def vertex_indices(faces: np.ndarray, vertex_count: int) -> np.ndarray:
    """[F, 3] int32, once every index is known to name a vertex."""
    if faces.dtype.kind == "f" and (faces != np.round(faces)).any():
        raise ShapeError("a face has a vertex index that is not a whole number")
    if faces.size and (faces.min() < 0 or faces.max() >= vertex_count):
        triangle = int(((faces < 0) | (faces >= vertex_count)).any(axis=1).argmax())
        raise ShapeError(
            f"triangle {triangle:,} uses a vertex that is not among the {vertex_count:,} there are"
        )
    return np.require(faces, np.int32, ["C", "W"])


def make_shape(
    vertices: np.ndarray,
    colours: np.ndarray | None,
    polygons: Lists | None,
    polygon_colours: np.ndarray | None = None,
    paint: Paint | None = None,
) -> Shape:
    """A cloud if there are no polygons; else a mesh, coloured by `paint`, its vertices or its polygons."""
    if polygons is None or len(polygons.counts) == 0:
        return make_cloud(vertices, colours)
    mesh = make_mesh(vertices, polygons.fan(), paint)
    if paint is not None:
        return mesh
    colours, polygon_colours = _colour_bytes(colours), _colour_bytes(polygon_colours)
    # A program that writes both kinds fills the unused one with a single colour.
    if polygon_colours is not None and (colours is None or (colours == colours[0]).all()):
        paint = Paint(tint=Layer.flat(polygons.per_triangle(polygon_colours)))
    elif colours is not None:
        paint = Paint(tint=Layer(colours, mesh.faces))
    return Mesh(mesh.vertices, mesh.faces, paint)


def from_user_arrays(points: ArrayLike, colours: ArrayLike | None, faces: ArrayLike | None) -> Shape:
    xyz = _numbers(points, "points", "[N, 3]", range(3, 4))
    corners = None if faces is None else _numbers(faces, "faces", "[F, 3 or more]", range(3, 1 << 16))
    polygons = None if corners is None else Lists.of_rows(corners)
    rgb = None if colours is None else _numbers(colours, "colours", "[N, 3 or 4]", range(3, 5))
    if rgb is None or len(rgb) == len(xyz):
        return make_shape(xyz, rgb, polygons)
    if corners is None or len(rgb) != len(corners):
        raise ShapeError(f"there are {len(rgb):,} colours for {len(xyz):,} points")
    return make_shape(xyz, None, polygons, rgb)


def _numbers(values: ArrayLike, what: str, wanted: str, widths: range) -> np.ndarray:
    try:
        array = np.asarray(values)
    except (ValueError, TypeError) as error:
        raise ShapeError(f"{what} must be a {wanted} array: {error}") from error
    if array.dtype.kind not in "fiu" or array.ndim != 2 or array.shape[1] not in widths:
        raise ShapeError(f"{what} must be {wanted} numbers, not {list(array.shape)} of {array.dtype}")
    return array


def _coordinates(points: np.ndarray) -> np.ndarray:
    check_points(len(points))
    if len(points) == 0:
        raise ShapeError("there are no points")
    single = points.dtype.kind == "f" and points.dtype.itemsize <= 4
    return np.require(points, np.float32 if single else np.float64, ["C", "W", "E"])


def _colour_bytes(colours: np.ndarray | None) -> np.ndarray | None:
    if colours is None:
        return None
    colours = as_bytes(colours)
    # Formats with fixed fields fill the colours with zeros when there are none.
    return colours if colours.any() else None
