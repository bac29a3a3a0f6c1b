"""The 20 viewpoints of ZeroPS, on a cube's corners and the middles of its edges, and their graph."""

import numpy as np
import torch
from scipy.sparse.csgraph import breadth_first_order

from zerops_label.views.cameras import perspective_cameras

DISTANCE = 2.2
# (elevation, azimuth) in degrees: the upper ring, the middles of the four uprights, the lower ring.
ANGLES = np.array(
    [
        (elevation, azimuth)
        for elevation, step in ((35, 45), (-10, 90), (-55, 45))
        for azimuth in range(-35, 325, step)
    ]
)
_UPPER, _UPRIGHTS, _LOWER = np.arange(8), np.arange(8, 12), np.arange(12, 20)
# The corners come first, each followed by its opposite, so that the first few see most of a shape.
START_ORDER = (0, 16, 4, 12, 2, 18, 6, 14, 1, 17, 5, 13, 3, 19, 7, 15, 8, 10, 9, 11)


def cube_cameras() -> torch.Tensor:
    elevation, azimuth = np.radians(ANGLES).T
    ring = np.cos(elevation)
    directions = np.column_stack([ring * np.sin(azimuth), np.sin(elevation), ring * np.cos(azimuth)])
    return perspective_cameras(directions, DISTANCE)


def view_graph() -> np.ndarray:
    """[20, 20] bool: a corner is linked to the middles of its three edges."""
    linked = np.zeros((len(ANGLES),) * 2, bool)
    for ring in (_UPPER, _LOWER):
        linked[ring, np.roll(ring, 1)] = linked[ring[::2], _UPRIGHTS] = True
    return linked | linked.T


def extension_sequence(start: int) -> list[int]:
    """The other views, breadth first, so that each shares some surface with an earlier one."""
    return breadth_first_order(view_graph(), start, return_predecessors=False)[1:].tolist()
