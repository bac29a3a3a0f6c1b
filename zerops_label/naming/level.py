"""Lets the part names choose among the levels of the hierarchy."""

from collections.abc import Callable

import numpy as np

from zerops_label.cuts import members_of, overlaps
from zerops_label.labels import Segmentation
from zerops_label.segment.flatten import flatten

_NAMES_SAY = 2  # against a group's squared score
_PART_COST = 0.015


def cut_for_names(
    segmentation: Segmentation, area: np.ndarray, wanted: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """[S]: parts made of whole fine ones, so a lid can be one part while each button on it is another.

    `wanted` takes K sets of fine parts [K, F] and their scores [K], and says how much the names want each.
    """
    fine = segmentation.levels[-1]
    inside = members_of(fine) * area
    fine_area = inside.sum(axis=1)
    groups, score = segmentation.groups, segmentation.group_score
    offered = np.concatenate([groups, *map(members_of, segmentation.levels)])
    sets = np.unique(offered @ inside.T > fine_area / 2, axis=0)
    sets = sets[sets.any(axis=1)]

    # Each group backs the one set that is most like it.
    iou, backing = overlaps(sets[:, fine], groups, area), np.zeros(len(sets), np.float32)
    np.maximum.at(backing, iou.argmax(axis=0), score * iou.max(axis=0))
    return flatten(sets, backing**2 + _NAMES_SAY * wanted(sets, backing), fine_area, _PART_COST)[fine]
