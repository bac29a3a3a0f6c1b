"""Which side of a surface faces the open air."""

import numpy as np

_WIDEST_DEPTH_MAP = 96
_LOOKS = 12  # each from both ends


def exposure(points: np.ndarray, normals: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """[N]: in how many more coarse views each point shows its front than its back."""
    # Fewer points need wider cells, or the far side shows through the gaps.
    side = min(_WIDEST_DEPTH_MAP, 1 + int(np.sqrt(len(points)) / 2))
    unit = (points - points.min(axis=0)) / (np.linalg.norm(np.ptp(points, axis=0)) or 1)
    balance = np.zeros(len(points))
    for axes in np.linalg.qr(rng.normal(size=(_LOOKS, 3, 3)))[0]:
        x, y, height = axes @ unit.T
        cell = ((x - x.min()) * side).astype(int) * (side + 1) + ((y - y.min()) * side).astype(int)
        facing = np.sign(normals @ axes[2])
        for sign in (1, -1):
            highest = np.full(cell.max() + 1, -np.inf)
            np.maximum.at(highest, cell, sign * height)
            balance += (sign * height > highest[cell] - 0.5 / side) * sign * facing
    return balance
