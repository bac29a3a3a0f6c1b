"""Finding and spoiling the parts of a labelled example, so that an edit has something to mend."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from zerops_label.editing.apply import apply_edits
from zerops_label.editing.edits import Edits
from zerops_label.editing.scene import Scene
from zerops_label.labels import LabelledShape
from zerops_label.models.hardware import choose_hardware
from zerops_label.shapes.transfer import without_empty_parts

LEFT, RIGHT, FRONT = (-1, 0, 0), (1, 0, 0), (0, 0, 1)


def part_at(shape, direction):
    """The commonest part among the points that lie farthest in a direction."""
    farthest = (shape.segmentation.points @ direction).argsort()[-500:]
    return int(np.bincount(shape.segmentation.point_part[farthest]).argmax())


def merged(shape, part, into):
    """As if the part had been missed: no stored group knows it either."""
    whole = apply_edits(shape, Edits(merged=((part, into),)), None).shape
    own = whole.segmentation.part_group
    groups = {"groups": whole.segmentation.groups[own], "group_score": whole.segmentation.group_score[own]}
    return replace(whole, segmentation=replace(whole.segmentation, **groups, part_group=own - own[0]))


def superpoint_maps(shape, views):
    return Scene(shape.segmentation, choose_hardware("cpu")).draw(list(views))[1].numpy()


def best_view(shape, part, views):
    masks = np.append(shape.segmentation.superpoint_part, -1)[superpoint_maps(shape, views)] == part
    best = masks.sum(axis=(1, 2)).argmax()
    return views[best], masks[best]


def in_patches(shape, count):
    """The shape cut into about so many parts, around places that are far apart."""
    segmentation = shape.segmentation
    centres = np.zeros((len(segmentation.superpoint_part), 3))
    centres[segmentation.superpoint] = segmentation.points
    seeds, gap = [], np.where(segmentation.seen, 9.0, 0)
    for _ in range(count):
        seeds.append(centres[gap.argmax()])
        gap = np.minimum(gap, np.linalg.norm(centres - seeds[-1], axis=1))
    part = KDTree(seeds).query(centres)[1].astype(np.int16)
    segmentation = without_empty_parts(
        replace(segmentation, superpoint_part=part, part_group=np.zeros(count, np.int16))
    )
    names = np.arange(len(segmentation.part_group), dtype=np.int16) % len(shape.part_names)
    return LabelledShape(
        segmentation, replace(shape.naming, part_name=names, part_score=segmentation.part_score)
    )
