"""Heaps of coloured rings, with any number of points, triangles and parts. Nothing was tuned on them."""

import json
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

CATEGORY = "Mobile"
_COLOURS = ("red", "green", "blue", "grey", "pink", "brown", "black", "gold", "teal", "white")
NAMES = [f"{colour} {thing}" for thing, colour in product(("ring", "hoop", "loop", "band"), _COLOURS)]


@dataclass(frozen=True)
class Size:
    shapes: int = 1
    points: int = 100_000
    faces: int = 0  # none, for a cloud
    parts: int = 10

    @property
    def names(self) -> list[str]:
        return NAMES[: self.parts * 2 // 5]


class Rings:
    def __init__(self, seed: int, parts: int) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._centres = rng.uniform(-1, 1, (parts, 3)) * parts ** (1 / 3) / 2
        self._turns, self._radii = Rotation.random(parts, rng).as_matrix(), rng.uniform(0.3, 0.6, parts)
        self._colours = rng.integers(256, size=(parts, 3), dtype=np.uint8)

    def cloud(self, points: int) -> tuple[trimesh.PointCloud, np.ndarray]:
        """With each point's part."""
        each = points // len(self._radii)
        places = np.concatenate([self._on(n, *self._rng.random((2, each))) for n in range(len(self._radii))])
        order = self._rng.permutation(len(places))
        return trimesh.PointCloud(places[order], self._colours[order // each]), order // each

    def mesh(self, faces: int) -> tuple[trimesh.Trimesh, np.ndarray]:
        """With each triangle's part."""
        parts = len(self._radii)
        side = round((faces / parts / 2) ** 0.5)
        grid = np.arange(side * side).reshape(side, side)
        a, b, c, d = (np.roll(grid, step, (0, 1)).ravel() for step in ((0, 0), (1, 0), (1, 1), (0, 1)))
        triangles = np.column_stack([a, b, c, a, c, d]).reshape(-1, 3)
        mesh = trimesh.Trimesh(
            np.concatenate([self._on(n, a // side / side, a % side / side) for n in range(parts)]),
            np.concatenate([triangles + n * grid.size for n in range(parts)]),
            vertex_colors=self._colours.repeat(grid.size, axis=0),
            process=False,
        )
        return mesh, np.arange(parts).repeat(len(triangles))

    def _on(self, part: int, around: np.ndarray, across: np.ndarray) -> np.ndarray:
        circle, tube = np.exp(2j * np.pi * around), 0.3 * np.exp(2j * np.pi * across)
        places = np.column_stack([(1 + tube.real) * circle.real, (1 + tube.real) * circle.imag, tube.imag])
        return places * self._radii[part] @ self._turns[part] + self._centres[part]


def write_rings(folder: Path, size: Size, name: str = "pc.ply") -> list[Path]:
    """As a labelled folder. Returns the shapes' files."""
    files = []
    for seed in range(size.shapes):
        rings = Rings(seed, size.parts)
        shape, part = rings.mesh(size.faces) if size.faces else rings.cloud(size.points)
        files.append(file := folder / CATEGORY / f"{seed:04d}" / name)
        file.parent.mkdir(parents=True)
        shape.export(file)
        labels = {"semantic_seg": part % len(size.names), "instance_seg": part}
        np.savez(file.with_name("label.npz"), **{key: each.astype(np.int32) for key, each in labels.items()})
    (folder / "parts.json").write_text(json.dumps({CATEGORY: size.names}))
    return files
