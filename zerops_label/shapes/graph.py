"""The superpoints as a graph: what each is like, and which ones touch."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from zerops_label.shapes.superpoints import graph_edges
from zerops_label.shapes.surface import Surface


@dataclass(frozen=True)
class SuperpointGraph:
    area: np.ndarray  # [S] float32, in working points
    centres: np.ndarray  # [S, 3] float32
    colours: np.ndarray  # [S, 3] float32 in 0..1
    normals: np.ndarray  # [S, 3] float32, of either sign
    edges: np.ndarray  # [2, E] int64, each touching pair once
    contact: np.ndarray  # [E] float32, the neighbour links that cross each edge

    def pieces(self, labels: np.ndarray) -> np.ndarray:
        """[K, S] labellings -> [K, S] ids, distinct across rows, of their connected pieces.

        A superpoint labelled 0 is a piece of its own.
        """
        first, second = labels[:, self.edges[0]], labels[:, self.edges[1]]
        row, edge = np.nonzero((first == second) & (first != 0))
        ends = self.edges[:, edge] + row * labels.shape[1]
        links = coo_array((np.ones(len(edge), bool), tuple(ends)), shape=(labels.size, labels.size))
        return connected_components(links, directed=False)[1].reshape(labels.shape)


def build_graph(surface: Surface, superpoint: np.ndarray) -> SuperpointGraph:
    area = np.bincount(superpoint)

    def mean(columns: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(superpoint, column) / area for column in columns], axis=1).astype(
            np.float32
        )

    normals = np.ascontiguousarray(surface.normals.T)
    spread = mean((normals[:, None] * normals).reshape(9, -1)).reshape(-1, 3, 3)
    first, second = superpoint[graph_edges(surface)].T
    crossing = first != second
    first, second = first[crossing], second[crossing]
    pairs, contact = np.unique(
        np.minimum(first, second) * len(area) + np.maximum(first, second), return_counts=True
    )
    return SuperpointGraph(
        area=area.astype(np.float32),
        centres=mean(surface.points.T),
        colours=mean(surface.colours.T) / 255,
        normals=np.ascontiguousarray(np.linalg.eigh(spread)[1][..., -1]),
        edges=np.stack(np.divmod(pairs, len(area))).astype(np.int64),
        contact=contact.astype(np.float32),
    )
