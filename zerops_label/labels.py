"""What labelling gives back. NumPy only, so that reading results never loads torch.

Letters: N input points or triangles, W working points, S superpoints, V views, G groups, P parts,
F fine parts.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from zerops_label.cuts import best_scores
from zerops_label.settings import GRANULARITIES, Granularity


def no_levels() -> np.ndarray:
    return np.zeros((0, 0), np.int16)


@dataclass(frozen=True)
class Segmentation:
    """A shape's unnamed parts, with all that later steps need so that none segments again."""

    points: np.ndarray  # [W, 3] float16, in the unit sphere with y up, in the input's order
    colours: np.ndarray  # [W, 3] uint8, grey where the input has none
    superpoint: np.ndarray  # [W] int16
    source_index: np.ndarray  # [W] int32, the input point or triangle that each came from
    to_input: np.ndarray  # [4, 4] float64, from working to input coordinates
    is_mesh: bool
    input_superpoint: np.ndarray  # [N] int16, -1 for ground and where the coordinates are not finite
    seen: np.ndarray  # [S] bool, false where no view showed the superpoint
    cameras: np.ndarray  # [V, 4, 4] float32
    groups: np.ndarray  # [G, S] bool, overlapping
    group_score: np.ndarray  # [G] float32 in 0..1
    superpoint_part: np.ndarray  # [S] int16 in 0..P-1
    part_group: np.ndarray  # [P] int16, the group that each part was cut from
    up_is_known: bool = True  # false where neither the user nor the format said, and y was assumed
    # [G] int16, what a trained model calls each of its groups, -1 for no name; else empty
    group_name: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int16))
    # [3, S] int16, the coarse, medium and fine parts, each within one of the level before; else empty
    levels: np.ndarray = field(default_factory=no_levels)

    @property
    def part_score(self) -> np.ndarray:
        """[P] float32 in 0..1: how sure each part's outline is."""
        return self.group_score[self.part_group]

    @property
    def area(self) -> np.ndarray:
        """[S] float32, in working points."""
        return np.bincount(self.superpoint, minlength=len(self.seen)).astype(np.float32)

    @property
    def has_levels(self) -> bool:
        """Whether another cut may be chosen. None may once the parts were edited."""
        return len(self.levels) > 0 and np.array_equal(self.levels[1], self.superpoint_part)

    def level(self, granularity: Granularity) -> np.ndarray:
        """[S]: the parts at that level, or the only ones."""
        return self.levels[GRANULARITIES.index(granularity)] if self.has_levels else self.superpoint_part

    def scores_of(self, part: np.ndarray) -> np.ndarray:
        """[P] float32 in 0..1, for any cut [S]."""
        if np.array_equal(part, self.superpoint_part):
            return self.part_score
        return best_scores(part, self.groups, self.group_score, self.area)

    @property
    def point_part(self) -> np.ndarray:
        """[W] int16: the part of each working point."""
        return self.superpoint_part[self.superpoint]

    def with_parts(self, superpoint_part: np.ndarray, score: np.ndarray) -> "Segmentation":
        """Cut into other parts, with these scores [P]. Each is also a group, after the present ones."""
        parts = np.arange(len(score), dtype=np.int16)
        return replace(
            self,
            groups=np.concatenate([self.groups, superpoint_part == parts[:, None]]),
            group_score=np.concatenate([self.group_score, score]),
            superpoint_part=superpoint_part,
            part_group=parts + len(self.groups),
        )


@dataclass(frozen=True)
class Naming:
    """Names for the parts of one segmentation."""

    names: tuple[str, ...]  # the part names asked for; may be empty
    part_name: np.ndarray  # [P] int16, index into names, -1 for none
    part_score: np.ndarray  # [P] float32 in 0..1, the confidence of each part with its name
    # [F, D] float16, image features summed over each fine part; may be empty
    features: np.ndarray = field(default_factory=lambda: np.zeros((0, 0), np.float16))
    features_key: str = ""  # identifies the model and settings behind the features

    @property
    def confidence(self) -> float:
        """The mean confidence of the named parts, or with no names asked for, of all."""
        scores = self.part_score[self.part_name >= 0] if self.names else self.part_score
        return float(scores.mean()) if len(scores) else 0.0


@dataclass(frozen=True)
class Recut:
    """Other parts for a segmentation's superpoints, after a granularity, names or examples.

    It is stored with their naming.
    """

    recut_part: np.ndarray  # [S] int16 in 0..P-1
    recut_score: np.ndarray  # [P] float32 in 0..1
    moved_triangle: np.ndarray  # [M] int32, those on which another part is now the commonest
    moved_to: np.ndarray  # [M] int16, a superpoint of that part

    def applied_to(self, machine: Segmentation) -> Segmentation:
        input_superpoint = machine.input_superpoint.copy()
        input_superpoint[self.moved_triangle] = self.moved_to
        return replace(
            machine.with_parts(self.recut_part, self.recut_score), input_superpoint=input_superpoint
        )


@dataclass(frozen=True)
class LabelledShape:
    """Labels for every input point, or every triangle of a mesh, in the input's order."""

    segmentation: Segmentation
    naming: Naming
    first_cut: Segmentation | None = None  # if it was re-cut; the naming's features are of this

    @classmethod
    def of(cls, machine: Segmentation, naming: Naming, recut: Recut | None) -> "LabelledShape":
        return cls(recut.applied_to(machine), naming, machine) if recut else cls(machine, naming)

    @property
    def part_names(self) -> tuple[str, ...]:
        return self.naming.names

    @property
    def instance_seg(self) -> np.ndarray:
        """[N] int32: the part, from 0; -1 only for ground and where the coordinates are not finite."""
        return self._per_input(self.segmentation.superpoint_part, -1).astype(np.int32)

    @property
    def semantic_seg(self) -> np.ndarray:
        """[N] int32: index into `part_names`, -1 for none."""
        return self._per_input(self.naming.part_name[self.segmentation.superpoint_part], -1).astype(np.int32)

    @property
    def filled_in(self) -> np.ndarray:
        """[N] bool: no view showed this place, so its label came from its neighbours."""
        return self._per_input(~self.segmentation.seen, False)

    @property
    def instance_name(self) -> list[str | None]:
        """The name of each part, or None."""
        return [self.part_names[index] if index >= 0 else None for index in self.naming.part_name]

    @property
    def instance_score(self) -> np.ndarray:
        """[P] float32 in 0..1: the confidence of each part."""
        return self.naming.part_score

    @property
    def confidence(self) -> float:
        return self.naming.confidence

    def _per_input(self, per_superpoint: np.ndarray, missing: int) -> np.ndarray:
        # Superpoint -1 picks the appended value.
        table = np.append(per_superpoint, np.array(missing, per_superpoint.dtype))
        return table[self.segmentation.input_superpoint]
