"""Farthest-point sampling."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def farthest_points(points: np.ndarray, count: int, first: int) -> np.ndarray:
    """[count] indices into points [N, 3]: `first`, then each time the one farthest from those chosen."""
    chosen = np.full(count, first)
    gap = np.full(len(points), np.inf, np.float32)
    for step in range(1, count):
        x, y, z = points[chosen[step - 1]]
        for i in range(len(points)):
            gap[i] = min(gap[i], (points[i, 0] - x) ** 2 + (points[i, 1] - y) ** 2 + (points[i, 2] - z) ** 2)
        chosen[step] = gap.argmax()
    return chosen


def most_central(points: np.ndarray) -> int:
    """The index of the point nearest to the centroid."""
    return int(np.square(points - points.mean(axis=0)).sum(axis=1).argmin())
