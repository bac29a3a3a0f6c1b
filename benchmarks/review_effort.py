"""How many edits a shape needs: a simulated reviewer corrects a run, and mIoU is plotted against edits.

python -m benchmarks.review_effort RUN [--plot FILE]

RUN is an unreviewed run of clouds that have a label.npz beside them. It is copied, not changed.
"""

import argparse
import shutil
import tempfile
from pathlib import Path
from typing import get_args

import numpy as np
from matplotlib.figure import Figure

from benchmarks.simulated_reviewer import Manner, Reviewer
from zerops_label.editing.editor import Editor
from zerops_label.evaluation import evaluate_run
from zerops_label.evaluation.metrics import Scorer
from zerops_label.review.pull import Pull
from zerops_label.review.tasks import make_task
from zerops_label.runs import RunFolder

MOST_EDITS, BUDGET, GOAL = 12, 6, 85
MANNERS = get_args(Manner)


def plot(curves: dict[str, list[float]], path: Path) -> None:
    axes = Figure(figsize=(6, 3.6), layout="constrained").subplots()
    for manner, curve in curves.items():
        axes.plot(curve, marker="o", markersize=4, label=manner)
    axes.axhline(GOAL, color="grey", linestyle=":")
    axes.set(xlabel="most edits a shape", ylabel="mIoU", title="A simulated reviewer")
    axes.legend(loc="lower right")
    axes.figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--plot", type=Path, default=Path("review-effort.png"))
    options = parser.parse_args()
    run = RunFolder.open(options.run)
    editor, submitted = Editor(run.settings.segment.sam), []
    scorers = {manner: [Scorer() for _ in range(MOST_EDITS + 1)] for manner in MANNERS}
    needed: dict[str, list[float]] = {manner: [] for manner in MANNERS}
    for entry in run.done():
        task, true = make_task(run, entry), np.load(entry.path.with_name("label.npz"))
        truth = true["semantic_seg"], true["instance_seg"]
        reviewer = Reviewer(task, run.load(entry), *truth, editor)
        for manner in MANNERS:
            results = reviewer.review(manner, MOST_EDITS)
            results += results[-1:] * (MOST_EDITS + 1 - len(results))
            scores = []
            for scorer, shape in zip(scorers[manner], map(reviewer.labelled, results), strict=True):
                predicted = shape.semantic_seg, shape.instance_seg, shape.instance_score
                scorer.add(entry.id, entry.category, entry.part_names, *truth, *predicted)
                scores.append(reviewer.score(shape.naming.part_name[shape.segmentation.superpoint_part]))
            needed[manner].append(
                next((edits for edits, score in enumerate(scores) if score >= GOAL), np.inf)
            )
            if manner == MANNERS[0]:
                submitted.append({"data": task["data"], "annotations": [{"result": results[BUDGET]}]})
                print(f"{entry.id:28}", *(f"{score:3.0f}" for score in scores), flush=True)

    curves = {manner: [scorer.scores().miou for scorer in scorers[manner]] for manner in MANNERS}
    for manner, edits in needed.items():
        within = np.mean(np.array(edits) <= BUDGET)
        print(
            f"{manner}: {GOAL} mIoU in a median of {np.median(edits):g} edits; {within:.0%} within {BUDGET}"
        )
        print("  mIoU by edits:", *(f"{score:.1f}" for score in curves[manner]))
    plot(curves, options.plot)

    with tempfile.TemporaryDirectory() as scratch:
        copy = RunFolder.open(shutil.copytree(options.run, Path(scratch, "run")))
        pull = Pull(copy, editor)
        pull.keep(submitted)
        pull.apply()
        scores = evaluate_run(copy, entry.path.parents[2])
    figures = f"Average IoU {scores.average_iou:.1f}, mIoU {scores.miou:.1f}, mAP50 {scores.map50:.1f}"
    print(f"Through pull and eval, with at most {BUDGET} edits: {figures}")


if __name__ == "__main__":
    main()
