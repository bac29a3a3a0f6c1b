"""One shape as a row of every dataset."""

from dataclasses import dataclass, replace

import numpy as np

from zerops_label.datasets.partnet_layout import LEAVES, MASKS, ONE_HOT, SEMANTIC, SOURCES
from zerops_label.errors import ShapeError
from zerops_label.exporters.cloud import Cloud, draw_points, labelled_cloud, way_back
from zerops_label.exporters.frame import Frame
from zerops_label.exporters.partnet.datafile import Chunk
from zerops_label.exporters.partnet.levels import Levels, cuts_of, leaf_ids
from zerops_label.exporters.selection import ExportShape
from zerops_label.exporters.source import read_source
from zerops_label.runs import RunFolder
from zerops_label.shapes.normals import facing_outwards, fitted_normals, triangle_normals
from zerops_label.shapes.sampling import unit_sphere
from zerops_label.shapes.shape import Mesh

SLOTS = 200
_STRAY = 2  # radii from the shape's centre
_SURFACE_POINTS = 100_000  # the most that normals are fitted to


Chunks = dict[str, dict[str, Chunk]]  # kind of file -> dataset -> content


@dataclass(frozen=True)
class LevelRow:
    chunks: Chunks
    instance_leaves: list[list[int]]  # for each of the I parts that have slots, in order
    instance_class: np.ndarray  # [I] int
    instance: np.ndarray  # [N] int16, index into those, -1 for none


@dataclass(frozen=True)
class Row:
    chunks: Chunks  # of the files that all levels share
    leaves: list[int]  # those that have points
    levels: dict[int, LevelRow]


def make_row(run: RunFolder, shape: ExportShape, count: int, levels: Levels) -> Row:
    labelled = shape.labelled
    whole = _without_strays(shape, labelled_cloud(run, shape))
    drawn = draw_points(whole.part, count)
    if len(drawn) < count:
        shape.remarks.append(f"has fewer than {count:,} points, so its points repeat")
    cloud = whole[np.resize(drawn, count)]
    origin, scale = unit_sphere(cloud.points.astype(np.float64))
    frame = replace(Frame.near_input(labelled.segmentation), origin=origin, scale=scale)
    points = frame.apply(cloud.points)
    normals = facing_outwards(points[: len(drawn)], _normals(run, shape, whole, drawn, frame))

    cuts, pts = cuts_of(labelled, levels), Chunk.of(points)
    superpoint = labelled.segmentation.input_superpoint[cloud.source_index]
    leaf = leaf_ids(cuts[levels.own], cuts[levels.written[-1]])[superpoint]
    leaves = {"nor": np.resize(normals, points.shape), "rgb": cloud.colours}
    leaves |= {"opacity": np.ones(count, np.float32), "label": leaf}
    chunks = _compressed({LEAVES: leaves, SOURCES: way_back(shape, cloud, frame)})
    chunks[LEAVES]["pts"] = pts
    rows = {
        level: _level_row(shape, cut.part[superpoint], cut.name, leaf, len(drawn), pts)
        for level, cut in cuts.items()
    }
    return Row(chunks, np.unique(leaf).tolist(), rows)


def _level_row(
    shape: ExportShape, part: np.ndarray, part_name: np.ndarray, leaf: np.ndarray, distinct: int, pts: Chunk
) -> LevelRow:
    instances = _parts_with_slots(shape, np.bincount(part[:distinct], minlength=len(part_name)), part_name)
    number = np.full(len(part_name), -1, np.int16)
    number[instances] = np.arange(len(instances))
    instance, instance_class = number[part], part_name[instances]
    is_other, classes = instance < 0, len(shape.labelled.part_names)
    arrays: dict[str, dict[str, np.ndarray]] = {
        SEMANTIC: {
            "data_num": np.array(distinct, np.int32),
            "label_seg": part_name.astype(np.int32)[part] + 1,
        },
        ONE_HOT: {
            "semseg_one_hot": _one_hot(np.append(instance_class, -1)[instance], classes),
            # PartNet's own script leaves slot 0 empty in a shape that has unlabelled points.
            "insseg_one_hot": _one_hot(np.where(is_other, -1, instance + is_other.any()), SLOTS),
        },
        MASKS: {
            "gt_mask": _one_hot(instance, SLOTS, transposed=True),
            "gt_mask_label": np.pad(instance_class.astype(np.uint8), (0, SLOTS - len(instances))),
            "gt_mask_valid": np.arange(SLOTS) < len(instances),
            "gt_mask_other": is_other,
        },
    }
    chunks = _compressed(arrays)
    chunks[SEMANTIC]["data"] = chunks[ONE_HOT]["pts"] = chunks[MASKS]["pts"] = pts
    leaves, first = np.unique(leaf, return_index=True)
    instance_leaves = [leaves[instance[first] == each].tolist() for each in range(len(instances))]
    return LevelRow(chunks, instance_leaves, instance_class, instance)


def _compressed(arrays: dict[str, dict[str, np.ndarray]]) -> Chunks:
    return {kind: {name: Chunk.of(array) for name, array in named.items()} for kind, named in arrays.items()}


def _without_strays(shape: ExportShape, cloud: Cloud) -> Cloud:
    """Labelling passed over these too. Normalised with them, the shape would shrink to a dot."""
    to_input = shape.labelled.segmentation.to_input
    reach = _STRAY * np.abs(to_input[:3, :3]).max()
    is_near = np.ones(len(cloud), bool)
    for axis, centre in zip(cloud.points.T, to_input[:3, 3], strict=True):
        is_near &= (axis >= centre - reach) & (axis <= centre + reach)
    if is_near.all():
        return cloud
    shape.remarks.append("has stray points far from the rest, which are left out")
    return cloud[np.flatnonzero(is_near)]


def _normals(run: RunFolder, shape: ExportShape, whole: Cloud, drawn: np.ndarray, frame: Frame) -> np.ndarray:
    try:
        if shape.labelled.segmentation.is_mesh and isinstance(mesh := read_source(run, shape), Mesh):
            return triangle_normals(mesh, whole.source_index[drawn]) @ frame.turn
    except ShapeError:
        shape.remarks.append("has normals fitted to its points, as its input is gone or changed")
    surface = whole.points
    if len(surface) > _SURFACE_POINTS:
        surface = surface[np.random.default_rng(0).choice(len(surface), _SURFACE_POINTS, replace=False)]
    return fitted_normals(frame.apply(whole.points[drawn]), frame.apply(surface))


def _parts_with_slots(shape: ExportShape, sizes: np.ndarray, part_name: np.ndarray) -> np.ndarray:
    named = np.flatnonzero((sizes > 0) & (part_name >= 0))
    if len(named) + (len(named) < np.count_nonzero(sizes)) <= SLOTS:
        return named
    remark = f"has too many instances at some level, where all but its {SLOTS - 1} largest are `other`"
    if remark not in shape.remarks:
        shape.remarks.append(remark)
    return np.sort(named[np.argsort(-sizes[named], kind="stable")[: SLOTS - 1]])


def _one_hot(labels: np.ndarray, width: int, transposed: bool = False) -> np.ndarray:
    table = np.zeros((width, len(labels)) if transposed else (len(labels), width), bool)
    labelled = np.flatnonzero(labels >= 0)
    (table.T if transposed else table)[labelled, labels[labelled]] = True
    return table
