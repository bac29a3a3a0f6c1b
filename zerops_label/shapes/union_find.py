"""Disjoint sets for compiled loops. A node that is its own parent is a root."""

import numba
import numpy as np


@numba.njit(inline="always")
def point_at_roots(parent: np.ndarray) -> None:
    for node in range(len(parent)):
        parent[node] = find_root(parent, node)


@numba.njit(inline="always")
def find_root(parent: np.ndarray, node: int | np.integer) -> int:
    while parent[node] != node:
        parent[node] = parent[parent[node]]
        node = parent[node]
    return int(node)


@numba.njit(inline="always")
def unite(parent: np.ndarray, first: int | np.integer, second: int | np.integer) -> None:
    """The lower of the two roots stays one."""
    a, b = find_root(parent, first), find_root(parent, second)
    parent[max(a, b)] = min(a, b)
