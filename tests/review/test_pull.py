"""What comes back: every kind of annotation has its outcome, and none is lost."""

import json
import shutil

import numpy as np
import pytest

from tests.commands import call
from tests.review.reviewers import (
    CHAIR,
    REJECT,
    TEAPOT,
    annotation,
    answered,
    entry_of,
    load,
    pull,
    pushed,
    region_of,
    regions,
    same_labels,
)
from zerops_label.review.form import click_region


def files_of(run):
    return {path: path.read_bytes() for path in run.rglob("*") if path.is_file()}


def pull_file(run, content, code=0):
    (file := run.parent / "export.json").write_bytes(
        content if isinstance(content, bytes) else json.dumps(content).encode()
    )
    return call("review", "pull", run, "--from-file", file, code=code)


def test_submitting_with_no_edit_changes_no_label_and_loads_no_model(demo, run, tasks):
    before = files_of(run)
    process = pull_file(run, [answered(task, annotation(regions(task))) for task in tasks.values()])
    assert "4 shapes accepted with no edit" in process.stdout and "torch" not in process.imported
    assert all(same_labels(load(run, id), load(demo[0], id)) for id in tasks)
    assert json.loads(call("status", run, "--json").stdout)["reviewed"] == 4
    assert before.items() <= files_of(run).items()


def test_an_outline_that_only_slid_or_was_rounded_is_no_edit(run, tasks):
    result = regions(tasks[TEAPOT])
    for region, shift in zip(result, [1.5, 1e-9] * len(result), strict=False):
        region["value"]["points"] = (np.array(region["value"]["points"]) + shift).tolist()
    assert pull(run, answered(tasks[TEAPOT], annotation(result[::-1]))) == {"ACCEPTED"}


def test_a_rename_reaches_every_point_of_its_part_and_no_other(demo, run, tasks):
    before = load(demo[0], CHAIR)
    name = next(name for name in before.part_names if name != before.instance_name[1])
    assert pull(run, answered(tasks[CHAIR], annotation(regions(tasks[CHAIR], part1=name.upper())))) == {
        "CORRECTED"
    }
    after = load(run, CHAIR)
    assert np.array_equal(after.instance_seg, before.instance_seg) and after.part_names == before.part_names
    assert np.array_equal(
        after.semantic_seg,
        np.where(before.instance_seg == 1, before.part_names.index(name), before.semantic_seg),
    )


def test_a_relation_merges_and_a_missing_outline_deletes(demo, run, tasks):
    before, result = load(demo[0], CHAIR), regions(tasks[CHAIR], part3=None)
    link = {"type": "relation", "from_id": region_of(result, 2)["id"], "to_id": region_of(result, 0)["id"]}
    pull(run, answered(tasks[CHAIR], annotation([link, *result])))
    after = load(run, CHAIR)
    assert set(after.instance_seg[np.isin(before.instance_seg, [0, 2])]) == {0}
    assert set(after.semantic_seg[before.instance_seg == 3]) == {-1}


def test_an_annotation_that_began_blank_deletes_nothing(demo, run, tasks):
    assert pull(run, answered(tasks[TEAPOT], annotation([]))) == {"ACCEPTED", "BLANK"}
    assert same_labels(load(run, TEAPOT), load(demo[0], TEAPOT))
    pull(run, answered(tasks[TEAPOT], annotation([], minute=1, parent_prediction=7)))
    assert set(load(run, TEAPOT).semantic_seg) == {-1}


def test_a_click_on_the_background_is_reported_and_the_rest_applied(run, tasks):
    result = [*regions(tasks[TEAPOT], part0="lid"), click_region([0.1, 0.1], "lid")]
    assert pull(run, answered(tasks[TEAPOT], annotation(result))) == {"CORRECTED", "IN_VAIN"}
    assert load(run, TEAPOT).instance_name[0] == "lid"


def test_pulling_again_writes_nothing_and_an_older_export_undoes_nothing(run, tasks):
    first, second = (
        answered(tasks[TEAPOT], annotation(regions(tasks[TEAPOT], part0=name), minute=minute))
        for minute, name in enumerate(["lid", "spout"])
    )
    assert pull(run, first) == pull(run, second) == {"CORRECTED"}
    before = files_of(run)
    assert pull(run, second) == pull(run, first) == {"PULLED_BEFORE"}
    assert files_of(run) == before and load(run, TEAPOT).instance_name[0] == "spout"
    assert len(list((run / "annotations").iterdir())) == len(list((run / "reviews").iterdir())) == 2


def test_skips_and_drafts_leave_a_shape_unreviewed(run, tasks):
    edited = regions(tasks[TEAPOT], part0="lid")
    skipped = answered(tasks[TEAPOT], annotation(edited, was_cancelled=True))
    drafted = answered(tasks[CHAIR], drafts=[{"result": regions(tasks[CHAIR])}])
    assert pull(run, skipped, drafted) == {"SKIPPED", "DRAFT"}
    assert not (run / "reviews").exists()


@pytest.mark.parametrize("together", [True, False])
def test_two_reviewers_edits_are_combined_and_the_later_wins_a_dispute(run, tasks, together):
    task = tasks[TEAPOT]
    later = annotation(regions(task, part0="spout"), id=1, minute=5)
    earlier = annotation(regions(task, part0="lid", part1="a new name"), id=2)
    if not together:
        pull(run, answered(task, later))
    assert pull(run, answered(task, *[later] * together, earlier)) == {"CORRECTED", "DISPUTED"}
    assert load(run, TEAPOT).instance_name[:2] == ["spout", "a new name"]

    agreed = annotation(regions(task), id=1, minute=9)
    assert pull(run, answered(task, agreed, earlier)) == {"CORRECTED", "COMBINED"}
    assert load(run, TEAPOT).instance_name[:2] == ["lid", "a new name"]


def test_a_rejected_shape_stays_out_of_exports_until_that_is_taken_back(run, tasks, tmp_path):
    task = tasks[TEAPOT]
    assert pull(run, answered(task, annotation([*regions(task), REJECT]))) == {"REJECTED"}
    status = json.loads(call("status", run, "--json").stdout)
    assert (status["rejected"], status["reviewed"]) == (1, 0)
    assert (
        "Left out 1 shape: rejected" in call("export", run, "--format", "npz", "--out", tmp_path / "a").stderr
    )
    assert not (tmp_path / "a" / f"{TEAPOT}.npz").exists()
    assert pull(run, answered(task, annotation(regions(task), minute=1))) == {"ACCEPTED"}
    call("export", run, "--format", "npz", "--out", tmp_path / "a")
    assert (tmp_path / "a" / f"{TEAPOT}.npz").exists()


def test_a_review_is_of_what_was_shown_and_outlives_renaming_and_running(demo, run, tasks):
    call("rename", run, "--parts", "top,bottom")
    pull(run, answered(tasks[TEAPOT], annotation(regions(tasks[TEAPOT]))))
    call("run", run / "examples", "--out", run, "--parts", "")
    assert same_labels(load(run, TEAPOT), load(demo[0], TEAPOT))


def test_a_second_look_builds_on_the_first(run, tasks, tmp_path):
    first = answered(tasks[TEAPOT], annotation(regions(tasks[TEAPOT], part0="lid")))
    pull(run, first)
    again = pushed(run, tmp_path / "out", "--reviewed")[TEAPOT]
    moment = {"created_at": "2027-01-02T00:00:00Z", "updated_at": "2027-01-02T00:00:00Z"}
    second = answered(again, annotation(regions(again, part1="spout"), id=2) | moment)
    assert pull(run, first, second) == {"CORRECTED"}
    assert load(run, TEAPOT).instance_name[:2] == ["lid", "spout"]

    first["annotations"][0]["updated_at"] = "2027-01-03T00:00:00Z"
    assert pull(run, first, second) == {"PULLED_BEFORE", "SET_ASIDE"}


def test_taking_back_a_second_look_at_a_mesh_restores_every_triangle(run, tasks, tmp_path):
    result = regions(tasks[CHAIR])
    corners = np.array(region_of(result, 0)["value"]["points"])
    region_of(result, 0)["value"]["points"] = ((corners + corners.mean(axis=0)) / 2).tolist()
    pull(run, answered(tasks[CHAIR], annotation(result)))
    first, again = load(run, CHAIR), pushed(run, tmp_path / "out", "--reviewed")[CHAIR]
    pull(run, answered(again, annotation(regions(again, part2=None, part3=None), id=2, minute=1)))
    assert "ACCEPTED" in pull(run, answered(again, annotation(regions(again), id=2, minute=2)))
    assert same_labels(load(run, CHAIR), first)


def test_an_annotation_of_an_input_that_has_changed_is_kept_and_not_applied(run, tasks):
    call("run", run / "examples", "--out", run)
    shutil.copy(run / "examples/Lamp/table_lamp.ply", run / f"examples/{TEAPOT}.ply")
    call("run", run / "examples", "--out", run)
    assert pull(run, answered(tasks[TEAPOT], annotation(regions(tasks[TEAPOT])))) == {"OUTDATED"}
    assert len(list((run / "annotations").iterdir())) == 1 and not (run / "reviews").exists()


@pytest.mark.parametrize(
    ("region", "cause"),
    [
        (
            {"type": "brushlabels", "value": {"rle": [], "brushlabels": ["lid"]}},
            "only polygons and key points",
        ),
        ({"type": "keypointlabels", "value": {"x": float("nan"), "y": 1}}, "nowhere on the picture"),
        ({"type": "polygonlabels"}, "KeyError('value')"),
        ("text", "not as Label Studio writes them"),
    ],
)
def test_a_bad_annotation_fails_alone(run, tasks, region, cause):
    export = [
        answered(tasks[TEAPOT], annotation([region])),
        answered(tasks[CHAIR], annotation(regions(tasks[CHAIR]))),
    ]
    output = pull_file(run, export, code=1).stdout
    assert "1 shape accepted" in output and f"{TEAPOT}: " in output and cause in output


@pytest.mark.parametrize(
    "change", [{"views": [99]}, {"part_name": [0]}, {"packed_parts": "x"}, {"outlines": 3}]
)
def test_a_damaged_ticket_gives_no_labels(run, tasks, change):
    task = answered(tasks[TEAPOT], annotation(regions(tasks[TEAPOT])))
    task["data"] = {"tickets": json.dumps([json.loads(task["data"]["tickets"])[0] | change])}
    assert "Could not pull 1 shape" in pull_file(run, [task], code=1).stdout
    assert not (run / "reviews").exists()


@pytest.mark.parametrize(
    ("content", "cause"), [(b"id,views\n1,x\n", "is not JSON"), (b'[{"id": 1, "parts": []}]', "not JSON-MIN")]
)
def test_another_kind_of_export_is_refused_by_name(run, content, cause):
    error = pull_file(run, content, code=2).stderr
    assert "export.json" in error and cause in error


def test_tasks_of_another_run_are_named(run):
    assert (
        "1 shape not in this run (task 5)"
        in pull_file(run, [{"id": 5, "data": {"image": "x"}}], code=1).stdout
    )


def test_a_review_from_python_is_not_overwritten_by_an_old_annotation(run, tasks, demo):
    task = answered(tasks[TEAPOT], annotation(regions(tasks[TEAPOT], part0="lid")))
    pull(run, task)
    folder, entry = entry_of(run, TEAPOT)
    folder.add_review(entry, load(demo[0], TEAPOT))
    assert pull(run, task) == {"PULLED_BEFORE"} and same_labels(load(run, TEAPOT), load(demo[0], TEAPOT))
