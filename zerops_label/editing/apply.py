"""Applies edits to a shape's parts. What they do not touch keeps its part, its name and its confidence."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from zerops_label.cuts import weighted_iou
from zerops_label.editing.edits import Addition, Edits
from zerops_label.labels import LabelledShape, Naming
from zerops_label.shapes.transfer import with_triangles_voted, without_empty_parts

if TYPE_CHECKING:
    from zerops_label.editing.lifting import Lifter

_ENCLOSED = 0.5  # a named part under this share of an addition, and mostly inside it, stays
_SCRAP = 0.1  # of a part: so little, left by an addition, goes with it
_SAME_PART = 0.5  # the IoU at which two people have marked one part


@dataclass(frozen=True)
class Edited:
    shape: LabelledShape
    in_vain: bool  # some mark met no surface, or won no triangle
    disputed: bool  # two people gave one added part two names


def apply_edits(shape: LabelledShape, edits: Edits, lifter: Callable[[], "Lifter"]) -> Edited:
    """Renaming and merging never call `lifter`."""
    parts, added = _Parts(shape, lifter), edits.added
    for part, name in edits.renamed.items():
        parts.name[part], parts.score[part] = name, 1
    for part in edits.deleted:
        parts.name[part] = None
    for part in sorted(edits.redrawn):
        parts.move_border(part, *lifter().moved_border(part, edits.redrawn[part]))

    marked = {key: lifter().lift(addition.mark) for key, addition in added.items()}
    standing = _latest_of_each_part(added, marked, parts.area)
    number = {
        key: parts.add(marked[key], added[key].name)
        for key in sorted(marked, key=lambda key: -(parts.area @ marked[key]))  # small over large
        if standing[key] == key
    }
    for pair in edits.merged:
        parts.merge(*(number[standing[each]] if isinstance(each, str) else each for each in pair))
    for part in sorted(edits.deleted):
        parts.dissolve(part)

    edited, lost_on_mesh = parts.labelled()
    in_vain = lost_on_mesh or not all(members.any() for members in marked.values())
    return Edited(edited, in_vain, any(added[key].name != added[standing[key]].name for key in added))


def _latest_of_each_part(
    added: dict[str, Addition], marked: dict[str, np.ndarray], area: np.ndarray
) -> dict[str, str]:
    """For each addition, itself, or another person's later one of the same part."""
    standing: dict[str, str] = {}
    for key in reversed(added):
        rivals = (each for each in standing.values() if added[each].author != added[key].author)
        same = (each for each in rivals if weighted_iou(marked[each], marked[key], area) > _SAME_PART)
        standing[key] = next(same, key)
    return standing


class _Parts:
    def __init__(self, shape: LabelledShape, lifter: Callable[[], "Lifter"]) -> None:
        self._shape, self._lifter = shape, lifter
        self.owner = shape.segmentation.superpoint_part.astype(int)
        self.area = np.bincount(shape.segmentation.superpoint, minlength=len(self.owner))
        self.name, self.score = shape.instance_name, shape.instance_score.tolist()
        self._joined: dict[int, int] = {}

    def move_border(self, part: int, gained: np.ndarray, lost: np.ndarray) -> None:
        self.owner[gained], self.score[part] = part, 1
        lost = lost & (self.owner == part)
        if (others := self.owner != part).any():
            self.owner[lost] = self.owner[self._lifter().graph.nearest(others)[lost]]
        else:
            self.add(lost, None)

    def add(self, members: np.ndarray, name: str | None) -> int:
        size, taken = (np.bincount(self.owner, self.area * each, len(self.name)) for each in (1, members))
        # An outline has no holes: a door's takes in the handle, which the reviewer left standing.
        is_other = np.array([each not in (None, name) for each in self.name])
        stays = is_other & (taken > size / 2) & (size < _ENCLOSED * taken.sum())
        is_used_up = taken > (1 - _SCRAP) * size
        self.owner[(members | is_used_up[self.owner]) & ~stays[self.owner]] = len(self.name)
        self.name.append(name)
        self.score.append(1)
        return len(self.name) - 1

    def merge(self, part: int, into: int) -> None:
        part, into = self._now(part), self._now(into)
        if part != into:
            self.owner[self.owner == part] = self._joined[part] = into
            self.name[into], self.score[into] = self.name[into] or self.name[part], 1

    def dissolve(self, part: int) -> None:
        """Into the unnamed part that it touches most. A name is never given that nobody chose."""
        if (self.owner == part).any() and self.name[part] is None:
            graph = self._lifter().graph
            ends = self.owner[graph.edges]
            touching = np.bincount(
                ends.ravel(), ((ends[::-1] == part) * graph.contact).ravel(), len(self.name)
            )
            touching *= [name is None and each != part for each, name in enumerate(self.name)]
            if touching.any():
                self.owner[self.owner == part] = touching.argmax()

    def labelled(self) -> tuple[LabelledShape, bool]:
        """With whether a mesh lost an added part, for want of a triangle."""
        before, known = self._shape.segmentation, len(self._shape.instance_score)
        parts = _with_gaps_filled(np.unique(self.owner))
        renumbered = (self.owner == parts[:, None]).argmax(axis=0).astype(np.int16)
        segmentation = before.with_parts(renumbered, np.array(self.score, np.float32)[parts])
        if (moved := self.owner != before.superpoint_part).any():
            segmentation = without_empty_parts(with_triangles_voted(segmentation, moved))
        kept = parts[segmentation.part_group - len(before.groups)]
        chosen = [self.name[part] for part in kept]
        names = tuple(dict.fromkeys([*self._shape.part_names, *filter(None, chosen)]))
        part_name = np.array([names.index(name) if name else -1 for name in chosen], np.int16)
        naming = Naming(names, part_name, segmentation.part_score)
        return LabelledShape(segmentation, naming), bool((np.setdiff1d(parts, kept) >= known).any())

    def _now(self, part: int) -> int:
        while part in self._joined:
            part = self._joined[part]
        return part


def _with_gaps_filled(used: np.ndarray) -> np.ndarray:
    """The parts in their new order. The last ones move into the gaps, so that the others keep their ids."""
    order = np.arange(len(used))
    order[~np.isin(order, used)] = used[used >= len(used)][::-1]
    return order
