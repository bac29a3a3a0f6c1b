from types import SimpleNamespace

import pytest
import torch

from zerops_label.models.detector import Detections
from zerops_label.naming.boxes import BoxNamer, check_boxes
from zerops_label.naming.cnvp import choose_names, penalise
from zerops_label.naming.words import spoken
from zerops_label.settings import NamingSettings
from zerops_label.views.render import Views

VOTES = torch.tensor([[10.0, 7, 5, 4], [0, 4, 0, 0], [0, 0, 0, 0]])


def test_cnvp_keeps_the_highest_halves_the_near_and_drops_the_rest():
    assert penalise(VOTES).tolist() == [[10, 3.5, 2.5, 0], [0, 4, 0, 0], [0, 0, 0, 0]]


def test_a_names_best_part_beats_another_names_runner_up():
    name, vote = choose_names(VOTES)
    assert name.tolist() == [0, 1, 0, -1]
    assert vote.tolist() == [10, 4, 2.5, 0]


def test_without_cnvp_every_part_takes_its_highest_vote():
    assert choose_names(VOTES, cnvp=False)[0].tolist() == [0, 0, 0, 0]


def grid_view(hidden=0, behind=99):
    """A 10 x 10 view: part 0 is the left six columns, and part 1 the right four.

    Part 1 has `hidden` more points behind one pixel.
    """
    pixel = torch.cat([torch.arange(100), torch.full((hidden,), behind)])
    places = (torch.stack([pixel % 10, pixel // 10]) + 0.5) / 10
    point_part = torch.cat([(torch.arange(100) % 10 >= 6).long(), torch.ones(hidden).long()])
    return torch.arange(100).view(10, 10), places, point_part


def box_votes(box, nameable=(True, True), **view):
    return check_boxes(torch.tensor([box]), *grid_view(**view), torch.tensor(nameable))[0].tolist()


def test_a_box_votes_for_the_part_that_fits_it_in_2d_and_in_3d():
    # Part 1's points span 0.3 x 0.9 of the picture, and the box 0.5 x 1. In 3D their IoU is 40 / 50.
    assert box_votes([0.5, 0, 1, 1]) == pytest.approx([0, 0.27 / 0.5])


def test_a_box_is_dropped_when_2d_and_3d_disagree():
    # In 3D part 1 now has 40 / 1050, against part 0's 10 / 100.
    assert box_votes([0.5, 0, 1, 1], hidden=1000) == [0, 0]


def test_the_unclaimed_rest_gets_no_vote_and_blocks_none():
    assert box_votes([0.5, 0, 1, 1], nameable=(True, False)) == pytest.approx([0.045 / 0.905, 0])
    assert box_votes([0.7, 0, 1, 1], nameable=(True, False)) == [0, 0]


def test_a_parts_own_box_takes_in_what_is_hidden():
    # The box holds 60 points of part 0 and 20 of part 1, whose own box now spans the picture:
    # 2D gives part 0 0.45 / 0.8, and part 1 0.675 / 0.935.
    assert box_votes([0.0, 0, 0.8, 1]) == pytest.approx([0.45 / 0.8, 0])
    assert box_votes([0.0, 0, 0.8, 1], hidden=1, behind=0) == [0, 0]


@pytest.mark.parametrize("box", [[0.0, 0, 1, 1], [0.0, 0, 0.01, 0.01], [0.3, 0.3, 0.3, 0.3]])
def test_a_box_around_everything_or_nothing_is_dropped(box):
    assert box_votes(box) == [0, 0]


@pytest.mark.parametrize(
    ("weigh", "expected"), [(False, [[0, 4], [2, 0]]), (True, [[0, 2 * 1.3 * 0.54], [2 * 0.8 * 0.75, 0]])]
)
def test_votes_add_up_over_boxes_and_views(weigh, expected):
    boxes = torch.tensor([[0.5, 0, 1, 1], [0.5, 0, 1, 1], [0, 0, 0.6, 1], [0, 0, 1, 1]])
    found = Detections(boxes, torch.tensor([0, 0, 1, 1]), torch.tensor([0.6, 0.7, 0.8, 0.9]))
    detector = SimpleNamespace(least_score=0.5, detect=lambda images, *_: [found] * len(images))
    point_map, places, point_part = grid_view()
    views = Views(torch.ones(2, 3, 10, 10), point_map.expand(2, -1, -1), places.expand(2, -1, -1))
    parts = SimpleNamespace(
        count=2, score=torch.ones(2), point_part=point_part, pictures=SimpleNamespace(usual=lambda: views)
    )
    votes = BoxNamer(detector, NamingSettings(weigh_boxes=weigh), 1).vote(parts, None, ["a", "b"], "Thing")
    expected = torch.tensor(expected)
    assert torch.allclose(votes, expected / (1 + expected.max()))


@pytest.mark.parametrize("name", ["CoffeeMachine", "coffee_machine", " Coffee  Machine"])
def test_names_are_read_as_words(name):
    assert spoken(name) == "coffee machine"
