"""A reviewer at work, in Chromium against a real Label Studio. Screenshots go to each test's tmp_path."""

import io
from dataclasses import replace

import h5py
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from scipy.spatial import KDTree

from tests.commands import call
from tests.editing.parts import FRONT, LEFT, RIGHT, best_view, in_patches, merged, part_at
from tests.review.reviewers import CHAIR, TEAPOT, entry_of, load, region_of, regions, same_labels
from zerops_label.review.annotations import Annotation
from zerops_label.review.layout import Layout
from zerops_label.review.ticket import read_tickets
from zerops_label.runs.records import Cost, Provenance
from zerops_label.runs.results import Keys, put_naming, put_segmentation
from zerops_label.views.polygons import fill, innermost

MARKUP = '<b>"a&b"</b>'
PATIENCE = 120_000  # milliseconds
expect.set_options(timeout=PATIENCE)


class Desk:
    """One open task."""

    def __init__(self, page, studio, run, shape):
        self.page, self.studio = page, studio
        call("review", "push", run)
        self.task = next(task for task in studio.tasks(run) if task["data"]["shape"] == shape)
        page.goto(f"{studio.url}/projects/{studio.project(run)}/data?task={self.task['id']}")
        self.picture = page.locator(".picture .konvajs-content").first
        self.expect_regions(len(regions(self.task)))
        self.turntable = next(frame for frame in self._frames() if frame.url.startswith("data:"))
        expect(self.turntable.locator("#caption")).to_contain_text("Drag to turn")

    def _frames(self):
        while True:
            yield from self.page.frames
            self.page.wait_for_timeout(100)

    def expect_regions(self, count):
        self.page.wait_for_function(
            "count => window.Htx?.annotationStore?.selected?.regions.length === count", arg=count
        )

    def place(self, percent):
        self.picture.hover()  # waits until the layout rests
        box = self.picture.bounding_box()
        return box["x"] + percent[0] / 100 * box["width"], box["y"] + percent[1] / 100 * box["height"]

    def middle(self, part, task=None):
        """In percent: where the part's outline is on top of the others."""
        result = regions(task or self.task)
        masks = [fill(np.array(region["value"]["points"]) / 100, 1000) for region in result]
        at = result.index(region_of(result, part))
        return np.array(innermost(masks[at] & ~np.any([masks[at] & False, *masks[at + 1 :]], axis=0))) * 100

    def select(self, part):
        self.page.mouse.click(*self.place(self.middle(part)))
        expect(self.page.get_by_text(region_of(regions(self.task), part)["id"])).to_be_visible()

    def choose(self, row, name):
        self.page.locator(".names").nth(row + 1).locator(".lsf-label").filter(has_text=name).click()

    def control_click(self, percent):
        self.page.keyboard.down("Control")
        self.page.mouse.click(*self.place(percent))
        self.page.keyboard.up("Control")
        self.page.wait_for_timeout(400)  # or the next would make a double click

    def let_go(self):
        self.page.keyboard.press("Escape")
        self.page.wait_for_function("!Htx.annotationStore.selected.hasSelection")

    def submit(self):
        with self.page.expect_response(
            lambda reply: "/annotations" in reply.url and reply.status == 201
        ) as sent:
            self.page.get_by_text("Submit", exact=True).click()
        return sent.value.json()


@pytest.fixture
def page(browser, studio):
    """Logged in. It fails its test on any alert, and on any reply from another host."""
    page, faults = browser.new_page(viewport={"width": 1680, "height": 1000}), []
    page.set_default_timeout(PATIENCE)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    own = (studio.url, "data:", "blob:")
    page.route(
        lambda url: not url.startswith((*own, "about:")),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    page.goto(f"{studio.url}/user/login/")
    page.fill("#email", studio.email)
    page.fill("#password", studio.password)
    page.keyboard.press("Enter")
    page.wait_for_url(lambda url: "login" not in url)
    yield page
    page.close()
    assert faults == []


def relabel(run, id, shape):
    """As if the machine had given these labels."""
    folder, entry = entry_of(run, id)
    stored, keys, provenance = (
        folder.stored(entry),
        Keys.of(entry, folder.manifest),
        Provenance(Cost(), folder.input_digest(entry)),
    )
    for name in (stored.segmentation, stored.naming):
        (run / name).unlink()
    file = put_segmentation(folder.storage, keys, shape.segmentation, provenance)
    put_naming(folder.storage, keys, file, shape.naming, provenance)


def test_rename_one_part_add_a_missed_one_and_find_both_in_the_hdf5(page, studio, run, tmp_path):
    whole = load(run, TEAPOT)
    whole = replace(whole, naming=replace(whole.naming, names=(*whole.part_names, "$views", MARKUP)))
    call("rename", run, "--parts", ",".join(whole.part_names))
    handle, spout, body = (part_at(whole, side) for side in (LEFT, RIGHT, FRONT))
    relabel(run, TEAPOT, merged(whole, spout, body))
    desk = Desk(page, studio, run, TEAPOT)

    page.screenshot(path=tmp_path / "task.png")
    expect(page.locator(".names").last).to_contain_text(MARKUP)
    expect(page.locator(".names").last).to_contain_text("$\u200bviews")
    assert page.locator(".names b").count() == 0
    drawn = np.array(Image.open(io.BytesIO(desk.picture.screenshot())).convert("RGB")).astype(int)
    colours = {
        each["value"]: list(bytes.fromhex(each["background"][1:])) for each in desk.task["data"]["names"]
    }
    for region in regions(desk.task)[:3]:  # the largest; another outline can lie over any one corner
        columns, rows = (np.array(region["value"]["points"]) / 100 * drawn.shape[1::-1]).astype(int).T
        assert (
            np.abs(drawn[rows, columns] - colours[region["value"]["polygonlabels"][0]]).sum(axis=1).min() < 30
        )

    desk.select(part_at(load(run, TEAPOT), LEFT))
    desk.choose(0, MARKUP)
    desk.let_go()
    desk.choose(1, "views")
    layout = Layout(tuple(read_tickets(desk.task["data"])[0].views))
    view, mask = best_view(whole, spout, layout.views)
    desk.control_click(layout.to_sheet(view, [innermost(mask)])[0])
    desk.expect_regions(len(regions(desk.task)) + 1)
    page.screenshot(path=tmp_path / "edited.png")
    desk.submit()

    assert "1 shape corrected" in call("review", "pull", run).stdout
    call("export", run, "--format", "partnet", "--out", out := tmp_path / "set", "--reviewed-only")
    (shard,) = out.glob("sem_seg_h5/Teapot-2/*.h5")
    with h5py.File(shard) as file:
        points, label = file["data"][0], file["label_seg"][0]
    was = whole.segmentation.point_part[KDTree(whole.segmentation.points).query(points)[1]]
    for part, name, least_iou in ((handle, MARKUP, 0.99), (spout, "$views", 0.5)):
        now = label == whole.part_names.index(name) + 1
        assert (now & (was == part)).sum() / (now | (was == part)).sum() > least_iou


def test_every_other_action_in_the_instructions_arrives_as_its_edit(page, studio, run, tmp_path):
    desk = Desk(page, studio, run, CHAIR)
    count = len(regions(desk.task))
    desk.select(0)
    x, y = desk.place(region_of(regions(desk.task), 0)["value"]["points"][0])
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 15, y + 15, steps=5)
    page.mouse.up()
    desk.let_go()

    desk.choose(0, "leg")
    for step in [(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]:
        desk.control_click(desk.middle(1) + step)
    desk.expect_regions(count + 1)
    desk.let_go()

    desk.select(2)
    page.keyboard.press("Alt+r")
    page.wait_for_function("Htx.annotationStore.selected.isLinkingMode")
    page.mouse.click(*desk.place(desk.middle(3)))
    page.wait_for_function("!Htx.annotationStore.selected.isLinkingMode")
    desk.select(4)
    page.keyboard.press("Backspace")
    desk.expect_regions(count)
    page.get_by_text("Reject this shape").click()
    page.screenshot(path=tmp_path / "edited.png")

    edits = Annotation.submitted(desk.submit(), 0, read_tickets(desk.task["data"]), desk.task).edits()
    assert (list(edits.redrawn), edits.merged, edits.deleted, edits.renamed) == ([0], ((2, 3),), {4}, {})
    assert [(each.name, len(each.mark.corners)) for each in edits.added.values()] == [("leg", 4)]
    assert edits.rejected


def test_a_hundred_parts_open_turn_and_come_back_unchanged(page, studio, run, tmp_path):
    relabel(run, TEAPOT, many := in_patches(load(run, TEAPOT), 100))
    desk = Desk(page, studio, run, TEAPOT)
    assert len(regions(desk.task)) == 100
    assert sum(len(region["value"]["points"]) for region in regions(desk.task)) <= 800

    canvas = desk.turntable.locator("canvas")
    before = canvas.evaluate("canvas => canvas.toDataURL()")
    canvas.drag_to(canvas, source_position={"x": 50, "y": 300}, target_position={"x": 150, "y": 330})
    desk.turntable.wait_for_function("before => byId('view').toDataURL() !== before", arg=before)
    assert desk.turntable.evaluate("origin") == "null"
    page.screenshot(path=tmp_path / "task.png")

    desk.submit()
    assert "1 shape accepted" in call("review", "pull", run).stdout
    assert same_labels(load(run, TEAPOT), many)
