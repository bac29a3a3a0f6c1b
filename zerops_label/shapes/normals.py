"""Unit normals at chosen points, for formats that store them."""

import numpy as np
from scipy.spatial import KDTree

from zerops_label.shapes.exposure import exposure
from zerops_label.shapes.mesh_points import area_normals
from zerops_label.shapes.planes import fit_normals
from zerops_label.shapes.shape import Mesh

_NEIGHBOURS = 8  # more would reach the far side of a thin panel


def fitted_normals(points: np.ndarray, surface: np.ndarray) -> np.ndarray:
    """[N, 3] float32, of either sign, from the `surface` points around each of `points`."""
    tree = KDTree(surface, leafsize=32, balanced_tree=False, compact_nodes=False)
    # Asking from one side to the other keeps the tree's nodes in the processor's cache.
    order = points[:, 0].argsort()
    found = tree.query(points[order], range(1, min(_NEIGHBOURS, len(surface)) + 1), eps=0.5)[1]
    normals = np.empty(points.shape, np.float32)
    normals[order] = fit_normals(surface, found.astype(np.int32))
    return normals


def triangle_normals(mesh: Mesh, triangles: np.ndarray) -> np.ndarray:
    """[N, 3] float64. A triangle with no area gets the y axis."""
    normals = area_normals(mesh.vertices, mesh.faces[triangles])
    normals[~normals.any(axis=1), 1] = 1
    return normals / np.linalg.norm(normals, axis=1, keepdims=True)


def facing_outwards(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """For meshes too, whose triangles are often wound either way."""
    is_inward = exposure(points, normals, np.random.default_rng(0)) < 0
    return np.where(is_inward[:, None], -normals, normals).astype(np.float32)
