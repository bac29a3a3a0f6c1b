"""Examples through the Python API, with the real weights."""

from dataclasses import replace

import numpy as np
import pytest

from zerops_label import Labeller, UsageError
from zerops_label.examples.objects import teapot
from zerops_label.examples.solids import joined_surface
from zerops_label.naming.learning.example import KnownShape


@pytest.fixture(scope="module")
def labeller():
    return Labeller()


@pytest.fixture(scope="module")
def examples(labeller, teapots, tmp_path_factory):
    return labeller.learn(teapots.write(tmp_path_factory.mktemp("examples"), 1)) * 4


@pytest.fixture(scope="module")
def unnamed(labeller, teapots):
    return labeller.label(teapots.cloud(2).points, colours=teapots.cloud(2).colours)


def taught_by_itself(labeller, shape, names, semantic, instance):
    known = KnownShape(shape.segmentation, names, semantic, instance)
    return labeller.rename(shape, examples=[labeller.study(known)] * 4)


def test_a_turned_shape_takes_the_names_and_the_parts_of_the_examples(labeller, teapots, examples, unnamed):
    shape = labeller.rename(unnamed, examples=examples)
    assert shape.part_names == teapots.names
    assert teapots.accuracy(shape) > 0.8
    assert sorted(shape.instance_name, key=str) == [None, "p1", "p2", "p3"]
    assert ((shape.instance_score > 0) & (shape.instance_score <= 1)).all()
    parts = shape.segmentation
    assert np.array_equal(parts.groups[parts.part_group].argmax(axis=0), parts.superpoint_part)
    assert np.array_equal(parts.superpoint, unnamed.segmentation.superpoint)


def test_renaming_starts_from_the_first_cut(labeller, examples, unnamed):
    once = labeller.rename(unnamed, examples=examples)
    assert np.array_equal(labeller.rename(once, examples=examples).instance_seg, once.instance_seg)
    assert np.array_equal(labeller.rename(once).instance_seg, unnamed.instance_seg)


def test_names_match_in_any_case_and_those_not_asked_for_stay_off(labeller, teapots, examples, unnamed):
    shape, true = labeller.rename(unnamed, ["P3"], examples=examples), teapots.cloud(2).semantic_seg
    assert ((shape.semantic_seg == 0) == (true == 2)).mean() > 0.98


def test_a_name_that_no_example_was_checked_for_is_found_by_its_word(labeller, teapots, examples, unnamed):
    shape = labeller.rename(unnamed, ["p1", "handle"], category="Teapot", examples=examples)
    true = teapots.cloud(2).semantic_seg
    assert (shape.semantic_seg[true == 0] == 0).mean() > 0.8
    assert (shape.semantic_seg[true == 2] == 1).mean() > 0.8


def test_parts_are_as_coarse_as_the_examples_even_with_no_names(labeller, unnamed):
    part = unnamed.segmentation.superpoint_part
    whole = taught_by_itself(labeller, unnamed, (), np.full_like(part, -1), np.zeros_like(part))
    fine = taught_by_itself(labeller, unnamed, (), np.full_like(part, -1), part)
    assert len(whole.instance_score) == 1
    assert len(fine.instance_score) >= 4
    assert (fine.semantic_seg == -1).all()


def test_pieces_that_an_example_counts_as_one_part_become_one(labeller, teapots, unnamed):
    true = np.empty(len(unnamed.segmentation.seen), int)
    true[unnamed.segmentation.input_superpoint] = teapots.cloud(2).semantic_seg
    sticks_out = (true > 0).astype(int)  # the spout and the handle, which do not touch
    one = taught_by_itself(labeller, unnamed, ("x",), sticks_out - 1, sticks_out)
    two = taught_by_itself(labeller, unnamed, ("x",), sticks_out - 1, true.clip(min=0))
    assert (one.instance_name.count("x"), two.instance_name.count("x")) == (1, 2)


def test_on_a_mesh_every_part_has_a_triangle(labeller, examples):
    mesh = joined_surface([solid for part in teapot().parts for solid in part.solids])
    shape = labeller.label(mesh.vertices, faces=mesh.faces, examples=examples)
    assert np.unique(shape.instance_seg).tolist() == list(range(len(shape.instance_score)))
    assert {"p1", "p2", "p3"} <= set(shape.instance_name)


def test_a_checked_shape_is_an_example(labeller, examples, unnamed):
    shape = labeller.rename(unnamed, examples=examples)
    checked = replace(shape, naming=replace(shape.naming, names=("a", "b", "c")))
    assert [example.shown for example in labeller.learn(checked)] == [{"a", "b", "c"}]


def test_a_folder_is_not_yet_examples(labeller, unnamed):
    with pytest.raises(UsageError, match=r"Labeller\.learn"):
        labeller.rename(unnamed, examples="folder")
