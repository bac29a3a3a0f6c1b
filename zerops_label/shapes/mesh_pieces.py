"""The pieces that a mesh was built from. A part is often several, but seldom ends inside one."""

import numba
import numpy as np

from zerops_label.shapes.copies import first_copies, place_codes
from zerops_label.shapes.shape import Mesh
from zerops_label.shapes.union_find import point_at_roots, unite

_FEWEST_TRIANGLES = 8  # fewer are a shard of some surface


def mesh_pieces(mesh: Mesh, triangles: np.ndarray) -> np.ndarray:
    """[K] from 0: equal for those of `triangles` [K] that hang together and are of one material.

    Corners are joined by their place, so a mesh stored as loose triangles has the same pieces.
    """
    root = first_copies(place_codes(mesh.vertices, np.random.default_rng(0)))
    _join_corners(root, mesh.faces)
    piece = root[mesh.faces[:, 0]].astype(np.int64)
    if mesh.material is not None:
        piece = piece * (int(mesh.material.max()) + 1) + mesh.material
    pieces, size = np.unique(piece, return_counts=True)
    piece = piece[triangles]
    is_shard = size[pieces.searchsorted(piece)] < _FEWEST_TRIANGLES
    return np.unique(np.where(is_shard, -1, piece), return_inverse=True)[1]


@numba.njit(cache=True, nogil=True)
def _join_corners(parent: np.ndarray, faces: np.ndarray) -> None:
    for face in range(len(faces)):
        for corner in (1, 2):
            unite(parent, faces[face, 0], faces[face, corner])
    point_at_roots(parent)
