"""The surface that the working points lie on: neighbours, normals and spacing."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy.spatial import KDTree

_NEIGHBOURS = 12


@dataclass(frozen=True)
class Surface:
    points: np.ndarray  # [W, 3] float32
    colours: np.ndarray  # [W, 3] uint8
    normals: np.ndarray  # [W, 3] float32, unit length, of either sign
    neighbours: np.ndarray  # [W, K] int32, nearest first, without the point itself
    spacing: float  # the side of the square of surface that one point stands for
    tree: KDTree


def fit_surface(points: np.ndarray, colours: np.ndarray, threads: int) -> Surface:
    points = points.astype(np.float32)
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    distances, neighbours = own_neighbours(tree, _NEIGHBOURS + 1, threads)
    spacing = float(np.quantile(distances[:, -1], 0.7) * np.sqrt(np.pi / _NEIGHBOURS))
    return Surface(points, colours, fit_normals(points, neighbours), neighbours[:, 1:], spacing, tree)


def own_neighbours(
    tree: KDTree, count: int, threads: int, reach: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """The distances [N, count], in no order of rows, and each point's neighbours, itself first.

    Where fewer are within `reach`, the rest are N.
    """
    # Asking in the tree's own order keeps its nodes in the processor's cache.
    distances, found = tree.query(tree.data[tree.indices], count, distance_upper_bound=reach, workers=threads)
    neighbours = np.empty(found.shape, np.int32)
    neighbours[tree.indices] = found
    return distances, neighbours


@numba.njit(cache=True, fastmath=True, nogil=True)
def fit_normals(points: np.ndarray, neighbourhoods: np.ndarray) -> np.ndarray:
    """The direction of least spread in each neighbourhood.

    That is the leading eigenvector of the covariance's adjugate, which a few squarings bring out
    many times faster than a call to LAPACK for each point.
    """
    normals = np.zeros((len(neighbourhoods), 3), points.dtype)
    size = neighbourhoods.shape[1]
    for i in range(len(neighbourhoods)):
        k = neighbourhoods[i, 0]
        mx = my = mz = xx = xy = xz = yy = yz = zz = 0.0
        for j in neighbourhoods[i]:
            x, y, z = points[j, 0] - points[k, 0], points[j, 1] - points[k, 1], points[j, 2] - points[k, 2]
            mx, my, mz = mx + x, my + y, mz + z
            xx, xy, xz, yy, yz, zz = xx + x * x, xy + x * y, xz + x * z, yy + y * y, yz + y * z, zz + z * z
        floor = 1e-5 * (xx + yy + zz) + 1e-15  # points on a line still get a normal
        xx, yy, zz = xx - mx * mx / size + floor, yy - my * my / size + floor, zz - mz * mz / size + floor
        xy, xz, yz = xy - mx * my / size, xz - mx * mz / size, yz - my * mz / size
        a, d, f = yy * zz - yz * yz, xx * zz - xz * xz, xx * yy - xy * xy
        b, c, e = xz * yz - xy * zz, xy * yz - xz * yy, xy * xz - xx * yz
        for _ in range(4):
            scale = 1 / (a + d + f) ** 2
            a, b, c, d, e, f = (
                (a * a + b * b + c * c) * scale,
                (a * b + b * d + c * e) * scale,
                (a * c + b * e + c * f) * scale,
                (b * b + d * d + e * e) * scale,
                (b * c + d * e + e * f) * scale,
                (c * c + e * e + f * f) * scale,
            )
        x, y, z = (a, b, c) if a >= d and a >= f else (b, d, e) if d >= f else (c, e, f)
        length = np.sqrt(x * x + y * y + z * z)
        normals[i, 0], normals[i, 1], normals[i, 2] = x / length, y / length, z / length
    return normals
