"""The steps of the published method, on cases worked out by hand."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from zerops_label.segment.paper.clusters import Clusters
from zerops_label.segment.paper.extension import choose_masks
from zerops_label.segment.paper.merge import finest_owner, merge, unite_similar
from zerops_label.segment.paper.method import on_superpoints
from zerops_label.shapes.farthest import farthest_points, most_central
from zerops_label.shapes.surface import fit_surface


def spans(*ends, points=20):
    return np.array([[start <= point < stop for point in range(points)] for start, stop in ends])


def test_the_merge_unites_similar_groups_and_lets_finer_ones_win():
    # By size: A 0-12, B 6-14 (IoU with A 6/14), C 15-19, D 2-4 (2/14 with A and B), E 3-4 (1/2 with D).
    groups = spans((2, 4), (6, 14), (0, 12), (3, 4), (15, 19))
    kept, went_to = unite_similar(groups, 0.3)
    assert np.array_equal(kept, spans((0, 14), (15, 19), (2, 4)))
    assert went_to.tolist() == [2, 0, 0, 2, 1]
    assert finest_owner(kept).tolist() == [0, 0, 2, 2, *[0] * 10, -1, 1, 1, 1, 1, -1]


def test_a_group_joins_the_first_kept_group_above_the_threshold_not_the_best():
    # The third has IoU 4/13 with the first, and 6/8 with the second.
    groups = spans((0, 10), (7, 14), (6, 13))
    assert unite_similar(groups, 0.3)[1].tolist() == [0, 1, 0]
    assert unite_similar(groups, 0.31)[1].tolist() == [0, 1, 1]


def test_a_group_is_compared_with_the_union_so_far_and_must_exceed_the_threshold():
    assert unite_similar(spans((0, 10), (0, 3)), 0.3)[1].tolist() == [0, 1]
    # The third has IoU 1/14 with the first alone, and 5/14 once the second is in.
    assert unite_similar(spans((0, 10), (5, 14), (9, 14)), 0.3)[1].tolist() == [0, 0, 0]


@given(st.integers(0, 1000), st.floats(0, 1))
def test_the_merge_loses_no_point_and_invents_none(seed, threshold):
    rng = np.random.default_rng(seed)
    groups = rng.random((12, 37)) < rng.random((12, 1)) / 2
    groups[:, 0] = True
    kept, went_to = unite_similar(groups, threshold)
    assert np.array_equal(kept, [groups[went_to == each].any(axis=0) for each in range(len(kept))])
    assert np.array_equal(finest_owner(kept) >= 0, groups.any(axis=0))


def test_sve_takes_the_smallest_mask_and_only_if_sam_is_sure_of_it():
    area = torch.tensor([[50, 10, 90], [50, 10, 90]])
    choice, is_sure = choose_masks(area, torch.tensor([[0.9, 0.8, 0.99], [0.9, 0.79, 0.99]]))
    assert choice.tolist() == [1, 1]
    assert is_sure.tolist() == [True, False]


def test_farthest_points_on_a_line():
    points = np.float32([0, 1, 4, 6, 10])[:, None] * np.float32([1, 0, 0])
    assert farthest_points(points, 4, 1).tolist() == [1, 4, 3, 2]
    assert most_central(points) == 2


@given(st.integers(0, 1000))
def test_the_largest_cluster_is_dbscans(seed):
    rng = np.random.default_rng(seed)
    points, members = rng.random((150, 3)), rng.random(150) < rng.random()
    near = (cdist(points, points) < 0.17) & members & members[:, None]
    core = near.sum(axis=1) >= 3
    found = Clusters(points, 0.17).largest(members)
    _, piece = connected_components(near & core & core[:, None])
    cores = [core & (piece == each) for each in np.unique(piece[core])]
    assert found.any() == bool(cores)
    if cores:
        # A border point between two clusters may go to either.
        (own,) = (each for each in cores if np.array_equal(found & core, each))
        assert not (found & ~near[own].any(axis=0)).any()
        assert found.sum() >= max(
            (near[each].any(axis=0) & ~near[core & ~each].any(axis=0)).sum() for each in cores
        )


def strip(length=60):
    """Ten rows of points, 0.01 apart, and the column of each."""
    column = np.arange(length * 10) // 10
    points = np.column_stack([column, np.arange(length * 10) % 10, 0 * column]) / 100
    return fit_surface(points, np.zeros(points.shape, np.uint8), 1), column


def test_the_merge_drops_strays_closes_pinholes_and_leaves_the_rest_unlabelled():
    surface, column = strip()
    first, second = column < 20, (column < 18) | (column == 50)
    first[55] = second[55] = False
    merged = merge([np.stack([first, column < 4]), second[None]], surface, 0.3)
    assert merged.score.tolist() == [1, 0.5]
    assert (merged.owner[column < 4] == 1).all()
    assert (merged.owner[(column >= 4) & (column < 20)] == 0).all()
    assert (merged.owner[column > 22] == -1).all()

    superpoint, parts = on_superpoints(merged, column // 7, column < 56)
    assert np.array_equal(parts.superpoint_part[superpoint], merged.owner % 3)
    assert parts.group_score[parts.part_group].tolist() == [1, 0.5, 0]
    assert np.array_equal(parts.seen[superpoint], column < 56)
    assert parts.groups[parts.part_group[parts.superpoint_part], np.arange(len(parts.seen))].all()


def test_with_no_group_the_shape_is_one_part_with_no_confidence():
    surface, column = strip()
    merged = merge([np.zeros((0, len(column)), bool)], surface, 0.3)
    _, parts = on_superpoints(merged, column // 7, column >= 0)
    assert not parts.superpoint_part.any()
    assert parts.group_score.tolist() == [0]
