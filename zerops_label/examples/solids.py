"""Closed, rounded solids. Each has a surface, and can say which points lie inside it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np
import trimesh
from numpy.typing import ArrayLike
from scipy.interpolate import PchipInterpolator, make_interp_spline
from scipy.spatial import KDTree


@dataclass(frozen=True)
class Solid:
    surface: trimesh.Trimesh
    contains: Callable[[np.ndarray], np.ndarray]  # [K, 3] float -> [K] bool


def rounded_box(centre: ArrayLike, size: ArrayLike, radius: float, *, lean_degrees: float = 0) -> Solid:
    """A sphere pulled apart into its eight octants, with its top leant back towards -z."""
    core = np.asarray(size) / 2 - radius
    quarter = np.linspace(0, np.pi / 2, 6)
    around = np.concatenate([quarter + turn * np.pi / 2 for turn in range(4)])
    upward = np.concatenate([quarter - np.pi / 2, quarter])[:, None]
    x_side, z_side = np.repeat([[1, -1, -1, 1], [1, 1, -1, -1]], len(quarter), axis=1)
    y_side = np.repeat([-1, 1], len(quarter))[:, None]
    rings = _stack(
        radius * np.cos(upward) * np.cos(around) + x_side * core[0],
        radius * np.sin(upward) + y_side * core[1],
        radius * np.cos(upward) * np.sin(around) + z_side * core[2],
    )
    rotation = trimesh.transformations.rotation_matrix(-np.radians(lean_degrees), [1, 0, 0])[:3, :3]
    origin = np.asarray(centre)

    def contains(points: np.ndarray) -> np.ndarray:
        beyond_core = np.maximum(np.abs((points - origin) @ rotation) - core, 0)
        return np.linalg.norm(beyond_core, axis=1) < radius

    return Solid(_skin(_capped(rings @ rotation.T + origin)), contains)


def lathe(outline: ArrayLike, *, smooth: bool = True) -> Solid:
    """An outline of (radius, height) pairs turned about y. It ends on the axis or where it began."""
    corners = np.asarray(outline, float)
    if smooth:
        steps = np.arange(len(corners))
        corners = PchipInterpolator(steps, corners)(np.linspace(0, steps[-1], 4 * steps[-1] + 1))
    radius, height = corners.T[:, :, None]
    around = np.linspace(0, 2 * np.pi, 64, endpoint=False)

    def contains(points: np.ndarray) -> np.ndarray:
        inside = np.zeros(len(points), bool)
        distance, y = np.hypot(points[:, 0], points[:, 2]), points[:, 1]
        for (r0, y0), (r1, y1) in zip(corners, np.roll(corners, -1, axis=0), strict=True):
            if y0 != y1:
                inside ^= ((y0 > y) != (y1 > y)) & (distance < r0 + (y - y0) * (r1 - r0) / (y1 - y0))
        return inside

    return Solid(_skin(_stack(radius * np.cos(around), height, radius * np.sin(around))), contains)


def tube(through: ArrayLike, radii: ArrayLike) -> Solid:
    """A round bar along a smooth, flat curve through the points, with the radii spread evenly along it."""
    knots, widths = np.asarray(through, float), np.atleast_1d(radii)
    curve = make_interp_spline(np.linspace(0, 1, len(knots)), knots, k=min(3, len(knots) - 1))

    def radius_at(along: np.ndarray) -> np.ndarray:
        return np.interp(along, np.linspace(0, 1, len(widths)), widths)

    along = np.linspace(0, 1, 8 * len(knots))
    tangent = trimesh.unitize(curve(along, 1))
    side = np.linalg.svd(knots - knots[0])[2][-1]  # the normal of the curve's plane
    around = np.linspace(0, 2 * np.pi, 20, endpoint=False)[:, None]
    circles = np.cos(around) * side + np.sin(around) * np.cross(tangent, side)[:, None]
    rings = curve(along)[:, None] + radius_at(along)[:, None, None] * circles

    def contains(points: np.ndarray) -> np.ndarray:
        dense = np.linspace(0, 1, 200)
        distance, nearest = KDTree(curve(dense)).query(points)
        return (distance < radius_at(dense[nearest])) & (nearest > 0) & (nearest < len(dense) - 1)

    return Solid(_skin(_capped(rings)), contains)


def joined_surface(solids: list[Solid]) -> trimesh.Trimesh:
    return cast(trimesh.Trimesh, trimesh.util.concatenate([solid.surface for solid in solids]))


def _stack(x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1)


def _capped(rings: np.ndarray) -> np.ndarray:
    first, last = (np.broadcast_to(ring.mean(axis=0), (1, *ring.shape)) for ring in (rings[0], rings[-1]))
    return np.concatenate([first, rings, last])


def _skin(rings: np.ndarray) -> trimesh.Trimesh:
    """The outward-facing surface over a stack of closed rings [R, A, 3]."""
    index = np.arange(rings[..., 0].size).reshape(rings.shape[:2])
    beside = np.roll(index, -1, axis=1)
    quads = np.stack([index[:-1], index[1:], beside[1:], beside[:-1]], axis=-1).reshape(-1, 4)
    surface = trimesh.Trimesh(rings.reshape(-1, 3), trimesh.geometry.triangulate_quads(quads))
    surface.update_faces(surface.nondegenerate_faces())
    if surface.volume < 0:
        surface.invert()
    return surface
