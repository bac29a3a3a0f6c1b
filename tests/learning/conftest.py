"""Teapots that differ in proportions and heading, with the labels that they were built with."""

import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from zerops_label.examples.clouds import sample_cloud
from zerops_label.examples.objects import teapot

# No word here tells which part is meant, and the body has no name.
NAMES = ("p1", "p2", "p3")


class Teapots:
    names = NAMES

    def __init__(self):
        cloud = sample_cloud(teapot())
        self._cloud = replace(cloud, part_names=NAMES, semantic_seg=cloud.semantic_seg - 1)

    def cloud(self, number):
        rng = np.random.default_rng(number)
        turn = Rotation.from_euler("y", 115 * number, degrees=True)
        return replace(self._cloud, points=turn.apply(self._cloud.points * rng.uniform(0.85, 1.15, 3)))

    def write(self, folder, *numbers, category="Teapot", labels=True):
        for number in numbers:
            cloud, home = self.cloud(number), folder / category / str(number)
            home.mkdir(parents=True)
            trimesh.PointCloud(cloud.points, cloud.colours).export(home / "pc.ply")
            if labels:
                np.savez(home / "label.npz", semantic_seg=cloud.semantic_seg, instance_seg=cloud.instance_seg)
                (folder / "parts.json").write_text(json.dumps({category: NAMES}))
        return folder

    def accuracy(self, shape):
        """The share of the worst name's points that have it. Every teapot's points are in one order."""
        found = np.array([*shape.part_names, None])[shape.semantic_seg]
        return min((found[self._cloud.semantic_seg == at] == name).mean() for at, name in enumerate(NAMES))


@pytest.fixture(scope="session")
def teapots():
    return Teapots()
