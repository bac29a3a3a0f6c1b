"""A shape as the user gave it: in its own frame, units and order."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from zerops_label.settings import UpAxis


@dataclass(frozen=True)
class PointCloud:
    points: np.ndarray  # [N, 3] float32 or float64; rows that are not finite keep their place
    colours: np.ndarray | None = None  # [N, 3] uint8
    up: UpAxis | None = None  # only where the file's format fixes it


@dataclass(frozen=True)
class Mesh:
    vertices: np.ndarray  # [V, 3] float
    faces: np.ndarray  # [F, 3] int, in the order in which labels come back
    # (faces [K] int, barycentric weights [K, 3]) -> [K, 3] uint8
    colour_at: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    up: UpAxis | None = None
    material: np.ndarray | None = None  # [F] int from 0


Shape = PointCloud | Mesh


def count_labels(shape: Shape) -> int:
    """One for each point of a cloud, or each triangle of a mesh."""
    return len(shape.faces if isinstance(shape, Mesh) else shape.points)
