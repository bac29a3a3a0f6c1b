"""Moves the noisy and the stray points of a capture onto its surface."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import KDTree

from zerops_label.shapes.planes import Planes, widening_planes

_STRAY_REACH = 2  # times the usual reach of a neighbourhood
_STRAY_THICKNESS = 0.75  # in usual reaches
_FEWEST_STRAYS, _MOST_STRAYS = 0.0005, 0.05  # fewer do no harm, and more are a sparse part of the shape
# Roughness is the share of a neighbourhood's variance that lies along its normal. Curves and thin parts are
# rough too, so noise is read off the flattest neighbourhoods.
_FLATTEST, _NOISY = 0.02, 0.015
_FLATTER, _SMOOTH_ENOUGH = 0.2, 0.07
_THINNINGS = (1, 2, 4, 8, 16)


def find_strays(points: np.ndarray, planes: Planes, reach: np.ndarray, usual_reach: float) -> np.ndarray:
    """[W] bool: far from its neighbours, and not amid them as a point on a wire or a sparse panel is."""
    off_centre = np.square(points - planes.centres).sum(axis=1) > planes.spread
    in_a_haze = planes.thickness > (_STRAY_THICKNESS * usual_reach) ** 2
    stray = (reach > _STRAY_REACH * usual_reach) & (off_centre | in_a_haze)
    return stray & (_FEWEST_STRAYS < stray.mean() < _MOST_STRAYS)


def stand_ins(points: np.ndarray, stray: np.ndarray) -> np.ndarray:
    """[W]: each point itself, or for a stray the nearest that is none."""
    source = np.arange(len(points))
    if stray.any():
        source[stray] = source[~stray][KDTree(points[~stray], balanced_tree=False).query(points[stray])[1]]
    return source


def is_noisy(planes: Planes) -> bool:
    return _roughness(planes, _FLATTEST) > _NOISY


def smoothed(points: np.ndarray, neighbourhoods: Callable[[KDTree], np.ndarray], threads: int) -> np.ndarray:
    """Each point on a plane nearby. The cloud is thinned until a neighbourhood is wider than the noise."""
    order = np.random.default_rng(0).permutation(len(points))
    for thinning in _THINNINGS:
        some = points[np.sort(order[::thinning])]
        tree = KDTree(some, balanced_tree=False, compact_nodes=False)
        _, planes = widening_planes(some, neighbourhoods(tree), 2)
        if _roughness(planes, _FLATTER) < _SMOOTH_ENOUGH:
            break
    nearest = tree.query(points, workers=threads)[1]
    normals = planes.normals[nearest]
    return points - normals * np.einsum("ij,ij->i", points - planes.centres[nearest], normals)[:, None]


def _roughness(planes: Planes, quantile: float) -> float:
    return float(np.quantile(planes.thickness / planes.spread, quantile))
