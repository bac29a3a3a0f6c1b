"""Nearest neighbours among a few thousand points on a surface.

A grid needs no building to speak of. With a k-d tree, these searches would take longer than the network.
"""

import numba
import numpy as np

_MOST_CELLS = 96  # along an axis


def nearest(points: np.ndarray, queries: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For points [N, 3] and queries [Q, 3], squared distances and indices [Q, count], nearest first."""
    if len(points) < count:
        raise ValueError(f"There are no {count} nearest among {len(points)} points.")
    cells = int(np.clip(1.5 * np.sqrt(len(points) / (count + 2)), 1, _MOST_CELLS))
    points, queries = (np.ascontiguousarray(each, np.float32) for each in (points, queries))
    low, high = float(queries.min(initial=points.min())), float(queries.max(initial=points.max()))
    return _search(points, queries, count, low, max(high - low, 1e-9) * 1.0001 / cells, cells)


@numba.njit(cache=True, nogil=True)
def _search(
    points: np.ndarray, queries: np.ndarray, count: int, low: float, width: float, cells: int
) -> tuple[np.ndarray, np.ndarray]:
    order, starts = _by_cell(points, low, width, cells)
    placed = points[order]
    distances = np.empty((len(queries), count), np.float32)
    found = np.empty((len(queries), count), np.int32)
    best, which = np.empty(count, np.float32), np.empty(count, np.int32)
    for query in _by_cell(queries, low, width, cells)[0]:  # neighbours in turn keep to the same memory
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        cx, cy, cz = int((x - low) / width), int((y - low) / width), int((z - low) / width)
        reach = 1
        while True:
            best[:] = worst = np.float32(np.inf)
            for a in range(max(cx - reach, 0), min(cx + reach + 1, cells)):
                for b in range(max(cy - reach, 0), min(cy + reach + 1, cells)):
                    row = (a * cells + b) * cells
                    for i in range(
                        starts[row + max(cz - reach, 0)], starts[row + min(cz + reach + 1, cells)]
                    ):
                        gap = (placed[i, 0] - x) ** 2 + (placed[i, 1] - y) ** 2 + (placed[i, 2] - z) ** 2
                        if gap < worst:
                            rank = count - 1
                            while rank and gap < best[rank - 1]:
                                best[rank], which[rank] = best[rank - 1], which[rank - 1]
                                rank -= 1
                            best[rank], which[rank] = gap, i
                            worst = best[count - 1]
            if worst <= (reach * width) ** 2 or reach >= cells:
                break
            reach *= 2
        for rank in range(count):
            distances[query, rank], found[query, rank] = best[rank], order[which[rank]]
    return distances, found


@numba.njit(cache=True, nogil=True)
def _by_cell(points: np.ndarray, low: float, width: float, cells: int) -> tuple[np.ndarray, np.ndarray]:
    """The points' order by cell, and where in it each cell starts."""
    cell = np.zeros(len(points), np.int32)
    starts = np.zeros(cells**3 + 2, np.int32)
    for i in range(len(points)):
        for axis in range(3):
            cell[i] = cell[i] * cells + int((points[i, axis] - low) / width)
        starts[cell[i] + 2] += 1
    for i in range(2, len(starts)):
        starts[i] += starts[i - 1]
    order = np.empty(len(points), np.int32)
    for i in range(len(points)):
        order[starts[cell[i] + 1]] = i
        starts[cell[i] + 1] += 1
    return order, starts
