"""Names choose among the levels, and copies of a part share a name."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from tests.made_graphs import marks
from tests.made_runs import labelled
from zerops_label.cuts import by_size
from zerops_label.naming.level import cut_for_names
from zerops_label.naming.repeats import kinds_of
from zerops_label.naming.zero_shot import unnamed
from zerops_label.shapes.moments import measure_moments

# A body, the two halves of a lid, and two buttons on it.
AREA = np.float32([600, 210, 190, 6, 4])
LEVELS = np.int16([[0, 1, 1, 1, 1], [0, 1, 2, 2, 2], [0, 1, 2, 3, 4]])
GROUPS = marks(".####", ".#...", "..###", "...#.", "....#")
POT = replace(
    labelled([0], [-1]).segmentation,
    superpoint=np.repeat(np.arange(5), AREA.astype(int)),
    seen=np.ones(5, bool),
    groups=GROUPS,
    group_score=np.float32([0.4, 0.5, 0.5, 0.1, 0.1]),
    superpoint_part=LEVELS[1],
    part_group=np.int16([0, 1, 2]),
    levels=LEVELS,
)


@pytest.mark.parametrize(
    ("wanted", "parts"),
    [([], [0, 1, 2, 2, 2]), ([0], [0, 1, 1, 1, 1]), ([0, 3, 4], [0, 1, 1, 2, 3])],
    ids=["no name fits", "lid", "lid and buttons"],
)
def test_a_lid_is_one_part_and_so_is_each_button_on_it(wanted, parts):
    def want(sets, score):
        return (sets[:, None] == GROUPS[wanted]).all(axis=2).sum(axis=1)

    assert by_size(cut_for_names(POT, AREA, want), AREA).tolist() == parts


def test_edited_parts_are_kept_at_every_granularity():
    assert unnamed(POT, "fine")[1].recut_part.tolist() == LEVELS[2].tolist()
    edited = POT.with_parts(np.int16([0, 0, 0, 1, 1]), np.ones(2, np.float32))
    assert [unnamed(edited, each)[1] for each in ("coarse", "medium", "fine")] == [None] * 3


def test_turned_copies_are_of_one_kind_and_other_sizes_and_colours_are_not():
    leg = np.random.default_rng(0).random((300, 3)) * [0.05, 0.6, 0.05]
    points = np.vstack([leg, Rotation.random(rng=1).apply(leg), leg * 2, leg])
    part = np.arange(1200) // 300
    kind = kinds_of(measure_moments(points, np.uint8([[200] * 3, [20] * 3])[part // 3], part))
    assert kind[0] == kind[1]
    assert len(set(kind)) == 3
