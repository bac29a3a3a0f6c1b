"""Average IoU, mIoU and mAP50 as ZeroPS defines them, gathered one shape at a time."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from zerops_label.evaluation.scores import CategoryScores, Scores, SizeRecall

HIT_IOU = 0.5
RECALL_STEPS = 100
_SIZES = {"under 0.1%": 0, "0.1-1%": 0.001, "1-10%": 0.01, "10% or more": 0.1}  # with their least shares


class Scorer:
    """Keeps no labels: only running sums, and 13 bytes for each named prediction."""

    def __init__(self) -> None:
        self._categories: defaultdict[str, _CategoryTally] = defaultdict(_CategoryTally)
        self._recall = [_RunningMean() for _ in _SIZES]

    def add(
        self,
        shape_id: str,
        category: str,
        part_names: Sequence[str],
        true_semantic: np.ndarray,
        true_instance: np.ndarray,
        semantic: np.ndarray,
        instance: np.ndarray,
        instance_score: np.ndarray,
    ) -> None:
        """Count one shape. With no part names it counts for Average IoU alone.

        The four label arrays are [N] int, 0-based, -1 for none; both semantic arrays index `part_names`.
        `instance_score` is [P] float, the confidence of each predicted instance.
        """
        labels = [np.asarray(each) for each in (true_semantic, true_instance, semantic, instance)]
        if labels[0].ndim != 1 or len({each.shape for each in labels}) > 1:
            sizes = ", ".join(str(each.shape) for each in labels)
            raise ValueError(f"{shape_id}: the four label arrays must have one shape (N,), not {sizes}.")
        true_semantic, true_instance, semantic, instance = labels

        tally = self._categories[category]
        instance_iou, true_size = iou_table(true_instance, instance)
        tally.shape_ids.append(shape_id)
        best_iou = instance_iou.max(axis=1, initial=0)
        tally.best_iou.add(best_iou.sum(), len(best_iou))
        size = np.digitize(true_size[true_size > 0] / len(instance), list(_SIZES.values())) - 1
        for at, is_found in zip(size.tolist(), (best_iou[true_size > 0] > HIT_IOU).tolist(), strict=True):
            self._recall[at].add(is_found)
        if not part_names:
            return

        part_iou, part_size = iou_table(true_semantic, semantic, size=len(part_names))
        for part in np.flatnonzero(part_size).tolist():
            tally.parts[part_names[part]].iou.add(part_iou[part, part])
        if not true_size.any():
            return

        true_class = class_of_instances(true_instance, true_semantic)
        predicted_class = class_of_instances(instance, semantic)
        confidence = np.asarray(instance_score, np.float64)
        for part, name in enumerate(part_names):
            truths = np.flatnonzero(true_class == part)
            predictions = np.flatnonzero(predicted_class == part)
            # Instances are disjoint, so no two predictions can hit one truth and their order is no matter.
            hits = instance_iou[np.ix_(truths, predictions)].max(axis=0, initial=0) > HIT_IOU
            part_tally = tally.parts[name]
            part_tally.true_instances += len(truths)
            part_tally.confidence.extend(confidence[predictions].tolist())
            part_tally.hit.extend(hits.tolist())
            part_tally.shape.extend([len(tally.shape_ids) - 1] * len(predictions))

    def scores(self) -> Scores:
        categories = {name: tally.scores() for name, tally in sorted(self._categories.items())}
        return Scores(
            average_iou=_mean(each.average_iou for each in categories.values()),
            miou=_mean(each.miou for each in categories.values()),
            map50=_mean(each.map50 for each in categories.values()),
            shapes=sum(each.shapes for each in categories.values()),
            categories=categories,
            sizes=[
                SizeRecall(size, each.count, each.percent())
                for size, each in zip(_SIZES, self._recall, strict=True)
            ],
        )


def iou_table(true: np.ndarray, predicted: np.ndarray, size: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The IoU [T, P] of each true label with each predicted one, and the true labels' sizes [T].

    T and P cover the labels that occur, and are at least `size`. Points at -1 count only in the unions.
    """
    rows, columns = (max(int(labels.max(initial=-1)) + 1, size) + 1 for labels in (true, predicted))
    pairs = (true.astype(np.intp) + 1) * columns + predicted.astype(np.intp) + 1
    counts = np.bincount(pairs, minlength=rows * columns).reshape(rows, columns)
    shared, true_size, predicted_size = counts[1:, 1:], counts[1:].sum(axis=1), counts[:, 1:].sum(axis=0)
    return shared / np.maximum(true_size[:, None] + predicted_size - shared, 1), true_size


def class_of_instances(instance: np.ndarray, semantic: np.ndarray) -> np.ndarray:
    """[K] int: the class of each instance's first point, -1 for an id with no point."""
    first = np.full(int(instance.max(initial=-1)) + 2, len(instance))
    np.minimum.at(first, instance, np.arange(len(instance)))  # instance -1 lands in the spare last slot
    return np.append(semantic.astype(np.intp), -1)[first[:-1]]


def average_precision(hits: np.ndarray, true_instances: int) -> float:
    """101-point interpolated AP in 0..1, from predictions [K] bool in order of falling confidence."""
    if not len(hits):
        return 0.0
    found = np.cumsum(hits)
    precision = np.concatenate([[1.0], found / np.arange(1, len(hits) + 1), [0.0]])
    best_from = np.maximum.accumulate(precision[::-1])[::-1]
    # Recall is compared in whole numbers, so that 7 of 20 reaches 0.35 exactly.
    first = np.searchsorted(np.append(0, found) * RECALL_STEPS, np.arange(RECALL_STEPS + 1) * true_instances)
    return float(best_from[first].mean())


@dataclass
class _RunningMean:
    total: float = 0.0
    count: int = 0

    def add(self, total: float, count: int = 1) -> None:
        self.total += float(total)
        self.count += count

    def percent(self) -> float | None:
        return 100 * self.total / self.count if self.count else None


@dataclass
class _PartTally:
    iou: _RunningMean = field(default_factory=_RunningMean)
    true_instances: int = 0
    # One entry for each prediction; those of one shape are in order of instance id.
    confidence: array = field(default_factory=lambda: array("d"))
    hit: array = field(default_factory=lambda: array("b"))
    shape: array = field(default_factory=lambda: array("i"))

    def ap50(self, shape_rank: np.ndarray) -> float | None:
        if not self.true_instances:
            return None
        order = np.lexsort((shape_rank[np.asarray(self.shape)], -np.asarray(self.confidence)))
        return 100 * average_precision(np.asarray(self.hit)[order], self.true_instances)


@dataclass
class _CategoryTally:
    shape_ids: list[str] = field(default_factory=list)
    best_iou: _RunningMean = field(default_factory=_RunningMean)
    parts: defaultdict[str, _PartTally] = field(default_factory=lambda: defaultdict(_PartTally))

    def scores(self) -> CategoryScores:
        shape_rank = np.argsort(sorted(range(len(self.shape_ids)), key=self.shape_ids.__getitem__))
        return CategoryScores(
            average_iou=self.best_iou.percent(),
            miou=_mean(part.iou.percent() for part in self.parts.values()),
            map50=_mean(part.ap50(shape_rank) for part in self.parts.values()),
            shapes=len(self.shape_ids),
        )


def _mean(values: Iterable[float | None]) -> float | None:
    present = [value for value in values if value is not None]
    return sum(present) / len(present) if present else None
