"""The surface that the working points lie on: neighbours, normals and spacing, without noise or strays."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from zerops_label.shapes.cleaning import find_strays, is_noisy, smoothed, stand_ins
from zerops_label.shapes.planes import sharp_normals, widening_planes

_NEIGHBOURS = 12
_RINGS = 3
_FEWEST_TO_CLEAN = 5000  # a sparser shape is rough everywhere


@dataclass(frozen=True)
class Surface:
    points: np.ndarray  # [W, 3] float32
    colours: np.ndarray  # [W, 3] uint8
    normals: np.ndarray  # [W, 3] float32, unit length, of either sign
    neighbours: np.ndarray  # [W, K] int32, nearest first, without the point itself
    spacing: float  # the side of the square of surface that one point stands for
    tree: KDTree


def fit_surface(points: np.ndarray, colours: np.ndarray, threads: int, *, clean: bool = True) -> Surface:
    """Every point keeps its index. With `clean`, a noisy or stray one is moved onto the surface."""
    points = points.astype(np.float32)
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    distances, around = own_neighbours(tree, _NEIGHBOURS + 1, threads)
    reach = np.empty(len(points))
    reach[tree.indices] = distances[:, -1]
    usual_reach = float(np.quantile(reach, 0.7))
    planes = list(widening_planes(points, around, _RINGS))
    if clean and len(points) >= _FEWEST_TO_CLEAN:
        stray, noisy = find_strays(points, planes[0], reach, usual_reach), is_noisy(planes[0])
        if noisy or stray.any():
            source = stand_ins(points, stray)
            points = points[source]
            if noisy:
                points = smoothed(points, lambda at: own_neighbours(at, _NEIGHBOURS + 1, threads)[1], threads)
            return fit_surface(points, colours[source], threads, clean=False)
    spacing = usual_reach * math.sqrt(math.pi / _NEIGHBOURS)
    return Surface(points, colours, sharp_normals(points, around, planes), around[:, 1:], spacing, tree)


def own_neighbours(
    tree: KDTree, count: int, threads: int, reach: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """The distances [N, count], in the tree's order of rows, and each point's neighbours, itself first.

    Where fewer are within `reach`, the rest are N.
    """
    # Asking in the tree's own order keeps its nodes in the processor's cache.
    distances, found = tree.query(tree.data[tree.indices], count, distance_upper_bound=reach, workers=threads)
    neighbours = np.empty(found.shape, np.int32)
    neighbours[tree.indices] = found
    return distances, neighbours
