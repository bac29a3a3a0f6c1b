"""From the surface to groups, and from groups to the hierarchy."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import linkage
from scipy.sparse import csr_array

from tests.made_graphs import chain
from zerops_label import SegmentSettings
from zerops_label.cuts import commonest, members_of, overlaps
from zerops_label.segment.agreement import MaskMatcher
from zerops_label.segment.borders import find_borders
from zerops_label.segment.fast import find_parts
from zerops_label.segment.flatten import flatten
from zerops_label.segment.levels import cut_levels
from zerops_label.segment.merge_tree import merge_tree
from zerops_label.segment.proposals import Proposals
from zerops_label.segment.regions import surface_regions
from zerops_label.segment.snap import snap
from zerops_label.shapes.graph import build_graph
from zerops_label.shapes.superpoints import find_superpoints
from zerops_label.shapes.surface import fit_surface

seeds = st.integers(0, 1000)
FROM_ABOVE = torch.tensor([[0.0, 0, 1]])


def one_mask_of_everything(graph):
    everything = torch.ones(1, len(graph.area))
    return Proposals(everything, torch.zeros(1).long(), torch.ones(1), torch.tensor(graph.area)[None])


def borders_of(graph):
    return find_borders(graph, one_mask_of_everything(graph), FROM_ABOVE)


def intervals(rng, count, length):
    start, size = rng.integers(length, size=(count, 1)), rng.integers(2, length // 2, size=(count, 1))
    return (np.arange(length) >= start) & (np.arange(length) < start + size)


@given(seeds)
def test_on_a_complete_graph_the_merge_tree_is_average_linkage(seed):
    strength = np.random.default_rng(seed).random(66)
    tree = merge_tree(12, np.array(np.triu_indices(12, 1)), np.ones(66), strength)
    wanted = linkage(strength, "average")
    order = 12 + tree.height[12:].argsort()
    assert tree.height[order] == pytest.approx(wanted[:, 2], abs=1e-4)
    assert tree.members(order, 12).sum(axis=1).tolist() == wanted[:, 3].tolist()


def test_a_border_moves_onto_a_change_of_colour_nearby():
    graph = chain(30)
    graph.colours[12:] = 1
    snapped = snap(np.arange(30) < np.array([[11], [13], [22]]), graph, borders_of(graph))
    assert snapped.sum(axis=1).tolist() == [12, 12, 22]


def test_a_stretch_of_another_colour_is_a_region():
    graph = replace(chain(30), area=np.full(30, 10, np.float32))
    graph.colours[10:15] = 1
    regions = surface_regions(graph, borders_of(graph)).toarray()
    assert list(range(10, 15)) in [np.flatnonzero(each).tolist() for each in regions]


@given(seeds)
def test_sparse_groups_match_the_masks_as_dense_ones_do(seed):
    rng = np.random.default_rng(seed)
    masks, members = (torch.tensor(intervals(rng, count, 20)).float() for count in (7, 5))
    view, pixels = torch.tensor([0, 0, 0, 2, 2, 3, 3]), torch.tensor(rng.integers(3, size=(4, 20))).float()
    matcher = MaskMatcher(Proposals(masks, view, torch.ones(7), pixels), torch.ones(20))
    dense, sparse = matcher.match(members), matcher.match_sparse(csr_array(members.numpy()))
    assert torch.allclose(dense.iou, sparse.iou)
    assert not dense.iou[:, 1].any()
    assert (view[dense.mask] == torch.arange(4))[dense.iou > 0].all()


@given(seeds)
def test_no_single_group_more_or_less_improves_a_flattening(seed):
    rng = np.random.default_rng(seed)
    groups, score, area = intervals(rng, 7, 40), rng.random(7), rng.integers(1, 1000, 40).astype(np.float32)

    def worth(chosen):
        size = np.where(groups & chosen[:, None], (groups @ area)[:, None], np.inf)
        owner = np.vstack([size, np.full(40, 1e9)]).argmin(axis=0)
        return overlaps(members_of(owner), groups, area).max(axis=0) ** 2 @ score - 0.05 * chosen.sum()

    chosen = np.isin(np.arange(7), flatten(groups, score, area, 0.05))
    assert worth(chosen) >= max(worth(chosen ^ toggled) for toggled in np.eye(7, dtype=bool)) - 1e-5


@given(seeds)
def test_each_level_lies_within_the_one_before(seed):
    rng = np.random.default_rng(seed)
    levels = cut_levels(intervals(rng, 15, 80), rng.random(15), rng.random(80) < 0.9, chain(80), 0.015)
    for outer, inner in pairwise(levels):
        assert np.array_equal(commonest(inner, outer, np.ones(80))[inner], outer)
    for level in levels:
        assert (np.diff(np.bincount(level)) <= 0).all()


@pytest.mark.parametrize(("shade", "fine"), [(1, [140, 56, 3, 1]), (0, [140, 59, 1])])
def test_a_button_joins_its_lid_when_coarse_and_a_doubtful_rim_that_shows_is_a_part_when_fine(shade, fine):
    graph, (lid, button, rim) = chain(200), np.arange(200) < [[60], [1], [60]]
    rim &= np.arange(200) >= 57
    graph.colours[rim] = shade
    levels = cut_levels(np.stack([lid, button, rim]), np.array([0.5, 0.3, 0.1]), lid | True, graph, 0.015)
    assert [np.bincount(level).tolist() for level in levels] == [[140, 60], [140, 59, 1], fine]


def panel(step, radius, raised):
    """A sheet with a square grid of dark dots or grey domes, and the dot of each point or -1."""
    place = np.random.default_rng(0).uniform(-0.7, 0.7, (60_000, 2))
    cell = np.round(place / step)
    gap = np.linalg.norm(place - cell * step, axis=1)
    dot = np.where((gap < radius) & (np.abs(cell * step) < 0.6).all(axis=1), cell @ [1, 100] + 5000, -1)
    height = np.sqrt((radius**2 - gap**2).clip(min=0)) * (dot >= 0) * raised
    shade = np.where((dot >= 0) & (not raised), 20, 200).astype(np.uint8)
    return np.column_stack([place, height]), shade[:, None].repeat(3, axis=1), dot.astype(int)


def dots_found(points, colours, dot):
    surface = fit_surface(points, colours, 1)
    superpoint = find_superpoints(surface, 4000)
    graph = build_graph(surface, superpoint)
    parts = find_parts(one_mask_of_everything(graph), graph, FROM_ABOVE, SegmentSettings())
    dots = dot == np.unique(dot[dot >= 0])[:, None]
    iou = overlaps(dots, members_of(parts.superpoint_part[superpoint]), np.ones(len(dot), np.float32))
    return (iou.max(axis=1) > 0.6).mean()


@pytest.mark.parametrize(("radius", "raised"), [(0.03, False), (0.05, True)])
def test_keys_and_knobs_that_no_mask_holds_are_each_a_part(radius, raised):
    assert dots_found(*panel(0.22, radius, raised)) == 1


def test_a_pattern_of_hundreds_of_dots_is_no_keyboard():
    assert dots_found(*panel(0.07, 0.018, False)) < 0.1
