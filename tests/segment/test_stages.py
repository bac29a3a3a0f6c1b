import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from tests.made_graphs import chain, marks
from zerops_label import SegmentSettings
from zerops_label.cuts import by_size
from zerops_label.models.masks import MaskLogits
from zerops_label.segment.agreement import MaskMatcher
from zerops_label.segment.fast import find_parts
from zerops_label.segment.flatten import flatten
from zerops_label.segment.grow import connected_groups, grow_groups
from zerops_label.segment.prompts import spread_clicks
from zerops_label.segment.proposals import Proposals, lift, select
from zerops_label.segment.sets import pairwise_iou, suppress
from zerops_label.segment.tidy import tidy


def sets(*rows):
    return torch.tensor(marks(*rows)).float()


@given(st.integers(0, 1000))
def test_suppression_is_the_greedy_one(seed):
    rng = np.random.default_rng(seed)
    members, weight = torch.tensor(rng.random((25, 8)) < 0.5).float(), torch.tensor(rng.random(8)).float()
    score, eligible = torch.tensor(rng.integers(5, size=25)), torch.tensor(rng.random(25) < 0.8)
    iou, kept = pairwise_iou(members, weight), []
    for index in sorted(range(25), key=lambda index: -score[index]):
        if eligible[index] and all(iou[index, other] <= 0.5 for other in kept):
            kept.append(index)
    assert suppress(iou > 0.5, score, eligible).nonzero().flatten().tolist() == sorted(kept)


def test_iou_counts_weights():
    assert pairwise_iou(sets("##.", ".##"), torch.tensor([1.0, 2, 5]))[0, 1] == 0.25


@given(st.integers(0, 1000))
def test_lifting_is_the_mean_of_the_upscaled_logits(seed):
    rng = np.random.default_rng(seed)
    logits = torch.tensor(rng.normal(size=(2, 4, 4, 3))).float()
    superpoint_map = torch.tensor(rng.integers(-1, 5, (2, 16, 16)))
    masks = MaskLogits(logits.view(-1, 3), torch.arange(32).view(2, 4, 4), torch.ones(2, 3))
    means, pixels = lift(masks, superpoint_map, 6)

    full = F.interpolate(logits.permute(0, 3, 1, 2), 16, mode="bilinear")[..., ::2, ::2]
    for view in range(2):
        for superpoint in range(6):
            at = superpoint_map[view, ::2, ::2] == superpoint
            assert pixels[view, superpoint] == at.sum()
            assert torch.allclose(
                means[view, :, superpoint], full[view][:, at].mean(dim=1).nan_to_num(), atol=1e-5
            )


def test_unsure_unstable_and_repeated_masks_are_dropped():
    logits = torch.tensor(
        [[[5, 5, -5, -5], [5, 5, -5, -5], [-5, -5, 5, 5], [-5, 0.5, 0.5, 5], [-5, -5, -5, -5]]]
    )
    kept = select(logits, torch.ones(1, 4), torch.tensor([[0.8, 0.9, 0.05, 0.9, 0.9]]), SegmentSettings())
    assert torch.equal(kept.masks, sets("##.."))
    assert kept.quality.tolist() == pytest.approx([0.9])


def test_a_patch_of_another_colour_gets_an_early_click():
    graph = chain(16)
    graph.colours[6] = 1
    clicks = spread_clicks((torch.arange(64) // 4).expand(1, 64, 64), graph, 3)
    assert (clicks[0, :, 0] * 16).long().tolist() == [0, 6, 15]


def test_a_group_grows_through_views_that_never_see_its_start():
    pixels = sets("####......", "..####....", "....######")
    masks = sets(".###......", "..####....", "....###...", ".......###")
    proposals = Proposals(masks, torch.tensor([0, 1, 2, 2]), torch.ones(4), pixels)
    groups = grow_groups(MaskMatcher(proposals, torch.ones(10)), SegmentSettings())
    assert torch.equal(groups, sets(".######...", ".......###"))


def test_a_group_in_two_places_is_two_groups_and_loses_its_specks():
    groups = connected_groups(marks("########.#.####"), chain(15))
    assert np.array_equal(groups, marks("########.......", "...........####"))


def test_flattening_keeps_a_small_part_on_a_large_one_and_leaves_out_a_weak_cut():
    members = marks("########....", "##..........", "........####", ".....#####..")
    owner = flatten(members, np.array([0.8, 0.7, 0.8, 0.1]), np.ones(12), part_cost=0.03)
    # Once one of the large groups is painted, the other is what is left over.
    assert by_size(owner, np.ones(12)).tolist() == [2] * 2 + [0] * 6 + [1] * 4


def test_tidying_fills_specks_and_hidden_places_and_splits_what_is_apart():
    owner = np.array([0] * 30 + [1] + [0] * 25 + [1] * 20 + [2] * 2 + [0] * 12)
    seen = owner != 2
    part = tidy(owner, np.array([67, 21]), seen, chain(90))
    assert len(set(part)) == len(set(part[[0, 31, 60, 89]])) == 4
    assert part[30] in (part[0], part[31])
    assert part[76] == part[60]
    assert part[77] == part[89] != part[0]


@pytest.mark.parametrize("masks", [torch.zeros(0, 4), sets("####")])
def test_with_no_mask_of_a_part_the_shape_is_one_part_with_no_confidence(masks):
    proposals = Proposals(masks, torch.zeros(len(masks)).long(), torch.ones(len(masks)), torch.ones(1, 4))
    parts = find_parts(proposals, chain(4), torch.tensor([[0.0, 0, 1]]), SegmentSettings())
    assert parts.superpoint_part.tolist() == [0] * 4
    assert parts.group_score[parts.part_group].tolist() == [0]
