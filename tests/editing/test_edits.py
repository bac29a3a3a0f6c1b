"""Edits on the bundled examples, with the real SAM."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.editing.parts import FRONT, LEFT, RIGHT, best_view, in_patches, merged, part_at, superpoint_maps
from tests.review.reviewers import CHAIR, TEAPOT, load
from zerops_label import SegmentSettings
from zerops_label.editing.apply import apply_edits
from zerops_label.editing.editor import Editor
from zerops_label.editing.edits import Addition, Click, Edits, Outline, Redrawing
from zerops_label.editing.lifting import Lifter
from zerops_label.views.polygons import innermost, trace

VIEWS = range(SegmentSettings().views)


@pytest.fixture(scope="module")
def editor():
    return Editor(SegmentSettings().sam)


@pytest.fixture(scope="module")
def teapot(demo):
    return load(demo[0], TEAPOT)


@pytest.fixture(scope="module")
def chair(demo, editor):
    """A mesh, and its lifter."""
    shape = load(demo[0], CHAIR)
    return shape, editor.lifter(shape.segmentation)


def outline(view, mask):
    return Outline(view, tuple(map(tuple, trace(mask, 24))))


def iou(first, second):
    return (first & second).sum() / (first | second).sum()


@pytest.mark.parametrize("side", [LEFT, RIGHT])
@pytest.mark.parametrize("by_click", [True, False])
def test_a_mark_in_one_view_finds_a_missed_part_on_every_side(teapot, editor, side, by_click):
    part = part_at(teapot, side)
    before = merged(teapot, part, part_at(teapot, FRONT))
    view, mask = best_view(teapot, part, VIEWS)
    mark = Click(view, innermost(mask)) if by_click else outline(view, mask)
    after = editor.apply(before, Edits(added={"new": Addition("found", mark)})).shape

    found, wanted = after.semantic_seg == after.part_names.index("found"), teapot.instance_seg == part
    hidden = ~np.isin(teapot.segmentation.input_superpoint, superpoint_maps(teapot, [view]))
    least = 0.5 if by_click else 0.75  # SAM can rate a mask of most of a part above that of all of it
    assert iou(found, wanted) > least
    assert (wanted & hidden).any() and found[wanted & hidden].mean() > least - 0.05
    assert np.array_equal(after.instance_seg[~found], before.instance_seg[~found])
    assert np.array_equal(after.semantic_seg[~found], before.semantic_seg[~found])


def test_an_outline_leaves_a_small_named_part_standing_inside_it(teapot, editor):
    handle = part_at(teapot, LEFT)
    view, _ = best_view(teapot, handle, VIEWS)
    everything = Outline(view, ((0, 0), (1, 0), (1, 1), (0, 1)))
    unnamed = dict.fromkeys(range(len(teapot.instance_score)))
    edits = Edits(renamed=unnamed | {handle: "grip"}, added={"new": Addition("pot", everything)})
    after = editor.apply(teapot, edits).shape
    assert np.array_equal(after.semantic_seg == after.part_names.index("grip"), teapot.instance_seg == handle)
    assert (after.semantic_seg == after.part_names.index("pot")).mean() > 0.8


def test_a_redrawn_border_moves_on_both_sides_and_nowhere_else(teapot, editor):
    spout, body = part_at(teapot, RIGHT), part_at(teapot, FRONT)
    view, mask = best_view(teapot, spout, VIEWS)
    x = teapot.segmentation.points[:, 0]
    tip = np.zeros(len(teapot.segmentation.superpoint_part) + 1, bool)
    tip[teapot.segmentation.superpoint[x > 0.7]] = True
    shorter = Redrawing(outline(view, mask), outline(view, tip[superpoint_maps(teapot, [view])[0]]))
    was = teapot.segmentation.point_part
    now = editor.apply(teapot, Edits(redrawn={spout: shorter})).shape.segmentation.point_part
    assert (now[(was == spout) & (x < 0.6)] != spout).mean() > 0.8
    assert (now[(was == spout) & (x > 0.8)] == spout).mean() > 0.9
    assert set(was[now != was]) <= {spout}

    longer = Redrawing(outline(view, mask), Outline(view, ((0, 0), (1, 0), (1, 1), (0, 1))))
    now = editor.apply(teapot, Edits(redrawn={spout: longer})).shape.segmentation.point_part
    assert (now[was == body] == now[was == spout][0]).all()


def test_an_outline_smaller_than_a_superpoint_still_makes_a_part(teapot, editor):
    view, mask = best_view(teapot, part_at(teapot, FRONT), VIEWS)
    x, y = innermost(mask)
    speck = Outline(view, ((x, y), (x + 0.002, y), (x, y + 0.002)))
    after = editor.apply(teapot, Edits(added={"new": Addition("speck", speck)})).shape
    assert 0 < (after.semantic_seg == after.part_names.index("speck")).mean() < 0.01


def test_two_people_who_add_one_part_get_one_part_under_the_later_name(teapot, editor):
    spout = part_at(teapot, RIGHT)
    before = merged(teapot, spout, part_at(teapot, FRONT))
    view, mask = best_view(teapot, spout, VIEWS)
    other = best_view(teapot, spout, [each for each in VIEWS if each != view])
    added = {"a": Addition("nose", outline(view, mask), "a"), "b": Addition("beak", outline(*other), "b")}
    edited = editor.apply(before, Edits(added=added))
    assert edited.disputed and "nose" not in edited.shape.part_names
    assert edited.shape.instance_name.count("beak") == 1


def test_merging_moves_one_id_at_most(teapot):
    before = in_patches(teapot, 10)
    after = apply_edits(before, Edits(merged=((3, 5),)), None).shape
    assert np.array_equal(after.instance_seg, np.array([0, 1, 2, 5, 4, 5, 6, 7, 8, 3])[before.instance_seg])
    assert after.instance_name[5] == before.instance_name[5] and after.instance_score[5] == 1


class BallLifter(Lifter):
    """Takes a click's view for a superpoint and its x for a radius, so that many edits are quick to try."""

    def __init__(self, graph):
        self.graph = graph

    def lift(self, mark):
        return np.linalg.norm(self.graph.centres - self.graph.centres[mark.view], axis=1) <= mark.place[0]


@given(st.data())
def test_any_edits_leave_whole_labels_and_the_untouched_parts_as_they_were(chair, data):
    shape, lifter = chair[0], BallLifter(chair[1].graph)
    part, name = st.sampled_from(range(len(shape.instance_score))), st.sampled_from([None, "seat", "new"])
    ball = st.builds(Click, st.integers(0, 2000), st.tuples(st.floats(0, 0.5), st.just(0)))
    added = data.draw(st.dictionaries(st.sampled_from("abc"), st.builds(Addition, name, ball)))
    region = st.sampled_from([*range(len(shape.instance_score)), *added])
    edits = Edits(
        renamed=data.draw(st.dictionaries(part, name, max_size=2)),
        deleted=data.draw(st.frozensets(part, max_size=2)),
        added=added,
        merged=tuple(data.draw(st.lists(st.tuples(region, region), max_size=3))),
    )
    after = apply_edits(shape, edits, lambda: lifter).shape
    assert set(after.instance_seg) == set(range(len(after.instance_score)))
    assert after.part_names[: len(shape.part_names)] == shape.part_names

    owner = shape.segmentation.superpoint_part
    touched = {*edits.renamed, *edits.deleted, *(each for pair in edits.merged for each in pair)}
    touched |= {each for addition in added.values() for each in owner[lifter.lift(addition.mark)]}
    for each in set(owner) - touched:
        (now,) = set(after.segmentation.superpoint_part[owner == each])
        assert after.instance_name[now] == shape.instance_name[each]
        assert after.instance_score[now] == shape.instance_score[each]
