import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from tests.sgpn.dense import dense_group_merging, dense_losses
from zerops_label.sgpn.grouping import group_merging
from zerops_label.sgpn.losses import Targets, sgpn_losses
from zerops_label.sgpn.nearest import nearest
from zerops_label.sgpn.network import Heads

seeds = st.integers(0, 2**32)


def made_batch(seed, points, parts, dtype=torch.float64):
    rng = np.random.default_rng(seed)
    part = rng.integers(-1, parts, (2, points))
    semantic = np.append(rng.integers(3, size=parts), 0)[part]
    embedding = 0.5 * rng.normal(size=(parts + 1, 4))[part] + 0.3 * rng.normal(size=(2, points, 4))
    outputs = embedding, rng.random((2, points)), rng.normal(size=(2, points, 4))
    weights = rng.random((2, points)) * (part >= 0), rng.random((2, points))
    return (
        Heads(*(torch.tensor(each, dtype=dtype, requires_grad=True) for each in outputs)),
        Targets(torch.tensor(part), torch.tensor(semantic), *(torch.tensor(w, dtype=dtype) for w in weights)),
    )


@given(seeds, st.sampled_from([1, 7, 90, 500]), st.integers(1, 9), st.floats(1, 10))
def test_the_losses_and_their_gradients_are_the_dense_ones(seed, points, parts, alpha):
    heads, targets = made_batch(seed, points, parts)
    ours, dense = sgpn_losses(heads, targets, alpha), dense_losses(heads, targets, alpha)
    torch.testing.assert_close(tuple(ours), dense, rtol=1e-6, atol=1e-7)
    gradients = (torch.autograd.grad(sum(each), heads) for each in (ours, dense))
    torch.testing.assert_close(*gradients, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("scale, shift, weight", [(0, 0, 1), (1e6, 0, 1), (1, 1e4, 1), (1, 0, 0)])
def test_the_losses_stay_finite_when_points_coincide_fly_apart_or_weigh_nothing(scale, shift, weight):
    heads, targets = made_batch(0, 200, 5, torch.float32)
    targets = Targets(*targets[:2], *(each * weight for each in targets[2:]))
    moved = Heads(heads.embedding * scale + shift, heads.confidence, heads.logits * scale)
    losses = sgpn_losses(moved, targets, 10)
    assert all(loss.isfinite() and loss >= 0 for loss in losses)
    assert all(gradient.isfinite().all() for gradient in torch.autograd.grad(sum(losses), heads))


@given(seeds, st.sampled_from([3, 64, 200, 900]), st.integers(1, 12), st.integers(1, 12), st.floats(0, 1))
def test_group_merging_is_the_dense_loop(seed, points, parts, spread, sure):
    rng = np.random.default_rng(seed)
    part = rng.integers(parts, size=points)
    # Sixteenths, whose squares add up without rounding in any order.
    embedding = rng.integers(-24, 25, (parts, 5))[part] + rng.integers(-spread, spread + 1, (points, 5))
    semantic = np.where(rng.random(points) < 0.05, 3, rng.integers(3, size=parts)[part])
    confidence = (sure * rng.random(points) * 2).clip(0, 1).astype(np.float32)
    threshold, least_size = rng.integers(8, 300, 5) / 256, rng.integers(1, 30, 5)
    inputs = (embedding / 16).astype(np.float32), confidence, semantic, threshold, least_size
    ours, dense = group_merging(*inputs), dense_group_merging(*inputs)
    assert ours.group.tolist() == dense[0].tolist() and ours.semantic.tolist() == dense[1].tolist()
    assert ours.score == pytest.approx(dense[2], abs=1e-5)


def test_the_first_group_is_kept_when_no_point_is_left_over():
    embedding = np.repeat(np.float32([[0], [5]]), 100, axis=0)
    groups = group_merging(embedding, np.ones(200), np.zeros(200, int), np.ones(1), np.full(1, 50))
    assert groups.group.tolist() == [0] * 100 + [1] * 100


@given(seeds, st.sampled_from([16, 300, 5000]), st.integers(1, 16), st.sampled_from([0, 1e-3, 1]))
def test_the_grid_finds_what_a_tree_does(seed, count, neighbours, thickness):
    rng = np.random.default_rng(seed)
    points = (rng.normal(size=(count, 3)) * (1, thickness, thickness)).astype(np.float32)
    points[: count // 4] = points[0]
    queries = np.concatenate([points[::7], 3 * rng.normal(size=(20, 3))]).astype(np.float32)
    distances, found = nearest(points, queries, neighbours)
    wanted = KDTree(points).query(queries, range(1, neighbours + 1))[0] ** 2
    np.testing.assert_allclose(distances, wanted, rtol=1e-4, atol=1e-9)
    np.testing.assert_allclose(((points[found] - queries[:, None]) ** 2).sum(2), wanted, rtol=1e-4, atol=1e-9)
