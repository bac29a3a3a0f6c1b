"""How much a few examples improve the labels of their category's other objects.

python -m benchmarks.examples DATA [--examples 1 2 4] [--categories NAME...] [--turn]
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from zerops_label import LabelledShape, Labeller
from zerops_label.evaluation.metrics import Scorer
from zerops_label.naming.learning.example import KnownShape
from zerops_label.runs.example_sources import find_examples


class Tally:
    def __init__(self) -> None:
        self.scorer = Scorer()
        self.seconds: list[float] = []

    def add(self, category: str, true: KnownShape, found: LabelledShape, stages: dict[str, float]) -> None:
        labels = (true.semantic, true.instance, found.semantic_seg, found.instance_seg)
        self.scorer.add(f"{len(self.seconds):06}", category, true.names, *labels, found.instance_score)
        self.seconds.append(sum(seconds for stage, seconds in stages.items() if stage != "load models"))


def turned(known: KnownShape, rng: np.random.Generator) -> KnownShape:
    turn = Rotation.from_euler("y", rng.uniform(0, 360), degrees=True)
    return replace(known, shape=replace(known.shape, points=turn.apply(known.shape.points)))


def score_category(
    labeller: Labeller, category: str, objects: list[KnownShape], tallies: dict[int, Tally]
) -> list[float]:
    """Each object is named after every run of its successors, so each teaches and is scored equally often.

    Returns the seconds that each example took to learn.
    """
    examples, learning = [], []
    for known in objects:
        examples.append(labeller.study(known))
        learning.append(sum(labeller.timer.take().values()))
    for at, true in enumerate(objects):
        zero_shot = labeller.label(true.shape, true.names, category=category)
        tallies[0].add(category, true, zero_shot, labeller.timer.take())
        others = examples[at + 1 :] + examples[:at]
        for count in tallies.keys() - {0}:
            for start in range(len(others)):
                chosen = (others[start:] + others[:start])[:count]
                found = labeller.rename(zero_shot, true.names, category=category, examples=chosen)
                tallies[count].add(category, true, found, labeller.timer.take())
    return learning


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a labelled folder")
    parser.add_argument("--examples", type=int, nargs="+", default=[1, 2, 4], help="counts to try")
    parser.add_argument("--categories", nargs="+", help="default: those with more objects than any count")
    parser.add_argument("--turn", action="store_true", help="turn each object about the vertical, at random")
    arguments = parser.parse_args()

    labeller, rng, learning = Labeller(), np.random.default_rng(0), []
    tallies = {count: Tally() for count in (0, *arguments.examples)}
    for category, sources in find_examples(arguments.data).items():
        if len(sources) > max(tallies) and category in (arguments.categories or [category]):
            objects = [turned(each.read(), rng) if arguments.turn else each.read() for each in sources]
            learning += score_category(labeller, category, objects, tallies)

    rows = defaultdict(list)
    for tally in tallies.values():
        scores = tally.scorer.scores()
        for name, row in [*scores.categories.items(), ("Mean", scores)]:
            rows[name].append(f"{row.average_iou:.1f} / {row.miou:.1f} / {row.map50:.1f}")
        rows["Seconds a shape"].append(f"{np.mean(tally.seconds):.2f}")
    print("Average IoU / mIoU / mAP50. Zero-shot is timed with segmenting, and the others without.")
    print("| Examples |", " | ".join(map(str, tallies)), "|")
    for name, cells in rows.items():
        print(f"| {name} |", " | ".join(cells), "|")
    print(f"Learning an example, with segmenting: {np.median(learning):.2f} s")


if __name__ == "__main__":
    main()
