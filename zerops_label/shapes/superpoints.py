"""Superpoints: small patches of even colour and direction, on which all set algebra runs.

They grow by Ward merging along the neighbour graph, so they stay small where there is detail, such
as a button, and get large on a plain panel.
"""

import numba
import numpy as np

from zerops_label.shapes.surface import Surface
from zerops_label.shapes.union_find import find_root, point_at_roots

_GRAPH_NEIGHBOURS = 7
_MERGED_EACH_ROUND = 0.4
# How many superpoint widths a right-angled crease, and a step from black to white, count for.
_CREASE_WEIGHT = 2.0
_COLOUR_WEIGHT, _GRAINY_COLOUR_WEIGHT = 10.0, 3.0
_GRAIN_WIDTHS = 0.25  # the most that the usual step in colour between neighbours may count for
_PIECE_WEIGHT = 1000


def find_superpoints(surface: Surface, count: int, piece: np.ndarray | None = None) -> np.ndarray:
    """[W] int32 from 0: about `count` superpoints, each connected in the neighbour graph.

    They keep within each `piece` [W] of a mesh, while their count allows it.
    """
    count = min(count, len(surface.points))
    width = surface.spacing * np.sqrt(len(surface.points) / count)
    x, y, z = surface.normals.T
    root2 = np.float32(np.sqrt(2))
    # Products of a normal with itself do not depend on its sign.
    direction = np.stack([x * x, y * y, z * z, root2 * x * y, root2 * x * z, root2 * y * z], axis=1) / root2
    features = [surface.points / np.float32(width), direction * np.float32(_CREASE_WEIGHT), _colour(surface)]
    if piece is not None:
        features.append(
            _PIECE_WEIGHT * np.random.default_rng(0).random((piece.max() + 1, 3), np.float32)[piece]
        )
    roots = _merge(np.hstack(features), graph_edges(surface), count)
    return np.unique(roots, return_inverse=True)[1].astype(np.int32)


def _colour(surface: Surface) -> np.ndarray:
    """[W, 3] in superpoint widths. A sensor's noise or a fine texture would make superpoints ragged."""
    colour = surface.colours * np.float32(1 / 255 / np.sqrt(3))
    grain = np.median(np.linalg.norm(colour[::8] - colour[surface.neighbours[::8, 0]], axis=1))
    return colour * np.float32(np.clip(_GRAIN_WIDTHS / (grain + 1e-9), _GRAINY_COLOUR_WEIGHT, _COLOUR_WEIGHT))


def graph_edges(surface: Surface) -> np.ndarray:
    """[E, 2] int32: each point with each of its nearest neighbours."""
    others = surface.neighbours[:, :_GRAPH_NEIGHBOURS]
    own = np.repeat(np.arange(len(others), dtype=np.int32), _GRAPH_NEIGHBOURS)
    return np.column_stack([own, others.ravel()])


@numba.njit(cache=True, fastmath=True, nogil=True)
def _merge(mean: np.ndarray, edges: np.ndarray, target: int) -> np.ndarray:
    """The root of each point's cluster. Overwrites `mean` and `edges`."""
    points = len(mean)
    parent = np.arange(points).astype(np.int32)
    size = np.ones(points, np.float32)
    partner = np.zeros(points, np.int32)
    clusters, live_edges = points, len(edges)
    while clusters > target:
        cheapest = np.full(points, 1e30, np.float32)
        live_edges = _join_roots(parent, edges[:live_edges])
        for edge in range(live_edges):
            a, b = edges[edge, 0], edges[edge, 1]
            cost = _ward_cost(mean, size, a, b)
            if cost < cheapest[a]:
                cheapest[a], partner[a] = cost, b
            if cost < cheapest[b]:
                cheapest[b], partner[b] = cost, a
        if live_edges == 0:
            break
        candidates = np.flatnonzero(cheapest < 1e30)
        candidates = candidates[np.argsort(cheapest[candidates])]
        candidates = candidates[: max(1, int(2 * _MERGED_EACH_ROUND * len(candidates)))]
        limit = cheapest[candidates[-1]] * 1.001 + 1e-12
        for candidate in candidates:
            a, b = find_root(parent, candidate), find_root(parent, partner[candidate])
            if a != b and clusters > target and _ward_cost(mean, size, a, b) <= limit:
                share = size[b] / (size[a] + size[b])
                for k in range(mean.shape[1]):
                    mean[a, k] += (mean[b, k] - mean[a, k]) * share
                size[a] += size[b]
                parent[b] = a
                clusters -= 1
    point_at_roots(parent)
    return parent


@numba.njit(cache=True)
def _join_roots(parent: np.ndarray, edges: np.ndarray) -> int:
    """Moves the edges onto their clusters' roots, and counts those left without loops and most repeats."""
    point_at_roots(parent)
    recent = np.full((len(parent), 8), -1, np.int32)
    kept = 0
    for edge in range(len(edges)):
        a, b = parent[edges[edge, 0]], parent[edges[edge, 1]]
        edges[kept, 0], edges[kept, 1] = a, b
        kept += (a != b) & (recent[a, b & 7] != b)  # a branch here would mostly be mispredicted
        recent[a, b & 7] = b
    return kept


@numba.njit(inline="always")
def _ward_cost(mean: np.ndarray, size: np.ndarray, a: int, b: int) -> float:
    gap = np.float32(0)
    for k in range(mean.shape[1]):
        gap += (mean[a, k] - mean[b, k]) ** 2
    return gap * size[a] * size[b] / (size[a] + size[b])
