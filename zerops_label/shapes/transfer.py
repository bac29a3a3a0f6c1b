"""The way back from the working points to every input point or triangle."""

from dataclasses import replace

import numpy as np

from zerops_label.labels import Segmentation
from zerops_label.shapes.sampling import Sample, finite_rows
from zerops_label.shapes.shape import Mesh, Shape
from zerops_label.shapes.surface import Surface

_CHUNK = 1 << 20


def input_superpoints(
    shape: Shape,
    sample: Sample,
    surface: Surface,
    superpoint: np.ndarray,
    superpoint_part: np.ndarray,
    threads: int,
) -> np.ndarray:
    """[N] int16: the superpoint of each input point or triangle, -1 where it is not finite."""
    count = len(shape.faces if isinstance(shape, Mesh) else shape.points)
    result = np.full(count, -1, np.int16)
    # A large triangle holds working points of several parts. Those of its commonest part are written last.
    pair = sample.source_index.astype(np.int64) << 16 | superpoint_part[superpoint]
    _, which, times = np.unique(pair, return_inverse=True, return_counts=True)
    order = times[which].argsort(kind="stable")
    result[sample.source_index[order]] = superpoint[order]

    for start in range(0, count, _CHUNK):
        rest = start + np.flatnonzero(result[start : start + _CHUNK] < 0)
        places = (
            shape.vertices[shape.faces[rest]].mean(axis=1) if isinstance(shape, Mesh) else shape.points[rest]
        )
        finite = finite_rows(places)
        # Past this, a squared distance would overflow and find no neighbour.
        working = sample.to_working(places[finite]).clip(-1e6, 1e6)
        result[rest[finite]] = superpoint[surface.tree.query(working, workers=threads)[1]]
    return result


def without_empty_parts(segmentation: Segmentation) -> Segmentation:
    """A part that wins no triangle, such as a print on a large face, joins the parts of its triangles."""
    if not segmentation.is_mesh:
        return segmentation
    part = segmentation.superpoint_part
    beneath = np.empty_like(part)
    beneath[segmentation.superpoint] = part[segmentation.input_superpoint[segmentation.source_index]]
    used = part[segmentation.input_superpoint[segmentation.input_superpoint >= 0]]
    kept, renumbered = np.unique(np.where(np.isin(part, used), part, beneath), return_inverse=True)
    return replace(
        segmentation, superpoint_part=renumbered.astype(np.int16), part_group=segmentation.part_group[kept]
    )
