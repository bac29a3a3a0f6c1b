"""Every command and the Python API, at the usual size and at ten times that."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.measured import Measured, measure
from benchmarks.sweep.rings import Size, write_rings
from zerops_label.exporters import FORMATS
from zerops_label.review.form import click_region

command = partial(measure, "zerops_label")


def report_growth(scratch: Path, shapes: int, only: list[str] | None) -> None:
    """A cell is the seconds, and the gigabytes of the largest process."""
    usual, mesh = Size(shapes), Size(shapes, faces=200_000)
    sizes = {
        "usual": usual,
        "points": replace(usual, points=10 * usual.points),
        "parts": replace(usual, parts=10 * usual.parts),
        "shapes": replace(usual, shapes=10 * shapes),
        "mesh": mesh,
        "faces": replace(mesh, faces=10 * mesh.faces),
    }
    columns = {}
    for title, size in sizes.items():
        if not only or title in only:
            columns[title] = dict(_steps(scratch / title, size))
            print(
                f"{title}: {size}:", *(f"{each.seconds:.3g}" for each in columns[title].values()), flush=True
            )
            shutil.rmtree(scratch / title)
    print("| |", " | ".join(columns), "|\n|", "--- | " * (len(columns) + 1))
    for step in next(iter(columns.values()), {}):
        cells = (f"{each[step].seconds:.3g} / {each[step].peak / 1e9:.1f}" for each in columns.values())
        print(f"| `{step}` |", " | ".join(cells), "|")
    demo = command("demo", "--out", scratch / "demo")
    print(f"demo, which has one size: {demo.seconds:.1f} / {demo.peak / 1e9:.1f}")


def _steps(folder: Path, size: Size) -> Iterator[tuple[str, Measured]]:
    inputs, run, model = folder / "inputs", folder / "run", folder / "model"
    files = write_rings(inputs, size)
    yield "generate", command("generate", "--out", folder / "chairs", "--count", size.shapes)
    for step in ("run", "run, all done"):
        yield step, command("run", inputs, "--parts-file", inputs / "parts.json", "--out", run)
    yield "status", command("status", run)
    yield "report", command("report", run)
    yield "eval", command("eval", run, "--truth", inputs)
    for format in FORMATS:
        options = "--format", format, "--split", "100/0/0", "--out", folder / format
        yield f"export {format}", command("export", run, *options)
    yield "train, one epoch", command("train", folder / "partnet", "--out", model, "--epochs", 1)
    yield "run --model", command("run", inputs, "--model", model, "--out", folder / "trained")
    yield "rename --parts", command("rename", run, "--parts", ",".join(size.names[::-1]))
    yield "review push", command("review", "push", run, "--to-file", folder / "tasks")
    yield "review pull", command("review", "pull", run, "--from-file", _review_half(folder / "tasks"))
    yield "rename, after reviews", command("rename", run)
    options = "--names", *size.names, "--run", run, "--export", folder / "partnet"
    api = measure("benchmarks.sweep.api", "calls", files[0], *options)
    for call, seconds in json.loads(api.output.splitlines()[-1]).items():
        yield f"API {call}", replace(api, seconds=seconds)


def _review_half(folder: Path) -> Path:
    """Every other task gets a click, which takes SAM to lift."""
    tasks = json.loads((folder / "tasks.json").read_bytes())[::2]
    for task in tasks:
        regions = task["predictions"][0]["result"]
        click = click_region(regions[0]["value"]["points"][0], task["data"]["names"][0]["value"])
        task["annotations"] = [{"result": [*regions, click]}]
    (file := folder / "reviewed.json").write_text(json.dumps(tasks))
    return file
