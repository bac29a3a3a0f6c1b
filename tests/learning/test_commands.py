"""Examples and reviews through the command line, with the real weights."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from tests.commands import call
from zerops_label.runs import RunFolder


def labels(folder):
    run = RunFolder.open(folder)
    return {entry.id: run.load(entry) for entry in run.done()}


@pytest.fixture(scope="module")
def taught(teapots, tmp_path_factory):
    """A run after one example, which is then deleted."""
    home = tmp_path_factory.mktemp("taught")
    shapes = teapots.write(home / "shapes", 2, 3, labels=False)
    call(
        "run", shapes, "--out", home / "run", "--examples", teapots.write(home / "examples", 1), "--shards", 1
    )
    shutil.rmtree(home / "examples")
    return home


@pytest.fixture
def moved(taught, tmp_path):
    return shutil.copytree(taught / "run", tmp_path / "moved")


def test_a_run_is_named_after_its_examples_and_a_plain_run_keeps_that(taught, moved, teapots):
    again = call("run", taught / "shapes", "--out", moved)
    assert "Nothing to do" in again.stdout and not {"torch", "ray"} & again.imported
    assert [teapots.accuracy(shape) > 0.7 for shape in labels(moved).values()] == [True, True]


def test_the_data_card_says_that_examples_were_used(moved, tmp_path):
    call("export", moved, "--format", "npz", "--out", tmp_path / "set")
    assert "matched by facebook/dinov2" in (tmp_path / "set" / "data-card.npz.md").read_text()


def test_reviews_teach_the_other_shapes_and_there_is_a_way_back(taught, moved):
    run = RunFolder.open(moved)
    entry, other = run.shapes()
    before, shape = run.load(other), run.load(entry)
    run.add_review(entry, replace(shape, naming=replace(shape.naming, names=("p1", "p2", "grip"))))
    reviews = {path: path.read_bytes() for path in (moved / "reviews").iterdir()}

    call("rename", moved, "--no-examples", "--parts", "")
    machine = run.load_machine_segmentation(other)
    assert np.array_equal(labels(moved)[other.id].segmentation.superpoint_part, machine.superpoint_part)

    assert "Naming 1 shape." in call("rename", moved).stderr
    after = labels(moved)[other.id]
    assert after.part_names == ("p1", "p2", "grip")
    assert (after.semantic_seg == before.semantic_seg).mean() > 0.9
    assert {path: path.read_bytes() for path in (moved / "reviews").iterdir()} == reviews
    assert "Nothing to do" in call("run", taught / "shapes", "--out", moved).stdout


def test_a_damaged_example_fails_its_shapes_with_the_cause(moved):
    [example] = (moved / "examples").iterdir()
    example.write_bytes(example.read_bytes()[:100])
    assert f"{example} is missing or damaged" in call("rename", moved, "--parts", "p1", code=1).stdout
