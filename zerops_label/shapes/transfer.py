"""The way back from the working points to every input point or triangle."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from zerops_label.cuts import commonest
from zerops_label.labels import Segmentation, no_levels
from zerops_label.shapes.sampling import Sample, finite_rows
from zerops_label.shapes.shape import Mesh, Shape, count_labels

_CHUNK = 1 << 18
_MANY = 1_000_000
_CELLS = 512  # across the unit sphere: about one pixel of a view each


def input_superpoints(
    shape: Shape,
    sample: Sample,
    superpoint: np.ndarray,
    cuts: np.ndarray,  # [L, S], each within the one before
    nearest_superpoint: Callable[[np.ndarray], np.ndarray],  # to places in working coordinates
) -> np.ndarray:
    """[N] int16: the superpoint of each input point or triangle, -1 where it is not finite."""
    count = count_labels(shape)
    result = np.full(count, -1, np.int16)
    if isinstance(shape, Mesh):
        _vote(result, sample.source_index, superpoint, cuts)
    else:
        result[sample.source_index] = superpoint

    def nearest(working: np.ndarray) -> np.ndarray:
        # Past this, a squared distance would overflow and find no neighbour.
        return nearest_superpoint(working.clip(-1e6, 1e6))

    look_up = nearest if count < _MANY else _once_a_cell(nearest)
    for start in range(0, count, _CHUNK):
        rest = start + np.flatnonzero(result[start : start + _CHUNK] < 0)
        if isinstance(shape, Mesh):
            places = shape.vertices.take(shape.faces.take(rest, axis=0).T, axis=0).mean(
                axis=0, dtype=np.float64
            )
        else:
            places = shape.points.take(rest, axis=0)
        finite = finite_rows(places)
        result[rest[finite]] = look_up(sample.to_working(places.compress(finite, axis=0)))
    return result


def _vote(result: np.ndarray, source: np.ndarray, superpoint: np.ndarray, cuts: np.ndarray) -> None:
    """A large triangle holds working points of several parts. Those of its commonest are written last."""
    keys = []
    for part in cuts[:, superpoint]:
        _, which, times = np.unique(
            source.astype(np.int64) << 16 | part, return_inverse=True, return_counts=True
        )
        keys.append(times[which])
    order = np.lexsort(keys[::-1])
    result[source[order]] = superpoint[order]


def with_triangles_voted(segmentation: Segmentation, moved: np.ndarray) -> Segmentation:
    """After the superpoints `moved` [S] changed their part, each triangle on them takes its commonest."""
    if not segmentation.is_mesh:
        return segmentation
    source, superpoint = segmentation.source_index, segmentation.superpoint
    touched, result = np.isin(source, source[moved[superpoint]]), segmentation.input_superpoint.copy()
    _vote(result, source[touched], superpoint[touched], segmentation.superpoint_part[None])
    return replace(segmentation, input_superpoint=result)


def with_cut(machine: Segmentation, part: np.ndarray) -> Segmentation:
    """With other parts [S]. Only the triangles of fine parts that they divide are voted on again."""
    fine = machine.level("fine")
    strays = commonest(fine, part, machine.area)[fine] != part
    cut = replace(machine, superpoint_part=part, levels=no_levels())
    return with_triangles_voted(cut, np.isin(fine, fine[strays]))


def _once_a_cell(nearest: Callable[[np.ndarray], np.ndarray]) -> Callable[[np.ndarray], np.ndarray]:
    """`nearest`, asked at the centres of a fine grid, so that a dense scan costs what its surface does."""
    grid = (_CELLS,) * 3
    answers = np.zeros(_CELLS**3, np.int16)  # the superpoint plus one; pages that stay zero take no memory

    def look_up(working: np.ndarray) -> np.ndarray:
        steps = ((working + 1) * (_CELLS / 2)).clip(0, _CELLS - 1).astype(np.int32)
        cell = (steps[:, 0] * _CELLS + steps[:, 1]) * _CELLS + steps[:, 2]
        new = np.unique(cell[answers[cell] == 0])
        answers[new] = nearest((np.column_stack(np.unravel_index(new, grid)) + 0.5) * (2 / _CELLS) - 1) + 1
        return answers[cell] - 1

    return look_up


def without_empty_parts(segmentation: Segmentation) -> Segmentation:
    """A part that wins no triangle, such as a print on a large face, joins the parts of its triangles."""
    if not segmentation.is_mesh:
        return segmentation
    finest, under = segmentation.level("fine"), segmentation.input_superpoint
    beneath = np.empty_like(finest)
    beneath[segmentation.superpoint] = under[segmentation.source_index]
    stand_in = np.where(np.isin(finest, finest[under[under >= 0]]), np.arange(len(finest)), beneath)

    def renumbered(part: np.ndarray) -> np.ndarray:
        return np.unique(part[stand_in], return_inverse=True)[1].astype(np.int16)

    part, levels = segmentation.superpoint_part, segmentation.levels
    return replace(
        segmentation,
        superpoint_part=renumbered(part),
        part_group=segmentation.part_group[np.unique(part[stand_in])],
        levels=np.stack([*map(renumbered, levels)]) if segmentation.has_levels else levels,
    )
