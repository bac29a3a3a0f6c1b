"""The examples as point clouds, with the labels that they were built with."""

from dataclasses import dataclass

import numpy as np
import trimesh

from zerops_label.examples.objects import Example, build_examples
from zerops_label.examples.solids import joined_surface

CLOUD_POINTS = 30_000


@dataclass(frozen=True)
class ExampleCloud:
    category: str
    part_names: tuple[str, ...]
    points: np.ndarray  # [N, 3] float32, on the visible surface, shuffled, y up
    colours: np.ndarray  # [N, 3] uint8
    semantic_seg: np.ndarray  # [N] int32, index into part_names
    instance_seg: np.ndarray  # [N] int32, from 0


def example_clouds() -> list[ExampleCloud]:
    return [sample_cloud(example) for example in build_examples()]


def sample_cloud(example: Example, names: tuple[str, ...] = ()) -> ExampleCloud:
    solids = [solid for part in example.parts for solid in part.solids]
    surface = joined_surface(solids)
    face_solid = np.repeat(np.arange(len(solids)), [len(solid.surface.faces) for solid in solids])
    solid_part = np.repeat(np.arange(len(example.parts)), [len(part.solids) for part in example.parts])

    # Twice as many as needed, since those buried in another solid are dropped.
    points, faces = trimesh.sample.sample_surface(surface, 2 * CLOUD_POINTS, seed=0)
    points, point_solid = np.asarray(points), face_solid[faces]
    visible = np.ones(len(points), bool)
    for number, solid in enumerate(solids):
        low, high = solid.surface.bounds
        near = np.flatnonzero((point_solid != number) & ((points > low) & (points < high)).all(axis=1))
        visible[near[solid.contains(points[near])]] = False
    kept = np.flatnonzero(visible)[:CLOUD_POINTS]
    points, instance = points[kept], solid_part[point_solid[kept]].astype(np.int32)

    colours = np.empty((len(points), 3), np.uint8)
    for number, part in enumerate(example.parts):
        colours[instance == number] = part.material.colour_at(points[instance == number])
    names = names or example.part_names
    part_name = np.array([names.index(part.name) for part in example.parts], np.int32)
    return ExampleCloud(
        example.category, names, points.astype(np.float32), colours, part_name[instance], instance
    )
