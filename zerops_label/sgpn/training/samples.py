"""One shape as a training step sees it: changed a little, with a few queries on every part."""

from typing import Generic, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from zerops_label.sgpn.cloud import Array, Cloud, make_cloud
from zerops_label.sgpn.losses import Targets
from zerops_label.sgpn.nearest import nearest
from zerops_label.sgpn.training.shapes import LabelledCloud
from zerops_label.shapes.sampling import GREY, unit_sphere

QUERIES = 768
_SURROUNDINGS = 0.025  # radii
_STRETCH = 0.2  # the most, as a logarithm, along each axis
_HEADING, _TILT = 15, 4  # degrees
_NOISE = 0.003  # radii
_SHIFT = 0.03
_SPARSEST = 2000  # points


class Sample(NamedTuple, Generic[Array]):
    cloud: Cloud[Array]
    targets: Targets[Array]


def shuffled(shape: LabelledCloud, count: int, rng: np.random.Generator) -> LabelledCloud:
    """At most `count` of its points, in the unit sphere."""
    shape = shape.take(rng.permutation(len(shape.points))[:count])
    return shape._replace(points=_in_unit_sphere(shape.points))


def augmented(shape: LabelledCloud, rng: np.random.Generator, any_heading: bool) -> LabelledCloud:
    """Never mirrored, since a name may tell left from right."""
    if rng.random() < 0.1 and len(shape.points) > _SPARSEST:
        shape = shape.take(np.arange(rng.integers(_SPARSEST, len(shape.points))))
    angles = rng.uniform(-1, 1, 3) * (180 if any_heading else _HEADING, _TILT, _TILT)
    turn = Rotation.from_euler("yxz", angles, degrees=True).as_matrix()
    stretch = np.exp(rng.uniform(-_STRETCH, _STRETCH, (3, 1)))
    points = _in_unit_sphere(shape.points @ (stretch * turn).astype(np.float32))
    points += rng.uniform(-_SHIFT, _SHIFT, 3).astype(np.float32)
    if rng.random() < 0.3:
        points += rng.standard_normal(points.shape, np.float32) * np.float32(rng.uniform(0, _NOISE))
    return shape._replace(points=points, colours=_recoloured(shape.colours, rng))


def make_sample(
    shape: LabelledCloud, category: int, rng: np.random.Generator, queries: int = QUERIES
) -> Sample[np.ndarray]:
    """Parts count nearly alike in the similarity loss, as in PartNet's.

    The semantic weights undo some of the draw's favour, under which rare classes would take too many points.
    """
    drawn = _draw_queries(shape, queries, rng)
    part, semantic, trust = shape.part[drawn], shape.semantic[drawn], shape.trust[drawn]
    part_weight = (part >= 0) * trust / np.bincount(part + 1)[part + 1] ** 0.5
    semantic_weight = trust * np.bincount(semantic)[semantic] ** 0.2
    targets = Targets(part, semantic, part_weight.astype(np.float32), semantic_weight.astype(np.float32))
    return Sample(make_cloud(shape.points, shape.colours, category, drawn), targets)


def _draw_queries(shape: LabelledCloud, count: int, rng: np.random.Generator) -> np.ndarray:
    """Small parts get more than their share, and so do their surroundings, or they would swell."""
    sizes = np.bincount(shape.part + 1)[shape.part + 1]
    around = count // 3
    luck = rng.exponential(size=len(sizes)) * np.sqrt(sizes)
    drawn = np.resize(np.argpartition(luck, min(count - around, len(luck)) - 1), count - around)
    near = shape.points[rng.choice(len(sizes), around, p=1 / sizes / (1 / sizes).sum())]
    return np.append(drawn, nearest(shape.points, near + rng.normal(0, _SURROUNDINGS, near.shape), 1)[1])


def _in_unit_sphere(points: np.ndarray) -> np.ndarray:
    centre, radius = unit_sphere(points)
    return ((points - centre) / radius).astype(np.float32)


def _recoloured(colours: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A few shapes are soonest told apart by their colours, which says nothing of the next one."""
    chance = rng.random()
    if chance < 0.25:
        return np.full(colours.shape, GREY)
    if chance < 0.4:
        colours = 255 - colours
    gain, lift = rng.uniform(0.6, 1.3, 3).astype(np.float32), np.float32(rng.uniform(-40, 40))
    return (colours[:, rng.permutation(3)] * gain + lift).clip(0, 255)
