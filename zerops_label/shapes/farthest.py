"""Farthest-point sampling."""

import numba
import numpy as np


@numba.njit(cache=True, nogil=True)
def farthest_points(points: np.ndarray, count: int, first: int) -> np.ndarray:
    """[count] indices into points [N, 3]: `first`, then each time the one farthest from those chosen."""
    xs, ys, zs = points[:, 0].copy(), points[:, 1].copy(), points[:, 2].copy()
    chosen = np.full(count, first)
    # Floats that are not negative sort as their bits do, and a search among integers is vectorised.
    gap = np.full(len(points), np.inf, np.float32).view(np.int32)
    for step in range(1, count):
        x, y, z = points[chosen[step - 1]]
        widest = np.int64(0)
        for i in range(len(gap)):
            new = np.float32((xs[i] - x) ** 2 + (ys[i] - y) ** 2 + (zs[i] - z) ** 2)
            gap[i] = min(gap[i], new.view(np.int32))
            widest = np.maximum(widest, np.int64(gap[i]) << 32 | len(gap) - i)
        chosen[step] = len(gap) - (widest & 0xFFFFFFFF)
    return chosen


def most_central(points: np.ndarray) -> int:
    """The index of the point nearest to the centroid."""
    return int(np.square(points - points.mean(axis=0)).sum(axis=1).argmin())
