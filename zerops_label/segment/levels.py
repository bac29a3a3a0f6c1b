"""The hierarchy of parts: three cuts of one set of groups, each of which lies within the one before."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from zerops_label.cuts import best_scores, by_size, commonest
from zerops_label.segment.flatten import flatten
from zerops_label.segment.tidy import tidy
from zerops_label.shapes.graph import SuperpointGraph

_COARSE_SHARE, _COARSE_COST = 0.15, 2  # a smaller group counts for less, and a part costs so much more
_LEAST_PIECE = 0.3  # of a fine part that a medium border cuts
# A mask's edge alone can divide a plain surface. On a flat one it may be the gap around a flush door.
_PLAIN, _GENTLY_CURVED = (-1, 0.04), (0.0005, 0.02)  # in crease or contrast
_UNSURE, _MOST_OF_A_BORDER = 0.25, 0.8


def cut_levels(
    groups: np.ndarray, score: np.ndarray, seen: np.ndarray, graph: SuperpointGraph, part_cost: float
) -> np.ndarray:
    """[3, S]: the coarse, the medium and the fine part of each superpoint, largest part first."""
    group_area = groups @ graph.area

    def cut(worth: np.ndarray, cost: float) -> np.ndarray:
        return by_size(tidy(flatten(groups, worth, graph.area, cost), group_area, seen, graph), graph.area)

    bulk = (group_area / (_COARSE_SHARE * graph.area.sum())).clip(max=1)
    medium = cut(score**2, part_cost)
    is_sure = best_scores(medium, groups, score, graph.area) > _UNSURE
    medium = _joined(medium, graph.within(np.where(is_sure[medium], medium, -1)), _GENTLY_CURVED)
    coarse = commonest(medium, cut(score**2 * bulk, _COARSE_COST * part_cost), graph.area)[medium]
    fine = _within(medium, _joined(cut(score, part_cost), graph.within(medium), _PLAIN), graph)
    return np.stack([by_size(level, graph.area) for level in (coarse, medium, fine)])


def _joined(part: np.ndarray, graph: SuperpointGraph, bends: tuple[float, float]) -> np.ndarray:
    """[S]: joins the parts whose border, for the most part, bends or changes colour only so much."""
    ends, count = np.sort(part[graph.edges], axis=0), part.max() + 1
    pairs, pair = np.unique(ends[0] * count + ends[1], return_inverse=True)
    is_faint = np.maximum(graph.crease, graph.contrast) < bends[1]
    length, faint, bend = (
        np.bincount(pair, graph.contact * each) for each in (1, is_faint, is_faint * graph.crease)
    )
    is_plain = (faint > _MOST_OF_A_BORDER * length) & (bend > bends[0] * faint)
    links = coo_array((np.ones(is_plain.sum()), np.divmod(pairs[is_plain], count)), shape=(count, count))
    return connected_components(links, directed=False)[1][part]


def _within(outer: np.ndarray, inner: np.ndarray, graph: SuperpointGraph) -> np.ndarray:
    """[S]: the outer parts, cut by the inner ones, with none of the slivers where their borders differ."""
    piece = graph.pieces(outer[None] * (inner.max() + 1) + inner + 1)[0]
    main = commonest(outer, piece, graph.area)[outer]
    size = np.bincount(piece, graph.area)[piece]
    firm = (piece == main) | (size >= _LEAST_PIECE * np.bincount(inner, graph.area)[inner])
    source = graph.within(outer).nearest(firm)
    return np.where(outer[source] == outer, piece[source], main)
