"""Clean clouds, spoilt as real captures are. Each gives the new cloud, and its points' old indices or -1."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from zerops_label.shapes.shape import PointCloud
from zerops_label.shapes.surface import fit_surface
from zerops_label.views.cameras import fit_cameras
from zerops_label.views.render import render

Captured = tuple[PointCloud, np.ndarray]
Capture = Callable[[PointCloud, np.random.Generator], Captured]


def clean(cloud: PointCloud, rng: np.random.Generator) -> Captured:
    return cloud, np.arange(len(cloud.points))


def colourless(cloud: PointCloud, rng: np.random.Generator) -> Captured:
    return clean(PointCloud(cloud.points), rng)


def sparse(cloud: PointCloud, rng: np.random.Generator) -> Captured:
    return _only(cloud, np.sort(rng.choice(len(cloud.points), 10_000, replace=False)))


def rotated(cloud: PointCloud, rng: np.random.Generator) -> Captured:
    return clean(PointCloud(Rotation.random(rng=rng).apply(cloud.points.astype(float)), cloud.colours), rng)


def noisy(cloud: PointCloud, rng: np.random.Generator) -> Captured:
    """A deviation of 0.3% of the box's diagonal on each axis, and 1% more points strewn in and around it."""
    low, size = cloud.points.min(axis=0), np.ptp(cloud.points, axis=0)
    points = cloud.points + rng.normal(0, 0.003 * np.linalg.norm(size), cloud.points.shape)
    strays = low + size * rng.uniform(-0.1, 1.1, (len(points) // 100, 3))
    return _with_more(PointCloud(points, cloud.colours), strays, rng.integers(256, size=strays.shape))


def one_sided(cloud: PointCloud, rng: np.random.Generator) -> Captured:
    """What one camera sees, from a little above and a random side."""
    angle, surface = rng.uniform(0, 2 * np.pi), fit_surface(cloud.points, cloud.colours, 1)
    direction = np.array([[0.9 * np.sin(angle), np.sqrt(0.19), 0.9 * np.cos(angle)]])
    shown = render(surface, fit_cameras(torch.as_tensor(surface.points), direction), 640, 1).point.unique()
    return _only(cloud, shown[shown >= 0].numpy())


def on_a_floor(cloud: PointCloud, rng: np.random.Generator) -> Captured:
    """Half as many points again, on a slightly rough square under it that is twice its size."""
    low, size = cloud.points.min(axis=0), np.ptp(cloud.points, axis=0)
    floor = low + size / 2 + size.max() * rng.uniform(-1, 1, (len(cloud.points) // 2, 3))
    floor[:, 1] = low[1] + rng.normal(0, 0.001 * size.max(), len(floor))
    return _with_more(cloud, floor, np.full(floor.shape, 110))


def _only(cloud: PointCloud, kept: np.ndarray) -> Captured:
    return PointCloud(cloud.points[kept], cloud.colours[kept]), kept


def _with_more(cloud: PointCloud, points: np.ndarray, colours: np.ndarray) -> Captured:
    joined = PointCloud(
        np.vstack([cloud.points, points]), np.vstack([cloud.colours, colours]).astype(np.uint8)
    )
    return joined, np.append(np.arange(len(cloud.points)), np.full(len(points), -1))


CAPTURES = {each.__name__: each for each in (clean, colourless, sparse, rotated, noisy, one_sided)}
