"""The superpoints as a graph: what each is like, and which ones touch."""

from dataclasses import dataclass, replace

import numba
import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from zerops_label.shapes.moments import Moments, mean_outer, measure_moments
from zerops_label.shapes.superpoints import graph_edges
from zerops_label.shapes.surface import Surface
from zerops_label.shapes.union_find import point_at_roots, unite


@dataclass(frozen=True)
class SuperpointGraph(Moments):
    normals: np.ndarray  # [S, 3] float32, of either sign
    edges: np.ndarray  # [2, E] int64, each touching pair once
    contact: np.ndarray  # [E] float32, the neighbour links that cross each edge

    @property
    def crease(self) -> np.ndarray:
        """[E] in 0..1: 1 at a right angle."""
        return 1 - np.abs((self.normals[self.edges[0]] * self.normals[self.edges[1]]).sum(axis=1))

    @property
    def contrast(self) -> np.ndarray:
        """[E]: the distance in RGB."""
        return np.linalg.norm(self.colours[self.edges[0]] - self.colours[self.edges[1]], axis=1)

    def points_in(self, members: csr_array) -> csr_array:
        """[G, S] of 0 or 1 -> [G, S]: the points that each group has in each superpoint."""
        return csr_array((self.area[members.indices], members.indices, members.indptr), shape=members.shape)

    def links(self, weight: np.ndarray) -> csr_array:
        """[E] -> [S, S], symmetric."""
        ends = self.edges.astype(np.int32)
        return csr_array(
            (np.tile(weight, 2), (ends.ravel(), ends[::-1].ravel())), shape=(len(self.area),) * 2
        )

    def within(self, label: np.ndarray) -> "SuperpointGraph":
        """Without the edges between superpoints of different labels [S]."""
        inside = np.equal(*label[self.edges])
        return replace(self, edges=self.edges[:, inside], contact=self.contact[inside])

    def pieces(self, labels: np.ndarray) -> np.ndarray:
        """[K, S] labellings -> [K, S] ids, distinct across rows, of their connected pieces.

        An id is the flat position of the piece's first superpoint. One labelled 0 is a piece of its own.
        """
        return _pieces(labels, self.edges)

    def nearest(self, firm: np.ndarray) -> np.ndarray:
        """[S]: the nearest firm superpoint along the surface, where creases and colour changes are long."""
        links = self.links(np.exp(2 * self.crease + 5 * self.contrast) / self.contact)
        starts = np.flatnonzero(firm)
        source = dijkstra(links, indices=starts, min_only=True, return_predecessors=True)[2]
        cut_off = source < 0
        source[cut_off] = starts[KDTree(self.centres[starts]).query(self.centres[cut_off])[1]]
        return source


@numba.njit(cache=True, nogil=True)
def _pieces(labels: np.ndarray, edges: np.ndarray) -> np.ndarray:
    parent = np.arange(labels.size).astype(np.int32)
    for row, label in enumerate(labels):
        start = row * len(label)
        for edge in range(edges.shape[1]):
            first, second = edges[0, edge], edges[1, edge]
            if label[first] and label[first] == label[second]:
                unite(parent, start + first, start + second)
    point_at_roots(parent)
    return parent.reshape(labels.shape)


def build_graph(surface: Surface, superpoint: np.ndarray) -> SuperpointGraph:
    moments = measure_moments(surface.points, surface.colours, superpoint)
    count = len(moments.area)
    first, second = superpoint[graph_edges(surface)].T
    crossing = first != second
    first, second = first[crossing], second[crossing]
    pairs, contact = np.unique(
        np.minimum(first, second) * count + np.maximum(first, second), return_counts=True
    )
    return SuperpointGraph(
        **vars(moments),
        normals=np.ascontiguousarray(np.linalg.eigh(mean_outer(surface.normals, superpoint))[1][..., -1]),
        edges=np.stack(np.divmod(pairs, count)).astype(np.int64),
        contact=contact.astype(np.float32),
    )
