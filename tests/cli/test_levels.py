"""--granularity, and the levels that it is exported as, on real labels."""

from itertools import pairwise

import h5py
import numpy as np
import pytest

from tests.commands import call
from zerops_label import PartDataset
from zerops_label.evaluation import evaluate_run
from zerops_label.runs import RunFolder


def parts_of(run):
    folder = RunFolder.open(run)
    return [folder.load(entry) for entry in folder.shapes()]


def count(shapes):
    return sum(len(shape.instance_score) for shape in shapes)


def test_the_granularity_cuts_what_no_name_asks_for_with_no_segmenting(run):
    segments, medium = sorted(run.glob("segments/*/*")), parts_of(run)
    call("rename", run, "--granularity", "FINE")
    fine = parts_of(run)
    assert count(fine) > count(medium)
    assert sorted(run.glob("segments/*/*")) == segments
    for before, after in zip(medium, fine, strict=True):
        assert np.array_equal(before.semantic_seg, after.semantic_seg)
        assert sorted(filter(None, before.instance_name)) == sorted(filter(None, after.instance_name))


def test_with_no_names_a_run_has_the_level_that_was_asked_for(run):
    call("rename", run, "--parts", "", "--granularity", "coarse")
    for shape in parts_of(run):
        assert np.array_equal(shape.segmentation.superpoint_part, shape.segmentation.levels[0])
    call("rename", run, "--granularity", "medium")
    for shape in parts_of(run):
        assert np.array_equal(shape.segmentation.superpoint_part, shape.segmentation.levels[1])


def test_the_export_has_three_nested_levels_and_the_runs_own_is_the_default(run, tmp_path):
    out = tmp_path / "out"
    call("export", run, "--format", "partnet", "--out", out, "--split", "100/0/0")
    assert evaluate_run(RunFolder.open(run), out).map50 == pytest.approx(100)
    levels = [PartDataset(out, level=level) for level in (1, 2, 3)]
    assert levels[0].part_names == levels[1].part_names == levels[2].part_names
    counts = np.zeros(3)
    for at, own in enumerate(PartDataset(out)):
        instances = [level[at]["instance"].numpy() for level in levels]
        assert np.array_equal(own["instance"], instances[1])
        counts += [each.max() + 1 for each in instances]
        for outer, inner in pairwise(instances):
            assert all(len(set(outer[inner == part])) == 1 for part in range(inner.max() + 1))
    assert counts[0] < counts[1] < counts[2]
    for level, dataset in enumerate(levels, 1):
        with h5py.File(out / f"sem_seg_h5/{dataset.categories[0]}-{level}/train-00.h5") as file:
            assert np.array_equal(file["label_seg"][0] - 1, dataset[0]["semantic"])


def test_one_cut_has_no_granularity(tmp_path):
    words = "--preset", "paper", "--granularity", "fine"
    assert "no granularity" in " ".join(
        call("run", tmp_path, "--out", tmp_path / "run", *words, code=2).stderr.split()
    )
