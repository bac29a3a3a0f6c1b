"""Parts too small for SAM to tell: a knob that rises from a panel, or a row of keys flush with one."""

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from zerops_label.segment.borders import Borders
from zerops_label.segment.evidence import Evidence
from zerops_label.segment.score import ramp
from zerops_label.segment.sets import distinct
from zerops_label.shapes.graph import SuperpointGraph

_LARGEST, _SMALL = 0.01, 0.004  # of the shape
_FAINTEST = 0.05
_SAME_DETAIL = 0.3  # IoU
_MOST_DETAILS = 1000
_LEAST_GRAIN = 0.02**2
# What a sure detail scores, alone and among copies. A patch of colour alone is more likely a print.
_LONE_BUMP, _REPEATED_BUMP, _REPEATED_PATCH = 0.1, 0.28, 0.15
_APART, _NEARBY, _FAR = 2.5, 15, 40  # in its own extents
_KEYBOARD, _PATTERN = 120, 160  # details of one colour
_SAME_COLOUR = 0.15


def detail_likelihood(
    members: csr_array, evidence: Evidence, graph: SuperpointGraph, borders: Borders
) -> np.ndarray:
    """[G] in 0..1, for members [G, S]."""
    own, ring = evidence.moments, members @ graph.links(graph.contact)
    ring = ring - ring.multiply(members)
    around, length = graph.pooled(ring), own.extents[:, 2]
    up = ring @ borders.outwards / (around.area[:, None] + 1e-9)
    flat_ground, roundness = np.linalg.norm(up, axis=1), own.extents[:, 1] / length
    rise = ((own.centres - around.centres) * up).sum(axis=1) / (flat_ground * length + 1e-9)
    contrast = np.linalg.norm(own.colours - around.colours, axis=1)
    contrast /= np.sqrt(own.grain + around.grain + _LEAST_GRAIN)

    bump = ramp(_bulge(members, evidence, graph, borders), 0.2, 0.5) * ramp(rise, 0.2, 0.6)
    bump *= ramp(evidence.along_border["hollow"], 0.15, 0.5) * ramp(flat_ground, 0.6, 0.9)
    bump *= ramp(roundness, 0.2, 0.7) * ramp(own.area, 15, 60)
    patch = ramp(contrast, 2.2, 3.5) * ramp(evidence.raggedness, 3.4, 3.1) * ramp(flat_ground, 0.9, 0.98)
    patch *= ramp(roundness, 0.3, 0.6) * ramp(own.area, 10, 22) * ramp(evidence.exposure, -0.6, -0.2)
    is_small = ramp(evidence.share, _LARGEST, _SMALL)

    nearby, anywhere = _copies(members, evidence, graph, np.maximum(bump, patch) * is_small)
    bump *= _LONE_BUMP + (_REPEATED_BUMP - _LONE_BUMP) * nearby.clip(max=1)
    patch *= _REPEATED_PATCH * ramp(nearby, 0.3, 1.5) * ramp(anywhere, _PATTERN, _KEYBOARD)
    return np.maximum(bump, patch) * is_small


def _bulge(members: csr_array, evidence: Evidence, graph: SuperpointGraph, borders: Borders) -> np.ndarray:
    """[G]: how well its normals point away from its centre. A ball has 1, and a dent is negative."""
    own, points = evidence.moments, graph.points_in(members)
    outwards = points @ (borders.outwards * graph.centres).sum(axis=1)
    outwards -= (points @ borders.outwards * own.centres).sum(axis=1)
    return outwards / own.area / np.linalg.norm(own.extents, axis=1)


def _copies(
    members: csr_array, evidence: Evidence, graph: SuperpointGraph, sureness: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[G]: the other details nearby that look like each, and those anywhere of its colour."""
    own, some = evidence.moments, np.flatnonzero(sureness > _FAINTEST)
    others = some[distinct(members[some], graph.area, sureness[some], _SAME_DETAIL, _MOST_DETAILS)]
    looks, gap = own.looks, cdist(own.centres[some], own.centres[others]) / own.extents[some, 2:]
    alike = np.exp(-cdist(looks[some], looks[others], "sqeuclidean") / 2) * (gap > _APART)
    nearby, anywhere = np.zeros((2, len(sureness)))
    nearby[some] = alike * ramp(gap, _FAR, _NEARBY) @ sureness[others]
    anywhere[some] = (cdist(own.colours[some], own.colours[others]) < _SAME_COLOUR).sum(axis=1)
    return nearby, anywhere
