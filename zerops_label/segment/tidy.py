"""Makes every part one connected piece, and gives specks and hidden places to their neighbours."""

import numpy as np

from zerops_label.shapes.graph import SuperpointGraph

_LEAST_PIECE = 0.1  # of the largest piece with the same owner
_LEAST_REMAINDER = 0.2  # of a group, after smaller ones were painted over it
_LEAST_UNCLAIMED = 0.01  # of the shape, for a piece in no group to be a part


def tidy(owner: np.ndarray, group_area: np.ndarray, seen: np.ndarray, graph: SuperpointGraph) -> np.ndarray:
    """[S]: the part of each superpoint. The ids need not be consecutive.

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
    return piece[graph.nearest(firm)]
