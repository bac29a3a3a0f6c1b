"""Shapes with true labels, taken as far as SAM's masks, so that the later stages can be run many times."""

import pickle
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from scipy.sparse import csr_array

from benchmarks.quality.captures import Capture, clean
from zerops_label import Labeller, SegmentSettings, Settings, pipeline
from zerops_label.cuts import members_of
from zerops_label.evaluation.labelled_folder import find_labelled_clouds
from zerops_label.segment import fast
from zerops_label.segment.proposals import Proposals
from zerops_label.shapes.graph import SuperpointGraph


@dataclass(frozen=True)
class Case:
    category: str
    proposals: Proposals
    graph: SuperpointGraph
    directions: torch.Tensor
    parts: np.ndarray  # [T, S], the points that each named true part has in each superpoint
    leaves: np.ndarray  # [L, S], the same for every part of the source's tree, named or not

    def iou(self, members: np.ndarray | csr_array, truth: np.ndarray | None = None) -> np.ndarray:
        """[T, G], for members [G, S]."""
        truth = self.parts if truth is None else truth
        common = (members @ truth.T).T
        return common / (truth.sum(axis=1)[:, None] + members @ self.graph.area - common)

    def result(self, settings: SegmentSettings) -> np.ndarray:
        """[T]: the best IoU that each true part finds in the end."""
        parts = fast.find_parts(self.proposals, self.graph, self.directions, settings)
        return self.iou(members_of(parts.superpoint_part)).max(axis=1)


def load_cases(data: Path, settings: Settings, cache: Path, capture: Capture = clean) -> list[Case]:
    """`cache` is a folder of this benchmark's own. Empty it when anything up to the masks changes."""
    labeller, cases = Labeller(settings, device="cpu"), []
    cache.mkdir(parents=True, exist_ok=True)
    for seed, cloud in enumerate(find_labelled_clouds(data)):
        file = cache / f"{capture.__name__}-{cloud.entry.id.replace('/', '_')}"
        if not file.exists():
            captured, source = capture(cloud.read().shape, np.random.default_rng(seed))
            with patch.object(pipeline, "find_parts", wraps=pipeline.find_parts) as find_parts:
                shape = labeller.segment(captured)
            with np.load(cloud.labels.keys[cloud.entry.id]) as labels:
                truth = [
                    np.append(labels[name], -1)[source][shape.source_index]
                    for name in ("instance_seg", "all_parts")
                ]
            counts = [points_of(each, shape.superpoint) for each in truth]
            file.write_bytes(
                pickle.dumps(Case(cloud.entry.category, *find_parts.call_args.args[:3], *counts))
            )
        cases.append(pickle.loads(file.read_bytes()))
    return cases


def points_of(part: np.ndarray, superpoint: np.ndarray) -> np.ndarray:
    counts = np.zeros((part.max() + 2, superpoint.max() + 1), np.float32)
    np.add.at(counts, (part + 1, superpoint), 1)
    return counts[1:][counts[1:].any(axis=1)]


def halves(cases: list[Case]) -> np.ndarray:
    """[len(cases)] of 0 or 1: every other category, by the alphabet."""
    return np.unique([case.category for case in cases], return_inverse=True)[1] % 2


def average_iou(cases: list[Case], best_ious: Iterable[np.ndarray]) -> str:
    """Over all the categories, and over each half of them."""
    pooled = defaultdict(list)
    for case, best in zip(cases, best_ious, strict=True):
        pooled[case.category].extend(best)
    means = np.array([100 * np.mean(pooled[category]) for category in sorted(pooled) if pooled[category]])
    return f"{means.mean():5.1f} ({means[::2].mean():.1f}, {means[1::2].mean():.1f})"
