"""A shape's parts at each of PartNet's levels. One level is the run's own parts, exactly."""

from typing import NamedTuple

import numpy as np

from zerops_label.cuts import commonest
from zerops_label.datasets.partnet_layout import LEAF_STRIDE
from zerops_label.labels import LabelledShape
from zerops_label.settings import GRANULARITIES, Settings


class Levels(NamedTuple):
    written: tuple[int, ...]
    own: int

    @classmethod
    def of(cls, settings: Settings) -> "Levels":
        if settings.segment.method != "fast":
            return cls((1,), 1)
        return cls((1, 2, 3), 1 + GRANULARITIES.index(settings.naming.granularity))


class Cut(NamedTuple):
    part: np.ndarray  # [S]
    name: np.ndarray  # [P], -1 for none


def cuts_of(shape: LabelledShape, levels: Levels) -> dict[int, Cut]:
    stored, area = shape.segmentation.levels, shape.segmentation.area
    cuts = dict.fromkeys(levels.written, Cut(shape.segmentation.superpoint_part, shape.naming.part_name))
    if len(stored):
        for level in range(levels.own - 1, 0, -1):
            cuts[level] = _assemblies(cuts[level + 1], stored[level - 1], area)
        for level in levels.written[levels.own :]:
            cuts[level] = _pieces(cuts[level - 1], stored[level - 1], area)
    return cuts


def leaf_ids(own: Cut, finest: Cut) -> np.ndarray:
    """[S] int32. Node 0 of a shape's tree is its root, and a part's further pieces are a stride apart."""
    pairs, leaf = np.unique(np.column_stack([own.part, finest.part]), axis=0, return_inverse=True)
    part = pairs[:, 0].astype(np.int32)
    turn = np.arange(len(part)) - part.searchsorted(part)
    return (1 + part + LEAF_STRIDE * turn).astype(np.int32)[leaf]


def _assemblies(cut: Cut, coarser: np.ndarray, area: np.ndarray) -> Cut:
    """Parts join under the name that covers most of them. No name is lost to an unnamed body."""
    node = commonest(cut.part, coarser, area)
    name = (commonest(node[cut.part], cut.name[cut.part] + 1, area) - 1)[node]
    stays = (name < 0) & (cut.name >= 0)
    key = np.where(stays, node.max() + 1 + np.arange(len(node)), node)
    _, first, joined = np.unique(key, return_index=True, return_inverse=True)
    return Cut(joined[cut.part], np.where(stays, cut.name, name)[first])


def _pieces(cut: Cut, finer: np.ndarray, area: np.ndarray) -> Cut:
    """Each piece has its part's name. A sliver, where a review moved a border, joins the largest piece."""
    is_whole = commonest(finer, cut.part, area)[finer] == cut.part
    piece = np.where(is_whole, finer, commonest(cut.part, finer, area)[cut.part])
    pairs, piece = np.unique(np.column_stack([cut.part, piece]), axis=0, return_inverse=True)
    return Cut(piece, cut.name[pairs[:, 0]])
