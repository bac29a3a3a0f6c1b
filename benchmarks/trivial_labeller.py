"""zerops-label with a trivial labeller in place of the models, to measure and break what is round them.

    python -m benchmarks.trivial_labeller run SHAPES --out RUN ...

Its parts are a cloud's octants. TRIVIAL_SECONDS makes each shape wait so long, as on a GPU.
"""

import os
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np

from zerops_label.cli import main, work
from zerops_label.labels import Naming, Segmentation
from zerops_label.runs.job import Job
from zerops_label.shapes.shape import PointCloud
from zerops_label.timing import StageTimer


class TrivialLabeller:
    def __init__(self, job: Job, seconds: float = 0) -> None:
        self.timer, self._seconds = StageTimer(), seconds
        self.hardware = SimpleNamespace(device=SimpleNamespace(type="none"))

    def prepare(self, shape: PointCloud, category: str) -> PointCloud:
        return shape

    def load(self, *, namer: bool) -> None:
        pass

    def segment(self, shape: PointCloud) -> Segmentation:
        time.sleep(self._seconds)
        octants, part = np.unique((shape.points > 0) @ [1, 2, 4], return_inverse=True)
        part, parts = part.astype(np.int16), np.arange(len(octants), dtype=np.int16)
        return Segmentation(
            points=shape.points.astype(np.float16),
            colours=np.full(shape.points.shape, 128, np.uint8),
            superpoint=part,
            source_index=np.arange(len(part), dtype=np.int32),
            to_input=np.eye(4),
            is_mesh=False,
            input_superpoint=part,
            seen=np.ones(len(parts), bool),
            cameras=np.zeros((0, 4, 4), np.float32),
            groups=np.eye(len(parts), dtype=bool),
            group_score=np.ones(len(parts), np.float32),
            superpoint_part=parts,
            part_group=parts,
        )

    def name_after(
        self, examples: object, segmentation: Segmentation, parts: Sequence[str], **_: object
    ) -> tuple[Naming, None]:
        name = segmentation.part_group % len(parts) if parts else np.full_like(segmentation.part_group, -1)
        return Naming(tuple(parts), name, segmentation.part_score), None


def write_clouds(folder: Path, count: int, points: int = 64) -> None:
    """Small PLY files that all differ, a thousand to a folder."""
    rng = np.random.default_rng(0)
    properties = "".join(f"property float {axis}\n" for axis in "xyz")
    header = f"ply\nformat binary_little_endian 1.0\nelement vertex {points}\n{properties}end_header\n"
    for number in range(count):
        path = folder / f"{number // 1000:04d}" / f"{number:07d}.ply"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(header.encode() + rng.uniform(-1, 1, (points, 3)).astype("<f4").tobytes())


def main_with(labeller: Callable[..., TrivialLabeller]) -> None:
    labeller = partial(labeller, seconds=float(os.environ.get("TRIVIAL_SECONDS", 0)))
    with patch.object(work, "carry_out", partial(work.carry_out, make_pipeline=labeller)):
        main()


if __name__ == "__main__":
    main_with(TrivialLabeller)
