"""Overlapping groups in, at most one group for each superpoint out."""

from typing import NamedTuple

import numba
import numpy as np
from scipy.sparse import csr_array

_SWEEPS = 3
_LEAST_OVERLAP_TO_SWAP = 0.1  # IoU


class _Painting(NamedTuple):
    """Groups 0..G-1 rise in size, and group G is the whole shape. K counts kinds of superpoints."""

    kind_start: np.ndarray  # [G + 2], where each group's kinds begin in `kinds`
    kinds: np.ndarray
    group_start: np.ndarray  # [K + 1], where each kind's groups begin in `groups`
    groups: np.ndarray
    area: np.ndarray  # [K]
    chosen: np.ndarray  # [G + 1] bool
    owner: np.ndarray  # [K], the smallest chosen group that holds it
    common: np.ndarray  # [G + 1, G + 1], the area that each owner's part shares with each group


def flatten(members: np.ndarray, score: np.ndarray, area: np.ndarray, part_cost: float) -> np.ndarray:
    """[S] int64: the group among members [G, S] that owns each superpoint, or G for none.

    Groups are painted small over large. Painting all of them would cut good parts into scraps. So a search
    adds, drops and swaps groups, until the likely ones are best matched by some part, at `part_cost` a part.
    """
    count = len(members)
    order = np.append(np.argsort(members @ area, kind="stable"), count)
    members = np.vstack([members, np.ones(len(area), bool)])[order]
    # Superpoints that lie in the same groups always share a fate, and there are few such kinds.
    codes = np.ascontiguousarray(np.packbits(members, axis=0).T)
    _, first, kind = np.unique(codes.view(f"V{codes.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    holds, kind_area = members[:, first], np.bincount(kind, area)
    shared = (holds * kind_area) @ holds.T
    size = shared[-1]
    by_group, by_kind, common = csr_array(holds), csr_array(holds.T), np.zeros_like(shared)
    common[-1] = size
    painting = _Painting(
        *(by_group.indptr, by_group.indices, by_kind.indptr, by_kind.indices, kind_area),
        chosen=order == count,
        owner=np.full(len(first), count),
        common=common,
    )
    rivals = shared > _LEAST_OVERLAP_TO_SWAP * (size + size[:, None] - shared)
    score = score[order[:-1]].astype(float)
    _search(painting, np.argsort(-score, kind="stable"), score, size, rivals, float(part_cost))
    return order[painting.owner[kind]]


@numba.njit(cache=True, nogil=True)
def _search(
    painting: _Painting,
    turns: np.ndarray,
    score: np.ndarray,
    size: np.ndarray,
    rivals: np.ndarray,
    cost: float,
) -> None:
    best = _worth(painting, score, size, cost)
    for _ in range(_SWEEPS):
        before = best
        for group in turns:
            _toggle(painting, group)
            worth, dropped = _worth(painting, score, size, cost), -1
            if painting.chosen[group]:
                for rival in range(len(score)):
                    if rival != group and painting.chosen[rival] and rivals[group, rival]:
                        _toggle(painting, rival)
                        swapped = _worth(painting, score, size, cost)
                        if swapped > worth:
                            worth, dropped = swapped, rival
                        _toggle(painting, rival)
            if worth <= best + 1e-9:
                _toggle(painting, group)
                continue
            best = worth
            if dropped >= 0:
                _toggle(painting, dropped)
        if best == before:
            break


@numba.njit(cache=True, nogil=True)
def _toggle(painting: _Painting, group: int) -> None:
    kind_start, kinds, group_start, groups, area, chosen, owner, common = painting
    chosen[group] = not chosen[group]
    for kind in kinds[kind_start[group] : kind_start[group + 1]]:
        if owner[kind] < group:
            continue
        holders, old = groups[group_start[kind] : group_start[kind + 1]], owner[kind]
        for holder in holders:
            if chosen[holder]:
                owner[kind] = holder
                break
        for holder in holders:
            common[old, holder] -= area[kind]
            common[owner[kind], holder] += area[kind]


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _worth(painting: _Painting, score: np.ndarray, size: np.ndarray, cost: float) -> float:
    best_iou, worth = np.zeros(len(score)), 0.0
    for part in range(len(size)):
        if painting.chosen[part]:
            worth -= cost
            common = painting.common[part]
            part_size = common[-1] + 1e-9
            for group in range(len(score)):
                best_iou[group] = max(
                    best_iou[group], common[group] / (part_size + size[group] - common[group])
                )
    for group in range(len(score)):
        worth += score[group] * best_iou[group] ** 2
    return worth
