"""What can be measured about each group, for scoring it."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse import csr_array

from zerops_label.segment.agreement import MaskMatcher
from zerops_label.segment.borders import Borders
from zerops_label.shapes.graph import SuperpointGraph
from zerops_label.shapes.moments import Moments

_SIGNS = ("ridge", "hollow", "step", "crease", "masked", "parting")


@dataclass(frozen=True)
class Evidence:
    """Every array is [G]."""

    moments: Moments
    share: np.ndarray  # of the shape's surface
    agreement: np.ndarray  # the mean IoU with each view's best mask
    quality: np.ndarray  # what SAM thinks of those masks
    exposure: np.ndarray  # the log of its pixels for each point, against the shape's
    along_border: dict[str, np.ndarray]  # the mean of each sign of Borders
    within: dict[str, np.ndarray]
    cohesion: np.ndarray  # the share of its superpoints' links that stay inside
    raggedness: np.ndarray  # the log of its border's length, against its side


def gather_evidence(
    members: csr_array, graph: SuperpointGraph, borders: Borders, matcher: MaskMatcher
) -> Evidence:
    """members [G, S] of 0 or 1."""
    moments, total = graph.pooled(graph.points_in(members)), graph.area.sum()
    area = moments.area

    pixels = matcher.proposals.pixels.sum(dim=0).cpu().numpy()
    agreement, quality = _against_masks(members, matcher)

    signs = np.column_stack([np.ones_like(graph.contact), *(getattr(borders, name) for name in _SIGNS)])
    signs *= graph.contact[:, None]
    by_superpoint = members.T.tocsr()
    first, second = by_superpoint[graph.edges[0]], by_superpoint[graph.edges[1]]
    inside = first.multiply(second).T @ signs
    border = first.T @ signs + second.T @ signs - 2 * inside
    length = border[:, 0] + 1
    return Evidence(
        moments=moments,
        share=area / total,
        agreement=agreement,
        quality=quality,
        exposure=np.log((members @ pixels) / area * (total / pixels.sum()) + 0.05),
        along_border=dict(zip(_SIGNS, border.T[1:] / length, strict=True)),
        within=dict(zip(_SIGNS, inside.T[1:] / (inside[:, 0] + 1), strict=True)),
        cohesion=inside[:, 0] / (inside[:, 0] + length),
        raggedness=np.log1p(length / np.sqrt(area)),
    )


def _against_masks(members: csr_array, matcher: MaskMatcher) -> tuple[np.ndarray, np.ndarray]:
    matches = matcher.match_sparse(members)
    closeness = matches.share * matches.iou**4
    agreement = _weighted_mean(matches.iou, matches.share)
    return agreement, _weighted_mean(matcher.proposals.quality[matches.mask], closeness)


def _weighted_mean(values: torch.Tensor, weight: torch.Tensor) -> np.ndarray:
    return ((values * weight).sum(dim=1) / (weight.sum(dim=1) + 1e-9)).cpu().numpy()
