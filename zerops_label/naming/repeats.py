"""Finds the parts that are copies of each other, so that they share their evidence and their name."""

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage

from zerops_label.shapes.moments import Moments


def kinds_of(parts: Moments) -> np.ndarray:
    """[P] from 0: equal for parts of one size, form and colour."""
    if len(parts.area) < 2:
        return np.zeros(len(parts.area), np.int64)
    return fcluster(linkage(parts.looks, "average"), 1, "distance").astype(np.int64) - 1
