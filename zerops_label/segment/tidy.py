"""Makes every part one connected piece, and gives specks and hidden places to their neighbours."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from zerops_label.shapes.graph import SuperpointGraph

_LEAST_PIECE = 0.1  # of the largest piece with the same owner
_LEAST_REMAINDER = 0.2  # of a group, after smaller ones were painted over it
_LEAST_UNCLAIMED = 0.01  # of the shape, for a piece in no group to be a part


def tidy(
    owner: np.ndarray, group_area: np.ndarray, seen: np.ndarray, graph: SuperpointGraph
) -> tuple[np.ndarray, np.ndarray]:
    """The part of each superpoint [S], largest part first, and the owner of each part [P].

    owner: [S], an index into group_area [G], or G for none. seen: [S] bool.
    """
    unclaimed = owner == len(group_area)
    piece = graph.pieces(owner[None] + 1)[0]
    size = np.bincount(piece, graph.area * seen)[piece]
    largest = np.zeros(len(group_area) + 1)
    np.maximum.at(largest, owner, size)
    remainder = np.bincount(owner, graph.area, minlength=len(largest)) / np.append(group_area, 1)
    firm = seen & (size >= _LEAST_PIECE * largest[owner])
    firm &= np.where(
        unclaimed, size >= _LEAST_UNCLAIMED * graph.area.sum(), remainder[owner] >= _LEAST_REMAINDER
    )
    if not firm.any():
        firm = piece == piece[size.argmax()]

    source = _nearest_firm(firm, graph)
    _, first, part = np.unique(piece[source], return_index=True, return_inverse=True)
    order = np.argsort(-np.bincount(part, graph.area), kind="stable")
    return np.argsort(order)[part], owner[source[first[order]]]


def _nearest_firm(firm: np.ndarray, graph: SuperpointGraph) -> np.ndarray:
    """[S]: the nearest firm superpoint along the surface, where creases and colour changes are long."""
    first, second = graph.edges
    crease = 1 - np.abs((graph.normals[first] * graph.normals[second]).sum(axis=1))
    contrast = np.linalg.norm(graph.colours[first] - graph.colours[second], axis=1)
    length = np.exp(2 * crease + 5 * contrast) / graph.contact
    links = coo_array(
        (length, (first.astype(np.int32), second.astype(np.int32))), shape=(len(firm), len(firm))
    )
    starts = np.flatnonzero(firm)
    source = dijkstra(links, directed=False, indices=starts, min_only=True, return_predecessors=True)[2]
    cut_off = source < 0
    source[cut_off] = starts[KDTree(graph.centres[starts]).query(graph.centres[cut_off])[1]]
    return source
