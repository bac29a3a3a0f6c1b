"""Scores a network on labelled shapes, and fits GroupMerging's thresholds to them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice, zip_longest

import numpy as np

from zerops_label.datasets.partnet_shards import without_gaps
from zerops_label.errors import ShapeError
from zerops_label.evaluation.metrics import HIT_IOU, Scorer, class_of_instances, iou_table
from zerops_label.evaluation.scores import Scores
from zerops_label.models.hardware import Hardware
from zerops_label.sgpn.cloud import make_cloud
from zerops_label.sgpn.grouping import Groups
from zerops_label.sgpn.network import Sgpn
from zerops_label.sgpn.prediction import Prediction, find_parts, predict
from zerops_label.sgpn.stored import MOST_POINTS, Category
from zerops_label.sgpn.training.samples import shuffled
from zerops_label.sgpn.training.shapes import LabelledCloud, TrainingShape

THRESHOLDS = (0.1, 0.2, 0.35, 0.55, 0.75, 0.95)  # up to the margin that the loss keeps parts apart by
USUAL_THRESHOLD, USUAL_LEAST_SHARE = 0.55, 0.001
_PRIOR_PARTS = 4  # a class with fewer parts than this follows the other classes more than its own
_LARGEST_LEAST_SHARE = 0.01


def unfitted(part_names: Mapping[str, tuple[str, ...]]) -> list[Category]:
    return [
        Category(name, names, (USUAL_THRESHOLD,) * (len(names) + 1), (USUAL_LEAST_SHARE,) * (len(names) + 1))
        for name, names in part_names.items()
    ]


def across_categories(shapes: Sequence[TrainingShape], most: int) -> list[TrainingShape]:
    """The categories in turn, and the most trusted shapes of each first."""
    by_category = defaultdict(list)
    for shape in sorted(shapes, key=lambda shape: -shape.trust):
        by_category[shape.category].append(shape)
    return list(islice(filter(None, chain.from_iterable(zip_longest(*by_category.values()))), most))


class Validator:
    def __init__(self, network: Sgpn, hardware: Hardware, on_damage: Callable[[ShapeError], None]) -> None:
        self._network, self._hardware, self._on_damage = network, hardware, on_damage

    def score(self, shapes: Sequence[TrainingShape], categories: Sequence[Category]) -> Scores:
        scorer = Scorer()
        for index, (number, truth, prediction) in enumerate(self._predicted(shapes)):
            category = categories[number]
            part, part_class, score = find_parts(prediction, category)
            true_part = without_gaps(np.where(truth.semantic > 0, truth.part, -1))
            labels = truth.semantic - 1, true_part, part_class[part] - 1, part, score
            scorer.add(str(index), category.name, category.part_names, *labels)
        return scorer.scores()

    def fit(self, shapes: Sequence[TrainingShape], categories: Sequence[Category]) -> list[Category]:
        """Each class gets the threshold under which GroupMerging finds its parts best."""
        categories = self._with_least_shares(shapes, categories)
        tallies = [np.zeros((len(THRESHOLDS), 2, len(each.thresholds))) for each in categories]
        for number, truth, prediction in self._predicted(shapes):
            category, classes = categories[number], len(categories[number].thresholds)
            for tally, threshold in zip(tallies[number], THRESHOLDS, strict=True):
                found = find_parts(prediction, replace(category, thresholds=(threshold,) * classes))
                tally += _panoptic_tally(truth, found, classes)

        overlap, parts = np.concatenate(tallies, axis=2).sum(axis=2).T
        # Between equals, the nearest to the usual one.
        pooled = overlap / np.maximum(parts, 1) - 1e-4 * np.abs(
            np.log(np.divide(THRESHOLDS, USUAL_THRESHOLD))
        )
        qualities = (
            (each[:, 0] + _PRIOR_PARTS * pooled[:, None]) / (each[:, 1] + _PRIOR_PARTS) for each in tallies
        )
        return [
            replace(category, thresholds=tuple(THRESHOLDS[best] for best in quality.argmax(axis=0)))
            for category, quality in zip(categories, qualities, strict=True)
        ]

    def _with_least_shares(
        self, shapes: Sequence[TrainingShape], categories: Sequence[Category]
    ) -> list[Category]:
        """A quarter of a small part of the class. PartNet's quarter of the mean would drop the small ones."""
        shares: dict[tuple[int, int], list[float]] = defaultdict(list)
        for number, truth in self._read(shapes):
            sizes = np.bincount(truth.part + 1)[1:] / len(truth.part)
            for kind, share in zip(
                class_of_instances(truth.part, truth.semantic).tolist(), sizes, strict=True
            ):
                shares[number, kind].append(share)

        def least(number: int, kind: int) -> float:
            if not (seen := shares[number, kind]):
                return USUAL_LEAST_SHARE
            return round(min(float(np.quantile(seen, 0.1)) / 4, _LARGEST_LEAST_SHARE), 5)

        return [
            replace(
                category, least_shares=tuple(least(number, kind) for kind in range(len(category.thresholds)))
            )
            for number, category in enumerate(categories)
        ]

    def _predicted(self, shapes: Iterable[TrainingShape]) -> Iterator[tuple[int, LabelledCloud, Prediction]]:
        for number, truth in self._read(shapes):
            cloud = make_cloud(truth.points, truth.colours, number)
            yield number, truth, predict(self._network, cloud, self._hardware)

    def _read(self, shapes: Iterable[TrainingShape]) -> Iterator[tuple[int, LabelledCloud]]:
        for shape in shapes:
            try:
                yield shape.category, shuffled(shape.read(), MOST_POINTS, np.random.default_rng(0))
            except ShapeError as error:
                self._on_damage(error)


def _panoptic_tally(truth: LabelledCloud, found: Groups, classes: int) -> np.ndarray:
    """[2, classes]: the summed IoU of the parts that were hit, and the mean of the true and found counts."""
    iou, sizes = iou_table(truth.part, found.group)
    true_class = class_of_instances(truth.part, truth.semantic)
    hits = (iou * ((iou > HIT_IOU) & (true_class[:, None] == found.semantic))).sum(axis=0)
    counts = np.bincount(np.append(true_class[sizes > 0], found.semantic), minlength=classes)
    return np.stack([np.bincount(found.semantic, hits, classes), counts / 2])
