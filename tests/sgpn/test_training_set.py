import shutil

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from zerops_label.errors import ShapeError, UsageError
from zerops_label.exporters import ExportOptions, export_run
from zerops_label.sgpn.training.samples import make_sample, shuffled
from zerops_label.sgpn.training.schedule import Schedule, TrainOptions
from zerops_label.sgpn.training.training_set import REVIEWED_TRUST, open_training_set


def parts_of(cloud):
    """(size, class, trust) of each part."""
    firsts = np.unique(cloud.part, return_index=True, return_counts=True)[1:]
    return sorted(
        (n, cloud.semantic[i], round(float(cloud.trust[i]), 2)) for i, n in zip(*firsts, strict=True)
    )


def test_an_export_gives_exact_names_unnamed_parts_and_trust(export):
    data = open_training_set(export)
    assert data.part_names == {"Chair": ("seat", "leg", "arm"), "Tea mug": ("<b>grip</b> é",)}
    assert [shape.trust for shape in data.train] == pytest.approx([REVIEWED_TRUST, 0.55, 0.5])
    assert len(data.val) == 1
    assert parts_of(data.train[0].read()) == [(100, 0, 1), (200, 0, 1), (200, 2, 1), (300, 1, 1)]
    assert parts_of(data.train[1].read()) == [(100, 0, 0.4), (200, 0, 0.5), (200, 2, 0.2), (300, 1, 0.9)]
    assert data.notes == [
        "There are no validation shapes of Tea mug, so the thresholds are fitted on training ones."
    ]


def test_unnamed_parts_teach_grouping_and_doubtful_ones_teach_less(export):
    rng = np.random.default_rng(0)
    targets = make_sample(shuffled(open_training_set(export).train[1].read(), 800, rng), 0, rng).targets
    assert len(set(targets.part[targets.semantic == 0])) == 2 and targets.part_weight.min() > 0
    for weight in (targets.part_weight, targets.semantic_weight):
        assert weight[targets.semantic == 1].mean() > 3 * weight[targets.semantic == 2].mean()


@given(st.lists(st.floats(0.05, 3), min_size=1, max_size=300), st.integers(0, 99))
def test_a_shape_comes_as_often_as_it_is_trusted(trust, epoch):
    order = Schedule.of(len(trust), TrainOptions()).order(epoch, np.array(trust))
    wanted = np.array(trust) / sum(trust) * order.size
    assert np.abs(np.bincount(order.ravel(), minlength=len(trust)) - wanted).max() < 1.001


def test_the_default_schedule_grows_slower_than_the_data():
    seen = [(each := Schedule.of(count, TrainOptions())).steps * each.batch for count in (4, 400, 10_000)]
    assert 5000 < seen[0] < seen[1] < seen[2] < 200_000


@pytest.mark.parametrize("kept", ["ins_seg_h5", "ins_seg_h5_gt", "ins_seg_h5_for_sgpn"])
def test_each_of_partnets_kinds_is_read_on_its_own(export, tmp_path, kept):
    root = tmp_path / "partnet"
    shutil.copytree(export / kept, root / "data" / kept)
    shutil.copytree(export / "stats", root / "stats")
    for folder in (root, root / "data" / kept):
        data = open_training_set(folder, ["chair"])
        assert data.part_names == {"Chair": ("seat", "leg", "arm")} and (len(data.train), len(data.val)) == (
            2,
            1,
        )
    others = [(100, 0, 1), (200, 0, 1)] if kept == "ins_seg_h5" else [(300, 0, 1)]
    assert parts_of(data.train[1].read()) == sorted([*others, (200, 2, 1), (300, 1, 1)])


def test_without_label_ids_the_parts_are_numbered(export):
    shutil.rmtree(export / "stats")
    data = open_training_set(export, ["Chair"])
    assert (
        data.part_names == {"Chair": ("part 1", "part 2", "part 3")} and "numbers for names" in data.notes[0]
    )


def test_the_level_chooses_the_names(export):
    (export / "stats/after_merging_label_ids/Chair-level-3.txt").write_text("9 chair/leg leaf\n")
    (export / "stats/after_merging_label_ids/Tea_mug-level-3.txt").unlink()
    shutil.rmtree(export / "ins_seg_h5_for_sgpn")
    data = open_training_set(export, level=3)
    assert data.part_names == {"Chair": ("leg",)} and "Tea_mug is left out" in data.notes[0]
    assert (data.train[0].read().semantic == 1).sum() == 200


def test_what_cannot_be_trained_on_is_named(export, tmp_path):
    for folder, categories, cause in [
        (tmp_path / "run", (), "export --format partnet"),
        (tmp_path / "absent", (), "is not a folder"),
        (export, ["Lamp"], "There are: Chair, Tea mug"),
        (export / "sem_seg_h5", (), "has no instances"),
    ]:
        with pytest.raises(UsageError, match=cause):
            open_training_set(folder, categories)


def test_an_export_below_the_folder_keeps_its_trust_and_two_are_refused(export, tmp_path):
    shutil.copytree(export, tmp_path / "all/first")
    assert open_training_set(tmp_path / "all").fingerprint == open_training_set(export).fingerprint
    shutil.copytree(export, tmp_path / "all/second")
    with pytest.raises(UsageError, match=r"Chair is in several folders: .*first.*second"):
        open_training_set(tmp_path / "all")


def test_points_that_an_export_repeats_are_read_once(blobs, tmp_path):
    export_run(blobs, "partnet", tmp_path / "padded", ExportOptions(split="100/0/0", points=2000))
    assert {len(shape.read().points) for shape in open_training_set(tmp_path / "padded").train} == {800}


def test_points_that_are_not_finite_are_passed_over(export):
    with h5py.File(export / "ins_seg_h5/Chair/train-00.h5", "r+") as file:
        file["pts"][0, :5], file["pts"][1] = np.nan, np.inf
    first, second, _ = open_training_set(export).train
    assert len(first.read().points) == 795
    with pytest.raises(ShapeError, match=r"train-00\.h5, row 1, has 0 usable points"):
        second.read()
