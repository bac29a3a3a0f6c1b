"""Any shape as labelled points, and a sample of them that keeps every part."""

from dataclasses import dataclass

import numpy as np

from zerops_label.errors import ShapeError
from zerops_label.exporters.frame import Frame
from zerops_label.exporters.selection import ExportShape
from zerops_label.exporters.source import read_source
from zerops_label.labels import LabelledShape
from zerops_label.runs import RunFolder
from zerops_label.shapes.sampling import GREY
from zerops_label.shapes.shape import PointCloud

_POINTS_FOR_A_SMALL_PART = 16


@dataclass(frozen=True)
class Cloud:
    points: np.ndarray  # [M, 3] float, finite, in the input's frame
    colours: np.ndarray  # [M, 3] uint8
    part: np.ndarray  # [M] int32, always the run's label for `source_index`
    source_index: np.ndarray  # [M] int32, the input point or triangle

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: np.ndarray) -> "Cloud":
        return Cloud(*(array.take(index, axis=0) for array in vars(self).values()))


def labelled_cloud(run: RunFolder, shape: ExportShape) -> Cloud:
    """A cloud's own points, or for a mesh those that the run drew on its surface."""
    if shape.labelled.segmentation.is_mesh:
        return _stored_cloud(shape.labelled)
    try:
        source = read_source(run, shape)
    except ShapeError:
        shape.remarks.append("has the run's rounded copy of its points, as its input is gone or changed")
        return _stored_cloud(shape.labelled)
    assert isinstance(source, PointCloud)
    colours = np.full(source.points.shape, GREY, np.uint8) if source.colours is None else source.colours
    cloud = Cloud(
        source.points, colours, shape.labelled.instance_seg, np.arange(len(colours), dtype=np.int32)
    )
    if cloud.part.min() >= 0:
        return cloud
    shape.remarks.append("has points that are ground or not finite, which are left out")
    return cloud[np.flatnonzero(cloud.part >= 0)]


def way_back(shape: ExportShape, cloud: Cloud, frame: Frame) -> dict[str, np.ndarray]:
    """The arrays that lead from exported points to the input, and say which input that was."""
    return {
        "source_index": cloud.source_index,
        "source_digest": np.array(shape.input_digest or "", "S64"),
        "to_source": frame.to_source,
    }


def draw_points(part: np.ndarray, count: int) -> np.ndarray:
    """At most `count` distinct indices: one of each part, then the rest in shuffled order.

    Parts keep their shares, but a small one is raised to a few points so that it can be learnt.
    """
    sizes = np.bincount(part)
    parts = np.count_nonzero(sizes)
    if parts > count:
        raise ShapeError(f"its {parts:,} parts cannot all be among {count:,} points. Raise --points.")
    rng = np.random.default_rng(0)
    drawn = rng.choice(len(part), min(count, len(part)), replace=False)
    least = np.minimum(sizes, np.clip(count // (2 * parts), 1, _POINTS_FOR_A_SMALL_PART))
    is_short = np.bincount(part[drawn], minlength=len(sizes)) < least
    if is_short.any():
        spare = rng.permutation(np.setdiff1d(np.flatnonzero(is_short[part]), drawn, assume_unique=True))
        drawn = np.concatenate([drawn, spare])
    turn = _turn_within_part(part[drawn])
    priority = np.where(turn < least[part[drawn]], 0, 1).astype(np.int8)
    kept = rng.permutation(priority.argsort(kind="stable")[:count])
    return drawn[kept[(turn[kept] > 0).argsort(kind="stable")]]


def _turn_within_part(part: np.ndarray) -> np.ndarray:
    """How many earlier points have the same part."""
    order = part.astype(np.int16).argsort(kind="stable")
    turn = np.empty(len(part), np.int64)
    turn[order] = np.arange(len(part)) - np.searchsorted(part[order], part[order])
    return turn


def _stored_cloud(labelled: LabelledShape) -> Cloud:
    stored, instance = labelled.segmentation, labelled.instance_seg
    working, source_index = np.arange(len(stored.points)), stored.source_index
    # A part of tiny triangles can have no point on it. A point of its superpoint stands in.
    sizes = np.bincount(instance + 1)[1:]
    for part in np.flatnonzero(
        (sizes > 0) & (np.bincount(instance[source_index], minlength=len(sizes)) == 0)
    ):
        triangle = (instance == part).argmax()
        working = np.append(working, (stored.superpoint == stored.input_superpoint[triangle]).argmax())
        source_index = np.append(source_index, np.int32(triangle))
    points = stored.points.astype(np.float64) @ stored.to_input[:3, :3].T + stored.to_input[:3, 3]
    return Cloud(
        points.take(working, axis=0),
        stored.colours.take(working, axis=0),
        instance[source_index],
        source_index,
    )
