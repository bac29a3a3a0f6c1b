import shutil

import numpy as np
import pytest

from tests.made_runs import Made, labelled, make_run
from zerops_label.errors import UsageError
from zerops_label.exporters import export_run
from zerops_label.exporters.folder import MARKER, ExportFolder
from zerops_label.inputs import find_shapes

FIRST, SECOND = labelled([0, 0, 1], [-1, -1]), labelled([0, 1, 1], [-1, -1])


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def export(tmp_path_factory, out):
    def export(results, out=out):
        run = make_run(tmp_path_factory.mktemp("run"), [Made(*each) for each in results.items()])
        return export_run(run, "npz", out)

    return export


def contents(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.name != MARKER)


def test_only_labelled_shapes_are_written(export, out):
    assert export({"Chair/a.b #1": FIRST, "failed": "no points", "pending": None}).written == 1
    assert contents(out) == ["Chair", "Chair/a.b #1.npz"]


def test_exporting_again_leaves_no_stale_file_even_in_a_copy(export, out, tmp_path):
    export({"kept": FIRST, "Old/deep/gone": FIRST})
    copy = shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copy)
    assert export({"kept": SECOND}, copy).failures == []
    assert contents(copy) == ["kept.npz"]
    assert np.load(copy / "kept.npz")["instance_seg"].tolist() == [0, 1, 1]


def test_the_users_own_and_edited_files_are_never_touched(export, out):
    export({"edited": FIRST, "edited and stale": FIRST})
    mine = ["edited.npz", "edited and stale.npz", "new.npz", "notes.npz"]
    for name in mine:
        (out / name).write_text("mine")
    summary = export({"edited": SECOND, "new": SECOND, "fine": SECOND})
    assert summary.written == 1
    assert [(shape_id, "is in the way" in cause) for shape_id, cause in summary.failures] == [
        ("edited", True),
        ("new", True),
    ]
    assert [(out / name).read_text() for name in mine] == ["mine"] * 4


def test_a_folder_of_other_files_is_refused_untouched(export, out):
    out.mkdir()
    (out / "a.npz").write_text("mine")
    with pytest.raises(UsageError, match="holds other files"):
        export({"a": FIRST})
    assert [path.name for path in out.iterdir()] == ["a.npz"]
    with pytest.raises(UsageError, match="Cannot write"):
        export({"a": FIRST}, out / "a.npz")


def test_a_run_never_exports_over_its_inputs_even_if_an_export_wrote_them(export, out, tmp_path):
    export({"a": FIRST})
    run = make_run(tmp_path / "run", [Made("a", SECOND, path=out / "a.npz")])
    with pytest.raises(UsageError, match="own input files"):
        export_run(run, "npz", out)


def test_formats_share_a_folder_that_later_runs_skip(tmp_path):
    inputs = tmp_path / "inputs"
    inputs.mkdir()
    np.save(inputs / "a.npy", np.eye(3))
    run = make_run(tmp_path / "run", [Made("a", FIRST, path=inputs / "a.npy")])
    for format in ("npz", "ply"):
        export_run(run, format, inputs / "labels")
    assert contents(inputs / "labels") == ["a.npz", "a.ply"]
    assert [source.id for source in find_shapes([inputs], category=None, by_folder=False)] == ["a"]


def test_the_files_of_a_killed_export_are_still_ours(export, out):
    killed = ExportFolder(out)
    killed.put("a.npz", b"earlier", "result")
    killed.put("stale.npz", b"earlier", "result")
    with (out / MARKER).open("a") as marker:
        marker.write('\n["cut sh')
    assert export({"a": FIRST}).failures == []
    assert contents(out) == ["a.npz"]


def test_a_name_too_long_for_the_disk_fails_alone(export):
    summary = export({"x" * 300: FIRST, "fine": FIRST})
    assert summary.written == 1
    assert "too long" in summary.failures[0][1]


def test_an_unknown_format_and_an_empty_run_are_refused(tmp_path, out):
    run = make_run(tmp_path / "run", [Made("pending", None)])
    with pytest.raises(UsageError, match="npz, ply"):
        export_run(run, "obj", out)
    with pytest.raises(UsageError, match="no labelled shape"):
        export_run(run, "npz", out)
    assert not out.exists()
