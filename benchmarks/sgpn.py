"""SGPN's speed and memory on the CPU, as ratios within one run.

python -m benchmarks.sgpn labelling MODEL SHAPES    # against the preset fast
python -m benchmarks.sgpn grouping MODEL SHAPES     # against the dense loop
python -m benchmarks.sgpn memory                    # of a training step, against the dense losses

SHAPES has the model's categories as its folders.
"""

import argparse
import json
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

import numpy as np
import psutil

from benchmarks.measured import high_water_mark, measure, seconds_of
from tests.sgpn.dense import dense_group_merging, dense_losses
from zerops_label import Labeller
from zerops_label.examples.chairs import PART_NAMES, random_chair
from zerops_label.examples.clouds import sample_cloud
from zerops_label.inputs import ShapeSource, find_shapes
from zerops_label.models.hardware import choose_hardware
from zerops_label.sgpn import prediction
from zerops_label.sgpn.grouping import group_merging
from zerops_label.sgpn.network import Sgpn, as_batch
from zerops_label.sgpn.stored import read_model
from zerops_label.sgpn.training import learner
from zerops_label.sgpn.training.samples import make_sample
from zerops_label.sgpn.training.shapes import LabelledCloud

RUN_SIZES = (24, 1000)
GROUPED_SHAPES, GROUPED_POINTS = 8, 10_000


def labelling(model: Path, sources: list[ShapeSource]) -> None:
    names = read_model(model).part_table
    fast, trained = Labeller(device="cpu"), Labeller(device="cpu", model=model)
    seconds = np.array(
        [
            (
                seconds_of(partial(fast.label, each.path, names[each.category], category=each.category)),
                seconds_of(partial(trained.label, each.path, category=each.category)),
            )
            for each in [sources[0], *sources]
        ]
    )[1:].mean(axis=0)  # the first loads the models
    print(f"Labeller: {seconds[1]:.3f} s a shape; fast, {seconds[0]:.2f}: {np.divide(*seconds):.0f}x")
    del fast, trained

    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        (work / "parts.json").write_text(json.dumps(names))

        def timed(count: int, *options: object) -> float:
            inputs = Path(tempfile.mkdtemp(dir=work))
            for number, each in enumerate(islice(cycle(sources), count)):
                (inputs / each.category).mkdir(exist_ok=True)
                (inputs / each.category / f"{number}{each.path.suffix}").write_bytes(each.path.read_bytes())
            words = (
                "run",
                inputs,
                "--parts-file",
                work / "parts.json",
                "--out",
                f"{inputs}-run",
                "--device",
                "cpu",
            )
            return measure("zerops_label", *words, *options).seconds

        few, many = RUN_SIZES
        start_up = timed(2)
        with_fast = timed(few)
        for count in RUN_SIZES:
            ours = timed(count, "--model", model)
            theirs = start_up + (with_fast - start_up) * (count - 2) / (few - 2)
            how = "extrapolated from 2 and from 24" if count == many else "measured"
            print(f"run, {count} shapes: {ours:.1f} s; fast, {theirs:.0f} ({how}): {theirs / ours:.0f}x")


def grouping(model: Path, sources: list[ShapeSource]) -> None:
    """On what the model makes of real shapes, with every confident point proposing."""
    labeller, seconds = Labeller(device="cpu", model=model), []

    def both(*inputs: np.ndarray) -> object:
        groups, start = group_merging(*inputs), time.perf_counter()
        dense = dense_group_merging(*inputs)[0]
        seconds.append((time.perf_counter() - start, seconds_of(partial(group_merging, *inputs))))
        agreeing = (dense == groups.group).mean()
        print(f"{seconds[-1][1]:.4f} s; dense, {seconds[-1][0]:.2f}; {agreeing:.2%} of {len(dense):,} agree")
        return groups

    with (
        patch.multiple(prediction, group_merging=both, _MOST_SEEDS=GROUPED_POINTS),
        patch("zerops_label.sgpn.labelling.MOST_SUPERPOINTS", GROUPED_POINTS),
    ):
        for each in sources[:: max(1, len(sources) // GROUPED_SHAPES)]:
            labeller.label(each.path, category=each.category)
    least = min(dense / ours for dense, ours in seconds)
    print(f"{np.divide(*np.sum(seconds, axis=0)):.0f}x in all, and {least:.0f}x at least")


def step_memory(points: int, is_dense: bool) -> int:
    """The bytes that a step on one shape adds to a fresh process, with every point a query."""
    rng, hardware = np.random.default_rng(0), choose_hardware("cpu")
    chair = sample_cloud(random_chair(0), PART_NAMES)
    labels = chair.instance_seg.astype(np.int64), chair.semantic_seg.astype(np.int64) + 1
    cloud = LabelledCloud(chair.points, chair.colours, *labels, np.ones(len(chair.points)))
    small, batch = (as_batch([make_sample(cloud, 0, rng, count)], hardware) for count in (100, points))
    step = learner.Learner(Sgpn("pointnet2", [len(PART_NAMES)]), hardware).step
    with patch.object(learner, "sgpn_losses", dense_losses if is_dense else learner.sgpn_losses):
        step(small, 1e-3, 2)  # so that the libraries' own start counts for neither
        process = psutil.Process()
        Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
        before = process.memory_info().rss
        step(batch, 1e-3, 2)
    return high_water_mark(process) - before


def memory() -> None:
    sizes = {}
    # Else glibc keeps what it has freed, and reuses it unseen.
    with patch.dict("os.environ", MALLOC_MMAP_THRESHOLD_="65536"):
        for case in ((1_000, False), (10_000, False), (100_000, False), (10_000, True)):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                sizes[case] = fresh.submit(step_memory, *case).result()
            print(f"{case[0]:,} points, {'dense' if case[1] else 'ours'}: {sizes[case] / 1e6:,.0f} MB")
    print(f"At 10,000 points, 1/{sizes[10_000, True] / sizes[10_000, False]:.0f} of the dense version's")
    for points in (1_000, 10_000):
        print(f"Ten times {points:,} points take {sizes[10 * points, False] / sizes[points, False]:.1f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["labelling", "grouping", "memory"])
    parser.add_argument("model", type=Path, nargs="?")
    parser.add_argument("shapes", type=Path, nargs="?")
    options = parser.parse_args()
    if options.measure == "memory":
        return memory()
    sources = find_shapes([options.shapes], category=None, by_folder=True)
    {"labelling": labelling, "grouping": grouping}[options.measure](options.model, sources)


if __name__ == "__main__":
    main()
