"""Planes fitted to neighbourhoods of points. Row i of `around` [N, K] lists a neighbourhood."""

from collections.abc import Iterator
from typing import NamedTuple

import numba
import numpy as np

# A neighbour's plane must fit this much better than a point's own, or smooth curves would turn into facets.
_BORROWING_FACTOR, _BORROWING_COST = 2, 0.002


class Planes(NamedTuple):
    normals: np.ndarray  # [N, 3] float32, unit length, of either sign
    centres: np.ndarray  # [N, 3] float32
    thickness: np.ndarray  # [N] float32, the variance along the normal
    spread: np.ndarray  # [N] float32, the variance in all directions


def fit_normals(points: np.ndarray, around: np.ndarray) -> np.ndarray:
    """[N, 3] float32: the direction of least spread in each neighbourhood."""
    return next(widening_planes(points, around, 1)).normals


def widening_planes(points: np.ndarray, around: np.ndarray, rings: int) -> Iterator[Planes]:
    """Through each neighbourhood, then through its members' neighbourhoods too, and so on."""
    moments = np.zeros((len(points), 9), np.float32)
    moments[:, :3] = points
    for _ in range(rings):
        moments = _pooled(moments, around)
        normals, thickness, spread = _least_spread(moments)
        yield Planes(normals, moments[:, :3], thickness, spread)


def sharp_normals(points: np.ndarray, around: np.ndarray, choices: list[Planes]) -> np.ndarray:
    """Each point takes the best fitting plane nearby: one side of a crease, or both walls of a thin panel."""
    normals, misfit = np.zeros_like(points), np.full(len(points), np.inf, np.float32)
    for planes in choices:
        _take_better(points, around, np.column_stack(planes), normals, misfit)
    return normals


@numba.njit(cache=True, fastmath=True, nogil=True)
def _take_better(
    points: np.ndarray, around: np.ndarray, planes: np.ndarray, normals: np.ndarray, misfit: np.ndarray
) -> None:
    for i in range(len(points)):
        best = -1
        for j in around[i]:
            height = np.float32(0)
            for axis in range(3):
                height += (points[i, axis] - planes[j, 3 + axis]) * planes[j, axis]
            cost = (planes[j, 6] + height * height) / planes[j, 7]
            if j != i:
                cost = cost * _BORROWING_FACTOR + _BORROWING_COST
            if cost < misfit[i]:
                misfit[i], best = cost, j
        if best >= 0:
            for axis in range(3):
                normals[i, axis] = planes[best, axis]


@numba.njit(cache=True, fastmath=True, nogil=True)
def _pooled(moments: np.ndarray, around: np.ndarray) -> np.ndarray:
    """A row of moments is a mean, and the covariances xx, xy, xz, yy, yz and zz."""
    pooled = np.empty((len(around), 9), np.float32)
    share = np.float32(1 / around.shape[1])
    for i in range(len(around)):
        ox, oy, oz = moments[around[i, 0], :3]
        mx = my = mz = xx = xy = xz = yy = yz = zz = np.float32(0)
        for j in around[i]:
            x, y, z = moments[j, 0] - ox, moments[j, 1] - oy, moments[j, 2] - oz
            mx, my, mz = mx + x, my + y, mz + z
            xx, xy, xz = xx + x * x + moments[j, 3], xy + x * y + moments[j, 4], xz + x * z + moments[j, 5]
            yy, yz, zz = yy + y * y + moments[j, 6], yz + y * z + moments[j, 7], zz + z * z + moments[j, 8]
        mx, my, mz = mx * share, my * share, mz * share
        row = pooled[i]
        row[0], row[1], row[2] = ox + mx, oy + my, oz + mz
        row[3], row[4], row[5] = xx * share - mx * mx, xy * share - mx * my, xz * share - mx * mz
        row[6], row[7], row[8] = yy * share - my * my, yz * share - my * mz, zz * share - mz * mz
    return pooled


@numba.njit(cache=True, fastmath=True, nogil=True)
def _least_spread(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The direction of least variance, that variance, and the total.

    It is the leading eigenvector of the covariance's adjugate, which a few squarings bring out
    many times faster than a call to LAPACK for each point.
    """
    normals = np.empty((len(moments), 3), np.float32)
    least, total = np.empty(len(moments), np.float32), np.empty(len(moments), np.float32)
    for i in range(len(moments)):
        xx, xy, xz = np.float64(moments[i, 3]), np.float64(moments[i, 4]), np.float64(moments[i, 5])
        yy, yz, zz = np.float64(moments[i, 6]), np.float64(moments[i, 7]), np.float64(moments[i, 8])
        floor = 1e-5 * (xx + yy + zz) + 1e-16  # points on a line still get a normal
        xx, yy, zz = xx + floor, yy + floor, zz + floor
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
        x, y, z = x / length, y / length, z / length
        normals[i, 0], normals[i, 1], normals[i, 2] = x, y, z
        least[i] = max(0.0, xx * x * x + yy * y * y + zz * z * z + 2 * (xy * x * y + xz * x * z + yz * y * z))
        total[i] = xx + yy + zz
    return normals, least, total
