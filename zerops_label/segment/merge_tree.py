"""Average-linkage clustering along a graph: the regions on either side of the weakest border join first."""

from typing import NamedTuple

import numba
import numpy as np
from scipy.sparse import csr_array

_NEVER = 1.0  # the height at which a piece that touches nothing would join


class MergeTree(NamedTuple):
    """Nodes 0..S-1 are the graph's, and each later one joins two earlier ones."""

    parent: np.ndarray  # [T] int64, -1 for a root
    height: np.ndarray  # [T], the mean strength of the border that it closed

    @property
    def lifetime(self) -> np.ndarray:
        """[T]: how much stronger its weakest border is than any inside it."""
        return np.append(self.height, _NEVER)[self.parent] - self.height

    def total(self, values: np.ndarray) -> np.ndarray:
        """[S] -> [T]: the sum over each node's leaves."""
        return _summed_up(self.parent, np.pad(values.astype(np.float64), (0, len(self.parent) - len(values))))

    def members(self, nodes: np.ndarray, leaves: int) -> csr_array:
        """[len(nodes), leaves] of 0 or 1."""
        count = self.total(np.ones(leaves)).astype(np.int64)
        start = _first_places(self.parent, count)
        ends = np.append(0, count[nodes].cumsum())
        places = np.arange(ends[-1]) + np.repeat(start[nodes] - ends[:-1], count[nodes])
        inside = np.ones(len(places), np.float32), start[:leaves].argsort()[places], ends
        return csr_array(inside, shape=(len(nodes), leaves))


def merge_tree(count: int, edges: np.ndarray, length: np.ndarray, strength: np.ndarray) -> MergeTree:
    """edges [2, E] among `count` nodes, with each border's length [E] and strength [E] in 0..1."""
    return MergeTree(*_link(count, edges.ravel(), np.tile(length, 2), np.tile(length * strength, 2)))


@numba.njit(cache=True, nogil=True)
def _link(
    count: int, ends: np.ndarray, length: np.ndarray, total: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Follows a chain of best neighbours until two choose each other. Each region lists its half-edges."""
    parent, height, region = np.full(2 * count, -1), np.zeros(2 * count), np.arange(2 * count)
    head, tail, following = np.full(2 * count, -1), np.full(2 * count, -1), np.full(len(ends), -1)
    other = np.roll(ends, len(ends) // 2)
    for half, node in enumerate(ends):
        following[half], head[node] = head[node], half
        if tail[node] < 0:
            tail[node] = half
    known, chain = np.full(2 * count, -1), np.empty(2 * count, np.int64)
    nodes, start, depth = count, 0, 0
    while depth or start < nodes:
        if not depth:
            chain[0], depth, start = start, int(parent[start] < 0), start + 1
            continue
        node, last, half = chain[depth - 1], -1, head[chain[depth - 1]]
        while half >= 0:  # leaves one half-edge to each neighbour
            to = other[half]
            while region[to] != to:
                region[to] = region[region[to]]
                to = region[to]
            other[half] = to
            if to != node and known[to] < 0:
                known[to] = last = half
            else:
                if to != node:
                    length[known[to]] += length[half]
                    total[known[to]] += total[half]
                if last < 0:
                    head[node] = following[half]
                else:
                    following[last] = following[half]
            half = following[half]
        tail[node], half = last, head[node]
        before = chain[depth - 2] if depth > 1 else -1
        best, least, back = -1, np.inf, np.inf
        while half >= 0:
            known[other[half]], strength = -1, total[half] / length[half]
            if strength < least:
                best, least = other[half], strength
            if other[half] == before:
                back = strength
            half = following[half]
        if best < 0:
            depth -= 1
        elif least < back - 1e-5:  # with no margin, rounding could close the chain into a loop
            chain[depth], depth = best, depth + 1
        else:
            parent[node] = parent[before] = region[node] = region[before] = nodes
            height[nodes] = max(back, height[node], height[before])
            head[nodes], following[tail[node]], tail[nodes] = head[node], head[before], tail[before]
            nodes, depth = nodes + 1, depth - 2
    return parent[:nodes], height[:nodes]


@numba.njit(cache=True, nogil=True)
def _summed_up(parent: np.ndarray, values: np.ndarray) -> np.ndarray:
    for node, above in enumerate(parent):
        if above >= 0:
            values[above] += values[node]
    return values


@numba.njit(cache=True, nogil=True)
def _first_places(parent: np.ndarray, count: np.ndarray) -> np.ndarray:
    """In an order of the leaves that keeps each node's together."""
    start, free = np.zeros(len(parent), np.int64), np.zeros(len(parent) + 1, np.int64)
    for node in range(len(parent) - 1, -1, -1):
        start[node] = free[node] = free[parent[node]]
        free[parent[node]] += count[node]
    return start
