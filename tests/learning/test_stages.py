"""Properties of matching, with no model."""

import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.made_graphs import chain
from zerops_label.naming.learning.instances import PartVotes, cut
from zerops_label.naming.learning.matching import transport
from zerops_label.naming.learning.study import draw

seeds = st.integers(0, 2**31)


@given(seeds, st.integers(1, 40), st.integers(1, 40), st.sampled_from([0, 1, 100]))
def test_transport_shares_out_every_row(seed, rows, columns, scale):
    generator = torch.Generator().manual_seed(seed)
    cost = scale * torch.rand(rows, columns, generator=generator)
    supply, demand = (torch.rand(count, generator=generator).softmax(dim=0) for count in (rows, columns))
    share = transport(cost, supply, demand)
    assert (share >= 0).all()
    assert torch.allclose(share.sum(dim=1), torch.ones(rows))


def test_transport_gives_a_place_that_is_nobodys_nearest_to_its_best_row():
    cost = torch.tensor([[0.0, 1.0], [0.0, 0.1]])
    even = torch.full((2,), 0.5)
    assert transport(cost, even, even).argmax(dim=1).tolist() == [0, 1]


@given(st.lists(st.sampled_from([0, 1e-6, 1]), min_size=1).filter(any), st.integers(1, 20))
def test_draws_are_distinct_and_never_of_no_chance(chance, count):
    drawn = draw(np.array(chance), count)
    assert len(set(drawn)) == len(drawn) == min(count, np.count_nonzero(chance))
    assert np.array(chance)[drawn].all()


@given(seeds, st.integers(2, 40))
def test_no_part_holds_two_names_and_every_name_keeps_a_part(seed, length):
    rng = np.random.default_rng(seed)
    name, cell = rng.integers(-1, 2, length), rng.integers(3, size=length)
    votes = PartVotes(
        rng.random((length, 4)) ** 8, np.arange(4) // 2, rng.uniform(0.01, 1, 4), rng.random(4) < 0.5
    )
    part = cut(name, cell, votes, chain(length))
    assert all(len(set(name[part == each])) == 1 for each in set(part) - {-1})
    assert set(name[part >= 0]) == set(name)


def test_touching_pieces_stay_apart_only_if_they_match_different_parts():
    name, cell = np.zeros(8, int), np.arange(8) // 2
    two_doors = PartVotes(np.eye(2)[np.arange(8) // 4], np.zeros(2), np.full(2, 0.5), np.zeros(2, bool))
    one_door = PartVotes(np.ones((8, 1)), np.zeros(1), np.ones(1), np.zeros(1, bool))
    assert np.flatnonzero(np.diff(cut(name, cell, two_doors, chain(8)))).tolist() == [3]
    assert len(set(cut(name, cell, one_door, chain(8)))) == 1


def test_pieces_that_are_most_like_different_examples_are_still_one_part():
    share = np.array([[0.99, 0.01], [0.01, 0.99]]).repeat(2, axis=0)
    votes = PartVotes(share, np.arange(2), np.ones(2), np.zeros(2, bool))
    assert len(set(cut(np.zeros(4, int), np.arange(4) // 2, votes, chain(4)))) == 1
