"""Groups that the surface itself suggests. They hold the small and the flush parts that SAM passes over."""

import numpy as np
from scipy.sparse import csr_array, vstack

from zerops_label.segment.borders import Borders
from zerops_label.segment.merge_tree import merge_tree
from zerops_label.shapes.graph import SuperpointGraph

_FEWEST_POINTS = 12
# A region must outlast chance, which a mean over a long border does sooner.
_LEAST_LIFETIME, _LEAST_LIFETIME_BY_SIDE = 0.005, 0.35


def surface_regions(graph: SuperpointGraph, borders: Borders) -> csr_array:
    """[R, S] of 0 or 1: the lasting regions of three merge trees, each of which heeds other signs."""
    neck = np.exp(-graph.contact / np.sqrt(graph.area[graph.edges].min(axis=0)))
    strengths = (
        (borders.hollow + borders.colour + borders.masked) / 3 + 0.1 * neck,
        (borders.hollow + borders.step) / 2,
        (borders.crease + borders.colour) / 2 + 0.2 * neck,
    )
    return vstack([_lasting(graph, each) for each in strengths], format="csr")


def _lasting(graph: SuperpointGraph, strength: np.ndarray) -> csr_array:
    tree = merge_tree(len(graph.area), graph.edges, graph.contact.astype(float), strength.astype(float))
    size, lifetime = tree.total(graph.area), tree.lifetime
    lasts = (lifetime > _LEAST_LIFETIME) & (lifetime * np.sqrt(size) > _LEAST_LIFETIME_BY_SIDE)
    return tree.members(np.flatnonzero(lasts & (size >= _FEWEST_POINTS)), len(graph.area))
