"""The fast method: every view is segmented once, and groups grow by association."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.sparse import csr_array, vstack

from zerops_label.cuts import best_scores, members_of
from zerops_label.models.batches import batches, spread
from zerops_label.models.masks import MaskModel
from zerops_label.segment.agreement import MaskMatcher
from zerops_label.segment.borders import Borders, find_borders
from zerops_label.segment.details import detail_likelihood
from zerops_label.segment.evidence import Evidence, gather_evidence
from zerops_label.segment.grow import connected_groups, grow_groups
from zerops_label.segment.levels import cut_levels
from zerops_label.segment.parts import Parts
from zerops_label.segment.prompts import spread_clicks
from zerops_label.segment.proposals import Proposals, join, lift, select
from zerops_label.segment.regions import surface_regions
from zerops_label.segment.score import likelihood
from zerops_label.segment.sets import distinct
from zerops_label.segment.snap import snap
from zerops_label.settings import SegmentSettings
from zerops_label.shapes.graph import SuperpointGraph
from zerops_label.views.render import Views

_MOST_CANDIDATES, _MOST_GROUPS = 700, 200  # flattening is cubic in the groups
_LEAST_TO_SNAP = 300  # points


class Candidates(NamedTuple):
    members: csr_array  # [C, S] of 0 or 1
    evidence: Evidence
    borders: Borders


def propose(
    model: MaskModel,
    views: Views,
    superpoint: torch.Tensor,
    graph: SuperpointGraph,
    settings: SegmentSettings,
    views_at_once: int,
) -> Proposals:
    superpoint_map = views.paint(superpoint)
    clicks = spread_clicks(superpoint_map, graph, settings.prompts)

    def propose_in(some: slice) -> Proposals:
        masks = model.masks(
            model.encode(views.images[some], superpoint_map[some] >= 0), clicks[some, :, None]
        )
        return select(*lift(masks, superpoint_map[some], len(graph.area)), masks.quality, settings)

    return join(spread(propose_in, batches(len(views), views_at_once)))


def find_parts(
    proposals: Proposals, graph: SuperpointGraph, directions: torch.Tensor, settings: SegmentSettings
) -> Parts:
    seen = proposals.pixels.any(dim=0).cpu().numpy()
    if len(proposals.masks) == 0:
        return Parts.whole(seen)
    members, evidence, borders = candidates = find_candidates(proposals, graph, directions, settings)
    # The likelihood is fitted to about the square of a group's IoU with its part.
    score = np.sqrt(np.maximum(likelihood(evidence), detail_likelihood(members, evidence, graph, borders)))
    return choose_parts(candidates, score.astype(np.float32), seen, graph, settings)


def find_candidates(
    proposals: Proposals, graph: SuperpointGraph, directions: torch.Tensor, settings: SegmentSettings
) -> Candidates:
    """The groups that grow from SAM's masks, and those of the surface itself."""
    borders = find_borders(graph, proposals, directions)
    matcher = MaskMatcher(proposals, torch.as_tensor(graph.area, device=directions.device))
    grown = snap(grow_groups(matcher, settings).bool().cpu().numpy(), graph, borders)
    grown = csr_array(connected_groups(grown, graph), dtype=np.float32)
    members = vstack([grown, surface_regions(graph, borders)], format="csr")
    return Candidates(members, gather_evidence(members, graph, borders, matcher), borders)


def choose_parts(
    candidates: Candidates,
    score: np.ndarray,
    seen: np.ndarray,
    graph: SuperpointGraph,
    settings: SegmentSettings,
) -> Parts:
    members, likely = candidates.members, np.flatnonzero(score > settings.least_group_score)
    kept = distinct(members[likely], graph.area, score[likely], settings.group_overlap, _MOST_CANDIDATES)
    if len(kept) == 0:
        return Parts.whole(seen)
    kept = likely[kept[:_MOST_GROUPS]]
    groups, score = members[kept].astype(bool).toarray(), score[kept]
    snapped = snap(groups, graph, candidates.borders)
    # Diffusion would wear a small group away.
    groups = np.where(
        snapped.any(axis=1, keepdims=True) & (groups @ graph.area > _LEAST_TO_SNAP)[:, None], snapped, groups
    )
    levels = cut_levels(groups, score, seen, graph, settings.part_cost).astype(np.int16)
    part = levels[1]
    return Parts(
        seen=seen,
        groups=np.concatenate([groups, members_of(part)]),
        group_score=np.concatenate([score, best_scores(part, groups, score, graph.area)]),
        superpoint_part=part,
        part_group=np.arange(part.max() + 1, dtype=np.int16) + len(groups),
        levels=levels,
    )
