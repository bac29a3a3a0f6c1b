"""Where Average IoU is lost, and what each stage contributes. Nothing is named here."""

from unittest.mock import patch

import numpy as np
import torch
from scipy.sparse import csr_array

from benchmarks.quality.cases import Case, average_iou
from benchmarks.quality.weights import worth_of
from zerops_label import SegmentSettings
from zerops_label.cuts import members_of
from zerops_label.segment import fast, levels
from zerops_label.segment.agreement import MaskMatcher
from zerops_label.segment.grow import connected_groups, grow_groups


def _paint_all(members: np.ndarray, score: np.ndarray, area: np.ndarray, cost: float) -> np.ndarray:
    size = np.where(members & (score > cost)[:, None], (members @ area)[:, None], np.inf)
    return np.vstack([size, np.full(len(area), area.sum() + 1)]).argmin(axis=0)


_LEFT_OUT = {
    "growing": (fast, "grow_groups", lambda matcher, _: matcher.proposals.masks),
    "snapping": (fast, "snap", lambda members, *_: members),
    "surface regions": (
        fast,
        "surface_regions",
        lambda graph, _: csr_array((0, len(graph.area)), dtype="f4"),
    ),
    "details": (fast, "detail_likelihood", lambda members, *_: np.zeros(members.shape[0])),
    "the search in flattening": (levels, "flatten", _paint_all),
}


def report_stages(cases: list[Case], settings: SegmentSettings) -> None:
    ceilings = [_ceilings(case, settings) for case in cases]
    for stage in ceilings[0]:
        print(average_iou(cases, [each[stage] for each in ceilings]), stage)
    for stage, stand_in in _LEFT_OUT.items():
        with patch.object(*stand_in):
            print(average_iou(cases, [case.result(settings) for case in cases]), f"without {stage}")


def _ceilings(case: Case, settings: SegmentSettings) -> dict[str, np.ndarray]:
    """The best IoU that each true part finds after each stage."""
    graph, seen = case.graph, case.proposals.pixels.any(dim=0).numpy()
    grown = grow_groups(MaskMatcher(case.proposals, torch.as_tensor(graph.area)), settings)
    candidates = fast.find_candidates(case.proposals, graph, case.directions, settings)
    informed = fast.choose_parts(
        candidates, np.sqrt(worth_of(case, candidates.members)), seen, graph, settings
    )
    parts = fast.find_parts(case.proposals, graph, case.directions, settings)
    offers = {
        "superpoints": case.parts > graph.area / 2,
        "single masks": case.proposals.masks.numpy(),
        "grown groups": connected_groups(grown.bool().numpy(), graph),
        "all candidates": candidates.members,
        "flattened with true scores": members_of(informed.superpoint_part),
        "kept groups": parts.groups,
        "any level": np.concatenate([members_of(level) for level in parts.levels]),
        **dict(zip(("coarse", "medium", "fine"), map(members_of, parts.levels), strict=True)),
    }
    return {stage: case.iou(members).max(axis=1) for stage, members in offers.items()}
