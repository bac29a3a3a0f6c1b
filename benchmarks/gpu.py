"""Times labelling on a GPU, and checks it against the CPU.

python -m benchmarks.gpu [SHAPES] [--seeded] [--paper]
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torchvision.ops import box_iou

from benchmarks.seeded_models import seeded_paper_settings, seeded_settings
from zerops_label import Labeller, Settings, preset_settings
from zerops_label.actors.actor import SHAPES_AT_ONCE
from zerops_label.cores import running_ahead
from zerops_label.editing.editor import Editor
from zerops_label.editing.edits import Click, Outline
from zerops_label.examples import write_examples
from zerops_label.inputs import find_shapes
from zerops_label.labels import Segmentation
from zerops_label.models.sam import load_sam
from zerops_label.models.siglip import Siglip
from zerops_label.segment.paper.view import PointView
from zerops_label.shapes.readers import read_shape
from zerops_label.shapes.sampling import sample_shape
from zerops_label.shapes.shape import Mesh, Shape
from zerops_label.shapes.surface import fit_surface
from zerops_label.views.cameras import fit_cameras, view_directions
from zerops_label.views.render import render

CATEGORY, PARTS = "Teapot", ("body", "handle", "lid", "spout")
REPEATS = 3
LEAST_AGREEMENT = 0.9  # of the two devices in float32


def agreement(first: np.ndarray, second: np.ndarray) -> float:
    """The share of points whose part lies on its best match in the other labelling, the worse way round."""
    table = np.zeros((first.max() + 1, second.max() + 1))
    np.add.at(table, (first, second), 1)
    return min(table.max(axis=0).sum(), table.max(axis=1).sum()) / len(first)


def in_float32(settings: Settings, device: str) -> Labeller:
    labeller = Labeller(settings, device=device)
    labeller.hardware = replace(labeller.hardware, dtype=torch.float32, int8=False)
    return labeller


def stage_outputs(labeller: Labeller, shape: Shape) -> list[torch.Tensor]:
    """Each pixel's point, the masks of fixed clicks, and the patch features."""
    settings, hardware = labeller.settings, labeller.hardware
    sample = sample_shape(shape, settings.segment.points, None)
    surface = fit_surface(sample.points, sample.colours, torch.get_num_threads())
    cameras = fit_cameras(torch.as_tensor(surface.points, device=hardware.device), view_directions(4))
    views = render(surface, cameras, settings.segment.image_size, len(cameras))
    shown = views.point >= 0
    clicks = torch.linspace(0.3, 0.7, 16, device=hardware.device).view(1, 8, 2).expand(len(views), -1, -1)
    sam = load_sam(settings.segment.sam, settings.segment.image_size, hardware, labeller.timer)
    masks = sam.masks(sam.encode(views.images, shown), clicks[:, :, None])
    inside = (masks.logits[masks.row] > 0) & shown[:, 2::4, 2::4, None]
    patches = Siglip(settings.naming.model, hardware).embed_patches(views.images)
    return [views.point.cpu(), inside.cpu(), patches.cpu()]


def lift_marks(labeller: Labeller, segmentation: Segmentation) -> np.ndarray:
    """[marks, S]: what a reviewer's outline and click in each of three views would take."""
    editor = Editor(labeller.settings.segment.sam)
    editor._hardware = labeller.hardware
    lifter, square = editor.lifter(segmentation), ((0.3, 0.3), (0.6, 0.3), (0.6, 0.6), (0.3, 0.6))
    marks = [mark for view in (2, 5, 8) for mark in (Outline(view, square), Click(view, (0.5, 0.5)))]
    return np.stack([lifter.lift(mark) for mark in marks])


def time_review(labeller: Labeller, shapes: list[Shape]) -> None:
    labelled = [labeller.label(shape, PARTS) for shape in shapes]
    examples = [labeller.learn(shape)[0] for shape in labelled]
    labeller.rename(labelled[0], examples=examples)
    start = time.perf_counter()
    for shape in labelled:
        labeller.rename(shape, examples=examples)
    seconds = (time.perf_counter() - start) / len(shapes)
    print(f"  renaming after {len(examples)} examples {seconds:.2f} s a shape")
    start = time.perf_counter()
    for shape in labelled:
        lift_marks(labeller, shape.segmentation)
    seconds = (time.perf_counter() - start) / len(shapes)
    print(f"  six of a reviewer's marks {seconds:.2f} s a shape, loading SAM each time")


def compare(cpu: Labeller, gpu: Labeller, shapes: list[Shape]) -> dict[str, float]:
    """The worst agreement at each stage, where 1 is equal."""
    rows, teacher = [], cpu.label(shapes[-1], PARTS)
    for shape in shapes:
        (points, masks, patches), found = stage_outputs(cpu, shape), stage_outputs(gpu, shape)
        wanted, labelled = cpu.label(shape, PARTS), gpu.label(shape, PARTS)
        lifted = [lift_marks(labeller, wanted.segmentation) for labeller in (cpu, gpu)]
        taught = [each.rename(wanted, examples=each.learn(teacher)).semantic_seg for each in (cpu, gpu)]
        rows.append(
            {
                "pixels with the same point": (points == found[0])[points >= 0].float().mean(),
                "IoU of the masks": (masks & found[1]).sum() / (masks | found[1]).sum(),
                "cosine of the patch features": (patches * found[2]).sum(dim=-1).mean(),
                "IoU of the lifted marks": (lifted[0] & lifted[1]).sum() / (lifted[0] | lifted[1]).sum(),
                "names after an example": (taught[0] == taught[1]).mean(),
                "points in the same part": agreement(
                    wanted.segmentation.point_part, labelled.segmentation.point_part
                ),
            }
        )
    return {measure: min(float(row[measure]) for row in rows) for measure in rows[0]}


def compare_paper(cpu: Labeller, gpu: Labeller, shapes: list[Shape]) -> dict[str, float]:
    """One view's masks and boxes, and the parts from one start view. ViT-H takes long on a CPU."""
    (points, masks, boxes, part), found = (paper_outputs(each, shapes[0]) for each in (cpu, gpu))
    return {
        "pixels with the same point": float((points == found[0])[points >= 0].float().mean()),
        "IoU of the masks": float((masks & found[1]).sum() / (masks | found[1]).sum()),
        "IoU with the nearest box": float(box_iou(boxes, found[2]).amax(dim=1).mean()),
        "points in the same part": agreement(part, found[3]),
    }


def paper_outputs(labeller: Labeller, shape: Shape) -> tuple:
    labeller.settings = labeller.settings.with_options(start_views=1, extension=False)
    part = labeller.segment(shape).point_part
    _, surface, views = labeller._latest
    view = PointView(labeller._sam, labeller.settings.segment.sam_size, views[:1], surface)
    masks = view.logits(view.prompt(np.arange(32).reshape(8, 4) * 100)) > 0
    boxes = labeller._namer._detector.detect(views.images[:1], PARTS, 0)[0].boxes
    return views.point.cpu(), masks.cpu(), boxes.cpu(), part


def time_stages(labeller: Labeller, shapes: list[Shape]) -> None:
    labeller.label(shapes[0], PARTS, category=CATEGORY)
    labeller.timer.take()
    count = len(shapes) * REPEATS
    for shape in stretched(shapes, 0.7):
        labeller.label(shape, PARTS, category=CATEGORY)
    seconds = Counter(labeller.timer.take())
    for stage, total in [*seconds.items(), ("total", seconds.total())]:
        print(f"  {stage:10} {total / count:.3f} s a shape")

    start = time.perf_counter()
    with ThreadPoolExecutor(1) as beside:
        for prepared in running_ahead(beside, labeller.prepare, stretched(shapes, 0.72), SHAPES_AT_ONCE):
            labeller.name(labeller.segment(prepared.result()), PARTS, category=CATEGORY)
    print(f"  preparing the next meanwhile, as an actor does: {(time.perf_counter() - start) / count:.3f}")
    print(f"  peak GPU memory {torch.cuda.max_memory_allocated() / 1e9:.1f} GB")


def stretched(shapes: list[Shape], least: float) -> list[Shape]:
    """Each anew each time, or kernels that were planned for one shape would flatter the next."""
    result = []
    for shape, stretch in zip(shapes * REPEATS, np.linspace(least, 1.3, len(shapes) * REPEATS), strict=True):
        field = "vertices" if isinstance(shape, Mesh) else "points"
        result.append(replace(shape, **{field: getattr(shape, field) * [1, stretch, 1]}))
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="?", type=Path, help="default: the bundled examples")
    parser.add_argument("--seeded", action="store_true", help="seeded weights: the labels mean nothing")
    parser.add_argument("--paper", action="store_true", help="the preset paper")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        settings = preset_settings("paper" if options.paper else "fast")
        if options.seeded:
            settings = (seeded_paper_settings if options.paper else seeded_settings)(Path(scratch))
        folder = options.shapes or write_examples(Path(scratch, "examples")).parent
        sources = find_shapes([folder], category=None, by_folder=False)
        shapes = [read_shape(source.path, source.row) for source in sources]

        gpu = Labeller(settings, device="cuda")
        print(f"{torch.cuda.get_device_name()}, {gpu.hardware.dtype}, {torch.get_num_threads()} CPU threads")
        time_stages(gpu, shapes)
        if not options.paper:
            time_review(gpu, shapes)

        torch.backends.cudnn.allow_tf32 = False
        cpu = in_float32(settings, "cpu")
        against = compare_paper if options.paper else compare
        exact, usual = against(cpu, in_float32(settings, "cuda"), shapes), against(cpu, gpu, shapes)
    print(f"Against the CPU in float32, worst shape: the GPU in float32, and in {gpu.hardware.dtype}")
    for measure in exact:
        print(f"  {measure:30} {exact[measure]:.4f} {usual[measure]:.4f}")
    return int(min(exact.values()) < LEAST_AGREEMENT)


if __name__ == "__main__":
    sys.exit(main())
