"""The largest DBSCAN cluster of a set of points, which rids a lifted mask of what lies behind its edges."""

import numba
import numpy as np
from scipy.spatial import KDTree

from zerops_label.shapes.surface import Surface, own_neighbours
from zerops_label.shapes.union_find import find_root, point_at_roots

_PUBLISHED_REACH = 0.007
_REACH_IN_SPACINGS = 2  # with less, a cloud sparser than PartNetE's would fall to dust
_CORE_POINTS = 3  # the point itself included
_MOST_NEIGHBOURS = 24  # more add no link that a cluster needs, and a dense spot would cost their square


def cluster_reach(surface: Surface) -> float:
    return max(_PUBLISHED_REACH, _REACH_IN_SPACINGS * surface.spacing)


class Clusters:
    """Neighbours are searched once, for all the subsets that are asked about."""

    def __init__(self, points: np.ndarray, reach: float, threads: int = 1) -> None:
        tree = KDTree(points, balanced_tree=False, compact_nodes=False)
        self._neighbours = own_neighbours(tree, _MOST_NEIGHBOURS, threads, reach)[1]

    def largest(self, members: np.ndarray) -> np.ndarray:
        """[N] bool -> [N] bool, which is empty if all the members are noise."""
        return _largest(np.append(members, False), self._neighbours)


@numba.njit(cache=True, nogil=True)
def _largest(members: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
    """`members` has one more entry, false, which a missing neighbour points to."""
    inside, core = np.flatnonzero(members), np.zeros_like(members)
    for point in inside:
        near = 0
        for other in neighbours[point]:
            near += members[other]
        core[point] = near >= _CORE_POINTS
    parent = np.arange(len(neighbours)).astype(np.int32)
    for point in inside:
        root = find_root(parent, point)
        for other in neighbours[point]:
            if core[other] and parent[other] != root:
                joined = find_root(parent, other)
                parent[max(root, joined)] = min(root, joined)
                root = min(root, joined)
                if not core[point]:  # a border point joins one cluster, and bridges none
                    break
    point_at_roots(parent)
    sizes = np.bincount(parent[inside], minlength=len(parent))
    return (parent == sizes.argmax()) & (sizes.max() > 1)
