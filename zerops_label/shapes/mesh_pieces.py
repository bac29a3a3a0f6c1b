"""The pieces that a mesh was built from. A part is often several, but seldom ends inside one."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from zerops_label.shapes.mesh_points import place_codes
from zerops_label.shapes.shape import Mesh

_FEWEST_TRIANGLES = 8  # fewer are a shard of some surface


def mesh_pieces(mesh: Mesh, triangles: np.ndarray) -> np.ndarray:
    """[K] from 0: equal for those of `triangles` [K] that hang together and are of one material.

    Corners are joined by their place, so a mesh stored as loose triangles has the same pieces.
    """
    codes = place_codes(mesh.vertices.astype(np.float64, copy=False), np.random.default_rng(0))
    corners = np.unique(codes, return_inverse=True)[1].astype(np.int32)[mesh.faces]
    ends = corners[:, :2].ravel(), corners[:, 1:].ravel()
    links = coo_array((np.ones(len(ends[0]), bool), ends), shape=(len(codes),) * 2)
    piece = connected_components(links, directed=False)[1][corners[:, 0]].astype(np.int64)
    if mesh.material is not None:
        piece = piece * (int(mesh.material.max()) + 1) + mesh.material
    _, piece, size = np.unique(piece, return_inverse=True, return_counts=True)
    return np.unique(np.where(size[piece] < _FEWEST_TRIANGLES, -1, piece)[triangles], return_inverse=True)[1]
