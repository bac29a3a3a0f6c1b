"""What goes out: the tasks, and the files for an import by hand."""

import base64
import io
import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from tests.commands import call
from tests.review.reviewers import CHAIR, TEAPOT, annotation, answered, entry_of, load, pull, pushed, regions
from zerops_label.review import push
from zerops_label.review.layout import Layout
from zerops_label.review.tasks import make_task
from zerops_label.review.ticket import read_tickets
from zerops_label.runs import RunFolder
from zerops_label.views.coverage import covering_views
from zerops_label.views.polygons import fill, trace


def test_each_part_is_one_polygon_under_its_name_least_confident_shape_first(demo, tasks):
    confidences = [load(demo[0], id).confidence for id in tasks]
    assert len(tasks) == 4 and confidences == sorted(confidences)
    for id, task in tasks.items():
        sent = {
            int(each["id"].split("-")[0][4:]): each["value"]["polygonlabels"][0] for each in regions(task)
        }
        assert sent == {
            part: name or "(no name)" for part, name in enumerate(load(demo[0], id).instance_name)
        }
        picture = Image.open(io.BytesIO(base64.b64decode(task["data"]["views"].split(",")[1])))
        assert picture.size == (regions(task)[0]["original_width"], regions(task)[0]["original_height"])
        assert len(json.dumps(task)) < 300_000


def test_the_config_fits_the_tasks(run, tmp_path):
    (task,) = pushed(run, tmp_path / "out", "--limit", 1).values()
    tags = list(ElementTree.parse(tmp_path / "out" / "config.xml").iter())
    assert {tag.get("value")[1:] for tag in tags if tag.get("value", "").startswith("$")} <= set(task["data"])
    assert {region["from_name"] for region in regions(task)} <= {tag.get("name") for tag in tags}


def test_reviewed_shapes_go_out_only_for_a_second_look(run, tasks, tmp_path):
    pull(run, answered(tasks[TEAPOT], annotation(regions(tasks[TEAPOT], part0="lid"))))
    assert set(pushed(run, tmp_path / "out")) == set(tasks) - {TEAPOT}
    (again,) = pushed(run, tmp_path / "out", "--reviewed").values()
    assert regions(again, part0="lid") == regions(again)


def test_a_second_look_offers_newer_names_and_takes_the_shapes_in_turn(run, tasks, tmp_path):
    pull(run, *(answered(tasks[id], annotation(regions(tasks[id]))) for id in (TEAPOT, CHAIR)))
    call("rename", run, "--parts", "knob", "--no-examples")
    ((first, task),) = pushed(run, tmp_path / "out", "--reviewed", "--limit", 1).items()
    assert [each["value"] for each in task["data"]["names"]][-2:] == ["knob", "(no name)"]
    pull(run, answered(task, annotation(regions(task), id=2)))
    assert set(pushed(run, tmp_path / "out", "--reviewed", "--limit", 1)) == {TEAPOT, CHAIR} - {first}


def test_an_updated_task_keeps_its_views(run, tasks):
    earlier = replace(read_tickets(tasks[TEAPOT]["data"])[0], views=[13, 0, 7, 2])
    task = make_task(*entry_of(run, TEAPOT), [earlier])
    assert [ticket.views for ticket in read_tickets(task["data"])] == [earlier.views] * 2


def test_more_than_one_import_takes_is_split_and_a_later_push_leaves_no_stale_file(
    run, tmp_path, monkeypatch
):
    monkeypatch.setattr("zerops_label.review.files._FILE_TASKS", 3)
    files = push.Push(RunFolder.open(run)).to_files(out := tmp_path / "out")
    assert {file.name: len(json.loads(file.read_bytes())) for file in files} == {
        "tasks.json": 3,
        "tasks-2.json": 1,
    }
    push.Push(RunFolder.open(run), limit=1).to_files(out)
    assert [file.name for file in out.glob("*.json")] == ["tasks.json"]


def test_a_folder_of_other_files_is_refused(run):
    assert "holds other files" in call("review", "push", run, "--to-file", run / "examples", code=2).stderr


def test_a_damaged_result_fails_alone(run, tmp_path):
    folder, entry = entry_of(run, TEAPOT)
    file = run / folder.stored(entry).segmentation
    file.write_bytes(bytes(file.stat().st_size))
    output = call("review", "push", run, "--to-file", tmp_path / "out", code=1).stdout
    assert "Wrote 3 tasks" in output and file.name in output


@given(st.integers(1, 9), st.data())
def test_a_place_comes_back_from_the_sheet_to_its_view(count, data):
    layout = Layout(tuple(data.draw(st.permutations(range(14)))[:count]))
    view = data.draw(st.sampled_from(layout.views))
    places = data.draw(st.lists(st.tuples(*[st.floats(0.01, 0.99)] * 2), min_size=1, max_size=5))
    on_sheet = layout.to_sheet(view, places)
    assert layout.view_at(on_sheet) == view
    assert np.allclose(layout.to_view(view, on_sheet), places, atol=1e-4)


@given(st.integers(0, 1000))
def test_the_chosen_views_show_every_part_that_any_view_shows(seed):
    rng = np.random.default_rng(seed)
    part = rng.permutation(np.arange(200) % 6)
    pixels = rng.integers(1, 50, (14, 200)) * (rng.random((14, 6)) < 0.15)[:, part]
    views = covering_views(pixels, part, rng.integers(1, 99, 200), (4, 6, 9))
    assert len(set(views)) == len(views) in (4, 6, 9)
    assert set(part[pixels[views].any(axis=0)]) == set(part[pixels.any(axis=0)])


@pytest.mark.parametrize("box", [(5, 5, 1, 1), (0, 10, 64, 1), (20, 30, 15, 9), (0, 0, 64, 64)])
def test_an_outline_holds_its_mask(box):
    x, y, width, height = box
    mask = np.zeros((64, 64), bool)
    mask[y : y + height, x : x + width] = True
    filled = fill(corners := trace(mask, 8), 64)
    assert 3 <= len(corners) <= 8 and filled[mask].all() and filled.sum() <= (width + 4) * (height + 4)
