"""The commands from end to end, on one demo run with real weights and Ray."""

import json
import re
import shutil
from importlib.metadata import version

import numpy as np
import pytest

from tests.commands import call
from zerops_label.cli import progress
from zerops_label.cli.app import app
from zerops_label.cli.progress import progress_line
from zerops_label.runs import RunFolder


def instances(folder):
    run = RunFolder.open(folder)
    return {entry.id: run.load(entry).instance_seg.tolist() for entry in run.done()}


def test_demo_labels_every_example_and_writes_the_report(demo):
    folder, process = demo
    run = RunFolder.open(folder)
    assert len(run.done()) == len(run.shapes()) >= 3
    for entry in run.done():
        shape = run.load(entry)
        assert shape.part_names == entry.part_names != ()
        assert len(shape.instance_score) > 1
    page = folder / "report" / "index.html"
    assert page.is_file() and f"Report: {page}" in process.stdout
    assert "shapes/h" in process.stdout and "Mean seconds a shape: read" in process.stdout
    assert "ray" in process.imported and "torch" not in process.imported
    assert 1e8 < run.cost().peak_memory < 3e9


def test_with_nothing_missing_nothing_heavy_starts(run):
    for words in (["demo"], ["run", run / "examples", "--parts-file", run / "examples" / "parts.json"]):
        process = call(*words, "--out", run)
        assert "Nothing to do" in process.stdout
        assert not {"ray", "torch"} & process.imported
    assert f"Next: zerops-label report '{run}'" in process.stdout


def test_one_shape_starts_no_ray_and_gets_the_labels_of_an_actor(run, tmp_path):
    entry = RunFolder.open(run).done()[0]
    options = "--out", tmp_path / "one", "--category", entry.category, "--parts", ",".join(entry.part_names)
    process = call("run", entry.file, *options)
    assert "torch" in process.imported and not {"ray", "transformers"} & process.imported
    assert [*instances(tmp_path / "one").values()] == [instances(run)[entry.id]]


def test_help_version_and_status_are_light(run):
    outputs = [
        call(*words) for words in (["--help"], ["--version"], ["status", run], ["status", run, "--json"])
    ]
    assert all("typer" in process.imported and not {"ray", "torch"} & process.imported for process in outputs)
    assert outputs[1].stdout == f"zerops-label {version('zerops-label')}\n"
    status, total = json.loads(outputs[3].stdout), len(RunFolder.open(run).shapes())
    assert status.pop("stage_seconds")["read"] > 0
    assert status.pop("shapes_per_hour") > 0
    nothing = dict.fromkeys(["failed", "pending", "reviewed", "rejected", "running", "seconds_left"], 0)
    assert status == {"total": total, "done": total, **nothing, "failures": [], "failures_by_cause": {}}


def test_a_bad_file_fails_alone(run):
    bad = next(path for path in (run / "examples").iterdir() if path.is_dir()) / "[bold]:smile:.ply"
    bad.write_text("not a cloud")
    process = call("run", run / "examples", "--out", run, code=1)
    assert "1 failed" in process.stdout and bad.name in process.stdout
    status = json.loads(call("status", run, "--json").stdout)
    assert status["done"] == status["total"] - 1
    assert [failure["path"] for failure in status["failures"]] == [str(bad)]


def test_an_actor_tells_of_a_missing_texture_and_names_a_file_with_too_few_points(tmp_path):
    shapes = tmp_path / "shapes"
    shapes.mkdir()
    (shapes / "few.xyz").write_text("0 0 0\n1 0 0\n0 1 0\n0 0 1\n")
    (shapes / "link.ply").symlink_to("nowhere")
    (shapes / "bare.mtl").write_text("newmtl wood\nmap_Kd [gone].png\n")
    corners = "v 0 0 0\nv 1 0 0\nv 0 1 1\nvt 0 0\n"
    (shapes / "bare.obj").write_text(f"mtllib bare.mtl\n{corners}usemtl wood\nf 1/1 2/1 3/1\n")
    process = call("run", shapes, "--out", tmp_path / "run", "--shards", 1, code=1)
    assert process.stderr.count("'[gone].png' is not among the inputs") == 1
    assert "warnings above about 1 shape (bare)" in process.stdout
    assert f"few: {shapes / 'few.xyz'}: it has 4 distinct" in process.stdout
    assert f"link: {shapes / 'link.ply'}: cannot be read: No such file" in process.stdout


def test_report_export_and_eval_show_progress_on_stderr(run, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_BETWEEN_LINES", 0)
    total, npz = len(RunFolder.open(run).done()), str(tmp_path / "npz")
    for command, *options in (
        ["report"],
        ["export", "--format", "npz", "--out", npz],
        ["eval", "--truth", npz],
    ):
        app([command, str(run), *options], standalone_mode=False)
        out, err = capsys.readouterr()
        assert re.findall(rf"^(\d+)/{total}, .* left$", err, re.MULTILINE) == [*map(str, range(1, total + 1))]
        assert " left" not in out


@pytest.mark.parametrize("format", ["partnet", "partnete"])
def test_a_training_set_of_real_labels_scores_full_marks_as_truth(run, tmp_path, format):
    options = ["--points", "2048", "--split", "100/0/0", "--categories", "chair, teapot"]
    process = call("export", run, "--format", format, "--out", tmp_path / "set", *options)
    assert "2 train, 0 val, 0 test" in process.stdout and "in other categories" in process.stderr
    scores = json.loads(call("eval", run, "--truth", tmp_path / "set", "--json").stdout)
    assert (scores["shapes"], scores["average_iou"], scores["miou"], scores["map50"]) == (2, 100, 100, 100)


def test_rename_cuts_the_stored_fine_parts_no_further(run):
    segments = sorted(run.glob("segments/*/*"))
    shutil.rmtree(run / "examples")
    call("rename", run, "--parts", "top, bottom")
    renamed = RunFolder.open(run)
    assert {renamed.load(entry).part_names for entry in renamed.shapes()} == {("top", "bottom")}
    assert sorted(run.glob("segments/*/*")) == segments
    for shape in (renamed.load(entry).segmentation for entry in renamed.shapes()):
        fine = shape.levels[2]
        assert len(set(zip(fine, shape.superpoint_part, strict=True))) == len(set(fine))


def test_an_export_scores_full_marks_as_truth(run, tmp_path):
    call("export", run, "--format", "npz", "--out", tmp_path / "npz")
    for id, labels in instances(run).items():
        assert np.load(tmp_path / "npz" / f"{id}.npz")["instance_seg"].tolist() == labels
    assert json.loads(call("eval", run, "--truth", tmp_path / "npz", "--json").stdout)["average_iou"] == 100
    assert re.search(
        r"Mean of categories +\d+ +100\.0", call("eval", run, "--truth", tmp_path / "npz").stdout
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run SHAPES --out RUN --up x", "up was not set, now x"),
        ("run SHAPES --out RUN --up sideways", "`up` is one of"),
        ("run SHAPES --out RUN --preset slow", "no preset 'slow'"),
        ("run SHAPES --out RUN --shards 0", "--shards"),
        ("run SHAPES --out RUN --shard-index 0", "needs --shards"),
        ("run SHAPES --out RUN --shards 4 --shard-index 4", "from 0 to 3, not 4"),
        ("run SHAPES --out RUN --parts a --parts-file PARTS", "not both"),
        ("run SHAPES --out RUN --parts a --address local", "HOST:PORT"),
        ("run nowhere --out RUN", "nowhere"),
        ("run SHAPES --out SHAPES", "is not a run"),
        ("rename RUN --detector ./nowhere", "nowhere"),
        ("demo --out SHAPES", "is not a run"),
        ("status SHAPES", "not a run folder"),
        ("export RUN --format fbx --out nowhere", "no format 'fbx'"),
        ("export RUN --format partnet --out nowhere --split 80/20", "--split is"),
        ("export RUN --format partnet --out nowhere --reviewed-only", "not reviewed"),
    ],
)
def test_a_wrong_call_says_why_and_loses_nothing(run, words, message):
    places = {"RUN": run, "SHAPES": run / "examples", "PARTS": run / "examples" / "parts.json"}
    manifest = (run / "zerops-label.json").read_bytes()
    process = call(*(places.get(word, word) for word in words.split()), code=2)
    assert message in process.stderr and process.stdout == ""
    assert (run / "zerops-label.json").read_bytes() == manifest


def test_progress_gives_rate_and_time_left():
    assert progress_line(11, 1, 111, seconds=60) == "11/111, 1 failed, 600 shapes/h, 10 min left"
    assert progress_line(1, 1, 3, seconds=1) == "1/3, 1 failed"
