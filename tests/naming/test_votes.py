import pytest
import torch

from zerops_label.models.detector import Detections
from zerops_label.naming.boxes import check_boxes
from zerops_label.naming.cnvp import choose_names, penalise
from zerops_label.naming.words import spoken

VOTES = torch.tensor([[10.0, 7, 5, 4], [0, 4, 0, 0], [0, 0, 0, 0]])


def test_cnvp_keeps_the_highest_halves_the_near_and_drops_the_rest():
    assert penalise(VOTES).tolist() == [[10, 3.5, 2.5, 0], [0, 4, 0, 0], [0, 0, 0, 0]]


def test_a_names_best_part_beats_another_names_runner_up():
    name, vote = choose_names(VOTES)
    assert name.tolist() == [0, 1, 0, -1]
    assert vote.tolist() == [10, 4, 2.5, 0]


def box_votes(box, hidden=0):
    """A 10 x 10 view: part 0 is the left six columns, part 1 the right four, with `hidden` more points."""
    point_part = torch.cat(
        [(torch.arange(100) % 10 >= 6).long(), torch.ones(hidden).long(), torch.tensor([2])]
    )
    found = Detections(torch.tensor([box]), torch.tensor([0]), torch.tensor([0.5]))
    return check_boxes(found, torch.arange(100).view(10, 10), point_part, 3)[0].tolist()


def test_a_box_votes_by_score_and_overlap():
    assert box_votes([0.5, 0, 1, 1]) == pytest.approx([0, 0.5 * 40 / 50, 0])


def test_a_box_is_dropped_when_2d_and_3d_disagree():
    # In 2D part 1 wins, 0.8 to 0.1. In 3D it has 40 / 1050, against part 0's 10 / 100.
    assert box_votes([0.5, 0, 1, 1], hidden=1000) == [0, 0, 0]


def test_a_box_around_the_whole_object_is_dropped():
    assert box_votes([0.0, 0, 1, 1]) == [0, 0, 0]


@pytest.mark.parametrize("name", ["CoffeeMachine", "coffee_machine", " Coffee  Machine"])
def test_names_are_read_as_words(name):
    assert spoken(name) == "coffee machine"
