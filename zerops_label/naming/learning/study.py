"""Boils a shape with true labels down to an Example."""

import numpy as np

from zerops_label.cuts import commonest
from zerops_label.labels import Segmentation
from zerops_label.naming.learning.example import Example, KnownShape
from zerops_label.naming.learning.traits import Traits
from zerops_label.shapes.graph import SuperpointGraph

_PLACES = 300
_EVENNESS = 0.7  # 0 would draw places by area, and 1 as many for a knob as for the body
_ONE_PIECE = 0.8  # of a part's area; the rest may be specks


def study(known: KnownShape, segmentation: Segmentation, graph: SuperpointGraph, traits: Traits) -> Example:
    name, instance = _by_superpoint(known, segmentation)
    weight = traits.weight.cpu().numpy()
    name_share = np.bincount(name + 1, weight)
    chance = weight / name_share[name + 1].clip(min=1e-9) ** _EVENNESS
    places = draw(chance, _PLACES)
    drawn = name[places] + 1

    part_area = np.bincount(instance + 1, graph.area)
    piece = graph.pieces(instance[None] + 2)[0]
    largest_piece = np.zeros(len(part_area))
    np.maximum.at(largest_piece, instance + 1, np.bincount(piece, graph.area)[piece])
    return Example(
        names=known.names,
        summary=traits.summary.half().cpu().numpy(),
        look=traits.look[places].half().cpu().numpy(),
        context=traits.context[places].half().cpu().numpy(),
        pose=traits.poses[0, places].half().cpu().numpy(),
        weight=(name_share[drawn] / np.bincount(drawn)[drawn]).astype(np.float32),
        name=name[places].astype(np.int16),
        instance=instance[places].astype(np.int32),
        part_share=(part_area / part_area.sum())[instance[places] + 1].astype(np.float32),
        in_pieces=(largest_piece < _ONE_PIECE * part_area)[instance[places] + 1],
    )


def draw(chance: np.ndarray, count: int) -> np.ndarray:
    """At most `count` distinct indices, the same ones every time."""
    count = min(count, int(np.count_nonzero(chance)))
    chance = chance.astype(np.float64)
    return np.random.default_rng(0).choice(len(chance), count, replace=False, p=chance / chance.sum())


def _by_superpoint(known: KnownShape, segmentation: Segmentation) -> tuple[np.ndarray, np.ndarray]:
    """The commonest name and instance [S] of each superpoint."""
    if isinstance(known.shape, Segmentation):
        return known.semantic, known.instance
    source = segmentation.source_index
    name, instance = known.semantic[source].astype(int), known.instance[source].astype(int)
    pair = (name + 1) * (instance.max() + 2) + instance + 1
    _, first, pair = np.unique(pair, return_index=True, return_inverse=True)
    chosen = first[commonest(segmentation.superpoint, pair, np.ones(len(pair)))]
    return name[chosen], instance[chosen]
