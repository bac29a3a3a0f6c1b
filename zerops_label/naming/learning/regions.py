"""From votes for each superpoint to regions of one name, with borders where the shape has them."""

import numpy as np
from scipy.sparse import coo_array, diags_array
from scipy.sparse.linalg import splu

from zerops_label.labels import Segmentation
from zerops_label.shapes.graph import SuperpointGraph

_STIFFNESS = 150
_CREASE, _CONTRAST, _GROUP_BORDER = 4, 10, 1.5  # how much each weakens the tie between two superpoints
_UNSEEN_SAY = 1e-3
_LEAST_PEAK = 0.1
_UNNAMED_SAY = 0.7


def spread(votes: np.ndarray, segmentation: Segmentation, graph: SuperpointGraph) -> np.ndarray:
    """[S, C] votes, evened out along the surface, but hardly across creases, colours or groups."""
    first, second = graph.edges
    groups = segmentation.groups
    border = segmentation.group_score @ (groups[:, first] != groups[:, second])
    tie = graph.contact * np.exp(
        -_CREASE * graph.crease - _CONTRAST * graph.contrast - _GROUP_BORDER * border
    )
    ties = coo_array((_STIFFNESS * tie.astype(float), (first, second)), shape=(len(votes),) * 2)
    ties = ties + ties.T
    say = graph.area * (segmentation.seen + _UNSEEN_SAY)
    return splu((diags_array(say + ties.sum(axis=1)) - ties).tocsc()).solve(say[:, None] * votes)


def choose(belief: np.ndarray) -> np.ndarray:
    """[S]: the name of each superpoint or -1, from [S, 1 + C], whose first column is for no name.

    Spreading wears small parts down the most, so each name is measured against its own peak.
    """
    relative = belief / belief.max(axis=0).clip(min=_LEAST_PEAK)
    relative[:, 0] *= _UNNAMED_SAY
    return relative.argmax(axis=1) - 1
