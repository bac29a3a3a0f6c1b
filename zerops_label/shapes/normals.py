"""Normals that face outwards, for formats that store them."""

import numpy as np
from scipy.spatial import KDTree

from zerops_label.shapes.exposure import exposure
from zerops_label.shapes.surface import fit_normals

_NEIGHBOURS = 9


def outward_normals(points: np.ndarray, surface: np.ndarray) -> np.ndarray:
    """[N, 3] float32 of unit length at `points`, fitted to the `surface` points around each."""
    tree = KDTree(surface, balanced_tree=False, compact_nodes=False)
    # Asking from one side to the other keeps the tree's nodes in the processor's cache.
    order = points[:, 0].argsort()
    found = tree.query(points[order], range(1, min(_NEIGHBOURS, len(surface)) + 1))[1]
    normals = np.empty(points.shape, np.float32)
    normals[order] = fit_normals(surface, found.astype(np.int32))
    normals[exposure(points, normals, np.random.default_rng(0)) < 0] *= -1
    return normals
