"""How well SGPN learns, through the commands as a user gives them.

python -m benchmarks.learning seen $DATA ID...           # scored on its training shapes
python -m benchmarks.learning family                     # on generated chairs that it never saw
python -m benchmarks.learning unseen $DATA [--run RUN]   # on real objects that it never saw
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.true_labels import true_run
from zerops_label.cores import allowed_cores
from zerops_label.evaluation.scores import METRICS

FOLDS, LEAST_OBJECTS = 3, 6
FAMILY_SHAPES, UNSEEN_CHAIRS = 200, 100


def command(*words: object, threads: int = allowed_cores()) -> str:
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    line = [sys.executable, "-m", "zerops_label", *map(str, words)]
    done = subprocess.run(line, capture_output=True, text=True, env=environment)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    return done.stdout


def subset(truth: Path, ids: Sequence[str], out: Path) -> Path:
    for id in ids:
        shutil.copytree(truth / id, out / id)
    shutil.copy(truth / "parts.json", out)
    return out


def trained(run: Path, ids: Sequence[str] | None, work: Path, threads: int = allowed_cores()) -> Path:
    """On these shapes of the run, or on nine in ten with the rest to validate."""
    work.mkdir(parents=True, exist_ok=True)
    (work / "train.txt").write_text("\n".join(ids or ()))
    command(
        "export", run, "--format", "partnet", "--out", work / "export", "--split", work if ids else "90/10/0"
    )
    start = time.monotonic()
    command("train", work / "export", "--out", work / "model", threads=threads)
    print(f"{work.name}: trained in {(time.monotonic() - start) / 60:.1f} min on {threads} thread(s)")
    return work / "model"


def scores_of(run: Path, truth: Path) -> list[float]:
    scores = json.loads(command("eval", run, "--truth", truth, "--json"))
    return [scores[metric] for metric in METRICS]


def scores_with(model: Path, truth: Path) -> list[float]:
    command("run", truth, "--out", model.with_name("run"), "--model", model)
    return scores_of(model.with_name("run"), truth)


def seen(options: argparse.Namespace, work: Path) -> dict[str, list[list[float]]]:
    truth = subset(options.truth, options.ids, work / "truth")
    true_run(truth, work / "true")
    return {"true labels": [scores_with(trained(work / "true", options.ids, work / "seen"), truth)]}


def family(options: argparse.Namespace, work: Path) -> dict[str, list[list[float]]]:
    command("generate", "--out", work / "known", "--count", FAMILY_SHAPES)
    command("generate", "--out", work / "new", "--count", UNSEEN_CHAIRS, "--first", 10_000)
    true_run(work / "known", work / "true")
    return {"true labels": [scores_with(trained(work / "true", None, work / "family"), work / "new")]}


def unseen(options: argparse.Namespace, work: Path) -> dict[str, list[list[float]]]:
    """Every object of the larger categories is held out once."""
    folders = (sorted(folder.glob("*/pc.ply")) for folder in sorted(options.truth.iterdir()))
    by_category = [
        [f"{pc.parts[-3]}/{pc.parts[-2]}" for pc in pcs] for pcs in folders if len(pcs) >= LEAST_OBJECTS
    ]
    ids = [id for each in by_category for id in each]
    truth = subset(options.truth, ids, work / "truth")
    runs = {"our labels": options.run or work / "fast", "true labels": work / "true"}
    true_run(truth, runs["true labels"])
    if not options.run:
        command("run", truth, "--parts-file", truth / "parts.json", "--out", runs["our labels"])

    table: dict[str, list[list[float]]] = defaultdict(list)
    for fold in range(FOLDS):
        held_out = [id for each in by_category for id in each[fold::FOLDS]]
        test, train = subset(truth, held_out, work / f"test {fold}"), sorted({*ids} - {*held_out})
        table["zero-shot"].append(scores_of(runs["our labels"], test))
        threads = max(1, allowed_cores() // len(runs))
        with ThreadPoolExecutor() as pool:
            models = {
                name: pool.submit(trained, run, train, work / f"{name} {fold}", threads)
                for name, run in runs.items()
            }
        for name, model in models.items():
            table[name].append(scores_with(model.result(), test))
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["seen", "family", "unseen"])
    parser.add_argument("truth", type=Path, nargs="?", help="a labelled folder")
    parser.add_argument("ids", nargs="*")
    parser.add_argument("--run", type=Path, help="a finished zero-shot run of the labelled folder")
    parser.add_argument("--keep", type=Path, help="a new folder to keep the exports, models and runs in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure = {"seen": seen, "family": family, "unseen": unseen}[options.measure]
        table = measure(options, options.keep or Path(scratch))
    print(f"{'':12}", *METRICS)
    for name, folds in table.items():
        each = f"  by fold: {np.round(folds, 1).tolist()}" if len(folds) > 1 else ""
        print(f"{name:12}", *(f"{score:.1f}" for score in np.mean(folds, axis=0)), each)


if __name__ == "__main__":
    main()
