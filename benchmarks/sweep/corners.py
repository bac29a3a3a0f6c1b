"""The corners that tend to be slow: starting, huge shapes, and the report of many."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from playwright.sync_api import sync_playwright

from benchmarks.measured import measure, seconds_of
from benchmarks.repeated_run import repeat_run
from benchmarks.servers.chromium import launch_chromium
from benchmarks.sweep.growth import command
from benchmarks.sweep.rings import CATEGORY, Size, write_rings
from zerops_label.runs import RunFolder

_TURNS = 3
_IMPORT = [sys.executable, "-c", "import torch, transformers"]
_REPORTED = 10_000


def report_start(scratch: Path) -> None:
    """Start-up is the whole command, less the same labelling in a process that has done it before."""
    [file] = write_rings(scratch / "one", Size())
    imports, runs = [], []
    for turn in range(_TURNS):
        imports.append(seconds_of(lambda: subprocess.run(_IMPORT, check=True)))
        runs.append(_run_one(file, scratch / f"start-{turn}"))
    imported, whole, labelling = median(imports), median(runs), _in_python(file)[0]["label"]
    print(f"Importing torch and transformers: {imported:.1f} s. `run` on one shape: {whole:.1f} s.")
    print(
        f"Less {labelling:.1f} s of labelling, start-up is {(whole - labelling) / imported:.2f}x the import"
    )


def report_huge(scratch: Path) -> None:
    sizes = {
        "100,000 points.ply": Size(),
        "10 million points.ply": Size(points=10**7),
        "2 million faces.ply": Size(faces=2 * 10**6),
        "2 million faces.stl": Size(faces=2 * 10**6),  # loose triangles, with six times the vertices
    }
    usual: dict[str, float] = {}
    for title, size in sizes.items():
        [file] = write_rings(scratch / title, size, title)
        timed, peak = _in_python(file)
        timed["run"] = _run_one(file, scratch / title / "run")
        usual, read = usual or timed, timed.pop("read")
        shares = [f"{key} {value:.1f} s, {(value - read) / usual[key]:.2f}x" for key, value in timed.items()]
        print(
            f"{title}: reading {read:.2f} s; {'; '.join(shares)} without it; {peak / 1e9:.1f} GB", flush=True
        )


def report_page(scratch: Path) -> None:
    [file] = write_rings(scratch / "reported", Size())
    _run_one(file, scratch / "reported/run")
    with sync_playwright() as playwright, launch_chromium(playwright) as browser:
        for count in (_REPORTED // 100, _REPORTED):
            repeat_run(RunFolder.open(scratch / "reported/run"), count, run := scratch / f"reported/{count}")
            first, again = command("report", run), command("report", run)
            os.sync()  # or the browser would wait behind the report's writes
            page, start = browser.new_page(), time.monotonic()
            page.goto((run / "report/index.html").as_uri())
            listed = time.monotonic() - start
            page.wait_for_selector(".card[data-state=drawn]")
            print(
                f"{count:,} shapes: written in {first.seconds:.1f} s, and again in {again.seconds:.1f} s. "
                f"The page lists them in {listed:.2f} s, with a picture at {time.monotonic() - start:.2f} s."
            )
            page.close()
            shutil.rmtree(run)


def _run_one(file: Path, out: Path) -> float:
    options = "--parts", ",".join(Size().names), "--category", CATEGORY, "--device", "cpu"
    return command("run", file, "--out", out, *options).seconds


def _in_python(file: Path) -> tuple[dict[str, float], int]:
    api = measure("benchmarks.sweep.api", "label", file)
    return json.loads(api.output.splitlines()[-1]), api.peak
