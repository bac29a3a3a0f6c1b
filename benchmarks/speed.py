"""The whole `run` command against stock SAM 2.1, on this machine's CPU.

python -m benchmarks.speed SHAPES --parts-file FILE [--out RUN]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from transformers import Sam2Model, Sam2Processor

from zerops_label import Settings
from zerops_label.inputs import find_shapes
from zerops_label.models.weights import fetch_model
from zerops_label.runs import RunFolder
from zerops_label.shapes.readers import read_shape
from zerops_label.shapes.sampling import sample_shape
from zerops_label.shapes.surface import fit_surface
from zerops_label.views.cameras import fit_cameras, view_directions
from zerops_label.views.render import render

STOCK_VIEWS, STOCK_SIZE, STOCK_PROMPTS = 20, 1024, 256
TIMED_VIEWS = 2  # before our run, and again after it
BATCH_SIZES = (1, 4, 16, 64)


class StockSam:
    """Only the network is timed: no rendering, upscaling of masks, grouping, naming or start-up."""

    def __init__(self, shapes: Path) -> None:
        folder = fetch_model(Settings().segment.sam).folder
        self.model, self.processor = Sam2Model.from_pretrained(folder), Sam2Processor.from_pretrained(folder)
        source = find_shapes([shapes], category=None, by_folder=False)[0]
        sample = sample_shape(read_shape(source.path, source.row), 100_000, None)
        surface = fit_surface(sample.points, sample.colours, 1)
        cameras = fit_cameras(torch.as_tensor(surface.points), view_directions(TIMED_VIEWS))
        self.images = (render(surface, cameras, STOCK_SIZE, 1).images * 255).byte()
        self.clicks = torch.rand(1, STOCK_PROMPTS, 1, 2) * STOCK_SIZE
        # The baseline gets whichever batch size suits this machine best.
        embedding = self.encode(self.images[0])
        self.batch = min(
            BATCH_SIZES, key=lambda batch: self.time_decoding(embedding, max(BATCH_SIZES), batch)
        )

    def encode(self, image: torch.Tensor) -> list[torch.Tensor]:
        return self.model.get_image_embeddings(self.processor(images=image, return_tensors="pt").pixel_values)

    def time_decoding(self, embedding: list[torch.Tensor], prompts: int, batch: int) -> float:
        start = time.perf_counter()
        for clicks in self.clicks[:, :prompts].split(batch, dim=1):
            self.model(image_embeddings=embedding, input_points=clicks, multimask_output=True)
        return time.perf_counter() - start

    def time_views(self) -> list[float]:
        seconds = []
        for image in self.images:
            start = time.perf_counter()
            self.time_decoding(self.encode(image), STOCK_PROMPTS, self.batch)
            seconds.append(time.perf_counter() - start)
        return seconds


@torch.inference_mode()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", type=Path)
    parser.add_argument("--parts-file", type=Path, required=True)
    parser.add_argument("--out", type=Path, help="a new folder to keep the run in")
    options = parser.parse_args()
    if options.out and options.out.exists():
        parser.error(f"{options.out} exists, and a run that is already done would time nothing")
    fetch_model(Settings().naming.model)

    stock = StockSam(options.shapes)
    view_seconds = stock.time_views()
    with tempfile.TemporaryDirectory() as scratch:
        out = options.out or Path(scratch, "run")
        arguments = [options.shapes, "--parts-file", options.parts_file, "--device", "cpu", "--out", out]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "zerops_label", "run", *arguments], check=True)
        seconds = time.perf_counter() - start
        run = RunFolder.open(out)
        shapes, cost = len(run.done()), run.cost()
        stored = sum(path.stat().st_size for path in out.rglob("*.npz"))
    view_seconds += stock.time_views()

    ours, view = seconds / shapes, sum(view_seconds) / len(view_seconds)
    print(f"\nStock SAM, {torch.get_num_threads()} threads, {stock.batch} prompts a batch")
    print("  seconds a view:", *(f"{each:.1f}" for each in view_seconds))
    print(f"  {view * STOCK_VIEWS:.0f} s a shape, {3600 / view / STOCK_VIEWS:.1f} shapes an hour")
    print(f"zerops-label run, {shapes} shapes, start-up included")
    print(f"  {ours:.2f} s a shape, {3600 / ours:.0f} shapes an hour")
    for stage, each in cost.stage_seconds.items():
        print(f"  {stage:12} {each:.2f} s a shape in its actor")
    print(
        f"  {cost.peak_memory / 1e9:.2f} GB at an actor's peak, {stored / shapes / 1e6:.2f} MB stored a shape"
    )
    for views in (STOCK_VIEWS, Settings().segment.views):
        print(f"{view * views / ours:.0f}x stock SAM over {views} views")


if __name__ == "__main__":
    main()
