import base64
import json
import subprocess
import sys

import numpy as np
import pytest

from tests.made_runs import Made, labelled, make_run
from zerops_label.errors import UsageError
from zerops_label.report import write_report
from zerops_label.report.shape_data import SHOWN_POINTS, shape_data

RESULT = labelled([0, 0, 1], [0, -1], ["leg"])


def side_files(folder):
    return {path: path.stat().st_ino for path in folder.glob("shapes/*/*.js")}


def index(folder):
    return json.loads((folder / "assets/run.js").read_text().removeprefix("const RUN = "))


def test_writing_again_redoes_only_changed_shapes_and_leaves_no_stale_file(tmp_path):
    out = tmp_path / "report"
    write_report(make_run(tmp_path / "run", [Made(name, RESULT) for name in "abc"]), out)
    before = side_files(out)
    changed = labelled([0, 1, 1], [0, -1], ["leg"], scores=[1, 0.5])
    write_report(make_run(tmp_path / "later", [Made("a", RESULT), Made("b", changed)]), out)
    after = side_files(out)
    assert (len(after), len(before.items() & after.items())) == (2, 1)
    assert [(card["id"], card["confidence"]) for card in index(out)["shapes"]] == [("a", 0.5), ("b", 1)]


def test_writing_again_shows_a_review_made_since(tmp_path):
    run, out = make_run(tmp_path / "run", [Made("a", RESULT)]), tmp_path / "report"
    write_report(run, out)
    run.add_review(run.done()[0], labelled([0, 1, 1], [0, -1], ["seat"]))
    write_report(run, out)
    assert [card["names"] for card in index(out)["shapes"]] == [["seat"]]


def test_a_damaged_result_is_shown_as_a_failure(tmp_path):
    run = make_run(tmp_path / "run", [Made("a", RESULT), Made("b", RESULT)])
    damaged = run.storage.root / run.stored(run.done()[0]).segmentation
    damaged.write_bytes(bytes(damaged.stat().st_size))
    written = index(write_report(run, tmp_path / "report").parent)
    assert [card["id"] for card in written["shapes"]] == ["b"]
    assert [(each["id"], "is damaged" in each["cause"]) for each in written["failures"]] == [("a", True)]


def test_a_folder_of_other_files_is_refused(tmp_path):
    run = make_run(tmp_path / "run", [Made("a", RESULT)])
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(UsageError, match="holds other files"):
        write_report(run, tmp_path)
    with pytest.raises(UsageError, match="Cannot write"):
        write_report(run, tmp_path / "index.html")
    assert (tmp_path / "index.html").read_text() == "mine"


def test_the_sample_of_points_keeps_a_tiny_part_whole():
    data = shape_data(labelled(np.repeat([0, 1], [99_990, 10]), [-1, -1]))
    part = np.frombuffer(base64.b64decode(data["points"]), "<u2")[3::4]
    assert np.bincount(part).tolist() == [pytest.approx(SHOWN_POINTS, rel=0.03), 10]
    assert [each["share"] for each in data["parts"]] == [0.9999, 0.0001]


def test_reading_a_run_loads_neither_torch_nor_ray():
    modules = "zerops_label.report, zerops_label.evaluation, zerops_label.exporters"
    code = f"import sys, {modules}; print(*sorted({{'torch', 'ray'}} & sys.modules.keys()))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""
