"""A cloud as the network takes it: each point's features, and who neighbours whom at each level.

The backbone reads a context of fixed size, and answers for any number of queries. So training asks about
a few points of every part, and labelling about all.
"""

from typing import Generic, NamedTuple, TypeVar

import numba
import numpy as np

from zerops_label.sgpn.nearest import nearest
from zerops_label.shapes.farthest import farthest_points
from zerops_label.shapes.planes import fit_normals

Array = TypeVar("Array")  # NumPy's for one shape; torch's, with a leading axis, for a batch
FEATURES = 15
LEVELS = (4096, 1024, 256, 64)  # the context, then the centres; each is the start of the one before
NEIGHBOURS = 16
_NORMAL_NEIGHBOURS = 10
_SOURCES = 3  # the coarser points that a finer one takes its features from


class Cloud(NamedTuple, Generic[Array]):
    category: Array  # [] int64
    context: Array  # [LEVELS[0], FEATURES] float32, beginning with x, y and z
    queries: Array  # [Q, FEATURES]
    neighbours: list[Array]  # for each level of centres, [centres, NEIGHBOURS] int32 into the level before
    sources: list[Array]  # for each level of centres, [finer, 3] int32 into it; the finest are the queries
    shares: list[Array]  # the weights of those, which sum to 1


def make_cloud(
    points: np.ndarray, colours: np.ndarray, category: int, queries: np.ndarray | None = None
) -> Cloud[np.ndarray]:
    """Points [N, 3] float32 in random order, and colours from 0 to 255. `queries` index them; None is all."""
    drawn = np.resize(np.arange(len(points)), LEVELS[0])
    centres = farthest_points(points[: LEVELS[0]], LEVELS[1], 0)
    context = np.concatenate([centres, drawn[LEVELS[1] :]])
    queries = np.arange(len(points)) if queries is None else queries
    needed, place = np.unique(np.concatenate([context, queries]), return_inverse=True)
    around = nearest(points, points[needed], min(_NORMAL_NEIGHBOURS, len(points)))[1]
    features = _features(points, colours.astype(np.float32), fit_normals(points, around), needed, around)[
        place
    ]

    levels = [points[context[:size]] for size in LEVELS]
    neighbours = [nearest(levels[step], levels[step + 1], NEIGHBOURS)[1] for step in range(len(LEVELS) - 1)]
    finer = [points[queries], *levels[1:-1]]
    found = [nearest(coarse, fine, _SOURCES) for coarse, fine in zip(levels[1:], finer, strict=True)]
    closeness = [1 / (distances + np.float32(1e-5)) for distances, _ in found]
    return Cloud(
        np.array(category, np.int64),
        features[: LEVELS[0]],
        features[LEVELS[0] :],
        neighbours,
        [sources for _, sources in found],
        [each / each.sum(axis=1, keepdims=True) for each in closeness],
    )


@numba.njit(cache=True, nogil=True)
def _features(
    points: np.ndarray, colours: np.ndarray, normals: np.ndarray, chosen: np.ndarray, around: np.ndarray
) -> np.ndarray:
    """Place, colour, how far the neighbours lie to one side, and the normal's products, which have no sign.

    Files' own normals are not used: new shapes have none, and would look unlike those trained on.
    """
    features = np.empty((len(chosen), FEATURES), np.float32)
    for row, point in enumerate(chosen):
        reach = 1e-12
        for axis in range(3):
            reach += (points[around[row, -1], axis] - points[point, axis]) ** 2
        for axis in range(3):
            lean = 0.0
            for other in around[row]:
                lean += points[other, axis] - points[point, axis]
            features[row, axis] = points[point, axis]
            features[row, 3 + axis] = colours[point, axis] / 255 - 0.5
            features[row, 6 + axis] = lean / around.shape[1] / np.sqrt(reach)
            features[row, 9 + axis] = normals[row, axis] ** 2 - 1 / 3
            features[row, 12 + axis] = normals[row, axis] * normals[row, axis - 1]
    return features
