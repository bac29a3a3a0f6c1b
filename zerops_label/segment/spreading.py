"""Evens values out along the surface, as a random walk would, without leaving a part easily."""

import numpy as np
from scipy.sparse import diags_array
from scipy.sparse.linalg import splu

from zerops_label.labels import Segmentation
from zerops_label.shapes.graph import SuperpointGraph

_CREASE = 4


def spread(
    values: np.ndarray,
    hold: np.ndarray,
    segmentation: Segmentation,
    graph: SuperpointGraph,
    *,
    contrast: float,
    group_border: float,
) -> np.ndarray:
    """values [S, C] -> [S, C]. `hold` [S] is how firmly a point keeps its own, against a link to another.

    A link is weaker across a crease, and by the given weights across colours and the stored groups' borders.
    """
    (first, second), groups = graph.edges, segmentation.groups
    border = segmentation.group_score @ (groups[:, first] != groups[:, second])
    tie = graph.contact * np.exp(-_CREASE * graph.crease - contrast * graph.contrast - group_border * border)
    ties, say = graph.links(tie.astype(float)), graph.area * hold
    # The last term keeps a piece that nothing holds from making the system singular.
    system = diags_array(say + ties.sum(axis=1) + 1e-9) - ties
    return splu(system.tocsc()).solve(say[:, None] * values)
