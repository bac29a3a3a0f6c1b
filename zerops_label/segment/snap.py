"""Moves each group's border onto the creases and changes of colour nearby."""

import numpy as np
from scipy.sparse import diags_array

from zerops_label.segment.borders import Borders
from zerops_label.shapes.graph import SuperpointGraph

_STEPS = 10
_BARRIER = 8
_HOLD = 0.01  # how firmly a point stays as it was, against a link to another


def snap(members: np.ndarray, graph: SuperpointGraph, borders: Borders) -> np.ndarray:
    """[G, S] bool in and out. Membership diffuses along the surface, and hardly across a border."""
    barrier = borders.hollow + borders.colour + borders.crease / 2
    ties, hold = graph.links(graph.contact * np.exp(-_BARRIER * barrier)), _HOLD * graph.area
    total = hold + ties.sum(axis=1)
    walk, share = diags_array(1 / total) @ ties, np.ascontiguousarray(members.T, np.float32)
    kept = share * (hold / total)[:, None]
    for _ in range(_STEPS):
        share = walk @ share
        share += kept
    return np.ascontiguousarray((share > 0.5).T)
