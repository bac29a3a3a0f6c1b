"""From votes for each superpoint to regions of one name, with borders where the shape has them."""

import numpy as np

from zerops_label.labels import Segmentation
from zerops_label.segment.spreading import spread
from zerops_label.shapes.graph import SuperpointGraph

_STIFFNESS = 150
_CONTRAST, _GROUP_BORDER = 10, 1.5
_UNSEEN_SAY = 1e-3
_LEAST_PEAK = 0.1
_UNNAMED_SAY = 0.7


def belief_in(votes: np.ndarray, segmentation: Segmentation, graph: SuperpointGraph) -> np.ndarray:
    """[S, C] votes, evened out along the surface."""
    hold = (segmentation.seen + _UNSEEN_SAY) / _STIFFNESS
    return spread(votes, hold, segmentation, graph, contrast=_CONTRAST, group_border=_GROUP_BORDER)


def choose(belief: np.ndarray) -> np.ndarray:
    """[S]: the name of each superpoint or -1, from [S, 1 + C], whose first column is for no name.

    Spreading wears small parts down the most, so each name is measured against its own peak.
    """
    relative = belief / belief.max(axis=0).clip(min=_LEAST_PEAK)
    relative[:, 0] *= _UNNAMED_SAY
    return relative.argmax(axis=1) - 1
