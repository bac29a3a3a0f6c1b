"""Leaves out the floor or the table that a scanned object stands on."""

import logging
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from zerops_label.settings import UpAxis
from zerops_label.shapes.planes import fit_normals
from zerops_label.shapes.sampling import FEWEST_POINTS, sample_shape
from zerops_label.shapes.shape import Mesh, Shape

_POINTS, _TRIES = 20_000, 300
_NEAR, _LEAST_THICKNESS, _MOST_THICKNESS = 0.01, 0.003, 0.03  # radii
_DEVIATIONS = 4  # of the ground's noise, that still count as ground
_LEAST_ON, _MOST_BELOW = 0.05, 0.25  # of the points
_LEAST_UPRIGHT = 0.7  # the cosine with a known up axis
_DIRECTIONS, _LEAST_SURROUNDED = 16, 0.7

_log = logging.getLogger(__name__)


def without_ground(shape: Shape, up: UpAxis | None) -> Shape:
    """The shape, with what lies on or under the ground at no finite place, where nothing gets a label."""
    sample = sample_shape(shape, _POINTS, up)
    plane = _find_ground(sample.points.astype(np.float64), up_is_known=bool(up or shape.up))
    if plane is None:
        _log.warning("No ground was found under a shape, so all of it is labelled")
        return shape
    plane = plane @ np.linalg.inv(sample.to_input)
    points = shape.vertices if isinstance(shape, Mesh) else shape.points
    with np.errstate(invalid="ignore"):
        is_ground = points @ plane[:3] + plane[3] <= 0
    if not isinstance(shape, Mesh):
        return replace(shape, points=np.where(is_ground[:, None], np.nan, points))
    faces = np.where(is_ground[shape.faces].all(axis=1, keepdims=True), len(points), shape.faces)
    return replace(shape, vertices=np.vstack([points, np.full(3, np.nan, points.dtype)]), faces=faces)


def _find_ground(points: np.ndarray, *, up_is_known: bool) -> np.ndarray | None:
    """[4]: a plane just above the largest flat surface that reaches out around all that is over it."""
    seeds = points[np.random.default_rng(0).choice(len(points), _TRIES)]
    around = KDTree(points).query(seeds, min(64, len(points)))[1]
    normals = fit_normals(points, around.astype(np.int32))
    is_on = np.abs(normals @ points.T - (normals * seeds).sum(axis=1, keepdims=True)) < _NEAR
    while (count := is_on.sum(axis=1)).max() > max(_LEAST_ON * len(points), FEWEST_POINTS):
        on = is_on[count.argmax()].copy()
        local, axes, centre, thickness = _fitted(points, on)
        for side in (1, -1) if thickness < _MOST_THICKNESS else ():
            is_upright = not up_is_known or side * axes[2, 1] > _LEAST_UPRIGHT
            if is_upright and _carries(local[:, :2], side * local[:, 2] / thickness):
                return np.append(side * axes[2], -side * axes[2] @ centre - thickness)
        is_on &= ~on
    return None


def _fitted(points: np.ndarray, on: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """The points in the plane's frame, its axes with the normal last, its centre and its half thickness."""
    for _ in range(4):
        centre = points[on].mean(axis=0)
        axes = np.linalg.svd(points[on] - centre, full_matrices=False)[2]
        local = (points - centre) @ axes.T
        deviation = 1.48 * float(np.median(np.abs(local[on, 2])))
        thickness = min(max(_DEVIATIONS * deviation, _LEAST_THICKNESS), _MOST_THICKNESS)
        on = np.abs(local[:, 2]) <= thickness
    return local, axes, centre, thickness


def _carries(place: np.ndarray, height: np.ndarray) -> bool:
    """An object's own flat side has the rest on one side too, but does not reach out around it."""
    is_above, is_below = height > 2, height < -2
    if is_above.sum() < max(FEWEST_POINTS, is_below.sum()) or is_below.mean() > _MOST_BELOW:
        return False
    angles = np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False)
    reach = place @ np.stack([np.cos(angles), np.sin(angles)])
    ground, above = (np.quantile(reach[each], 0.98, axis=0) for each in (np.abs(height) <= 1, is_above))
    return bool((ground > above + 5 * _NEAR).mean() > _LEAST_SURROUNDED)
