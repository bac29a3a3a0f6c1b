"""The report in a real browser, opened from disk."""

import base64
import io
import shutil

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.made_runs import Made, labelled, make_run
from zerops_label.examples import example_clouds
from zerops_label.report import write_report
from zerops_label.report.palette import PALETTE

ODD_NAME = '<b>"a&b"</b>'
ODD_ID = "Стол/100% #1 &x=+ </script><img src=x onerror=alert(1)>"
CONFIDENCE = {"Cabinet": 0.7, "Chair": 0.4, "Lamp": 0.9, "Teapot": 0.2}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    shapes = []
    for cloud in example_clouds():
        part_name = cloud.semantic_seg[np.unique(cloud.instance_seg, return_index=True)[1]]
        if cloud.category == "Chair":
            part_name[part_name == cloud.part_names.index("back")] = -1
        result = labelled(
            cloud.instance_seg,
            part_name,
            cloud.part_names,
            scores=[CONFIDENCE[cloud.category]] * len(part_name),
            points=cloud.points,
            colours=cloud.colours,
            filled=cloud.points[:, 1] < 0.001,
        )
        shapes.append(Made(f"{cloud.category}/a", result, cloud.category))
    shapes.append(Made(ODD_ID, labelled([0] * 300, [0], [ODD_NAME]), "<i>Стол"))
    shapes += [Made("broken<hr>", "It has <no> points."), Made("later", None), Made("last", None)]
    folder = tmp_path_factory.mktemp("report")
    return write_report(make_run(folder / "my <run>", shapes), folder / "50% #1")


def pixels(canvas):
    data = canvas.evaluate("canvas => canvas.toDataURL()").split(",")[1]
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(data))))


def solid(image):
    return image[..., 3] == 255


def share_in(image, colour):
    """The share of the solid pixels that have this colour, under any light."""
    drawn = image[solid(image)][:, :3].astype(float)
    return (drawn @ colour / np.linalg.norm(drawn, axis=1) > 0.9995 * np.linalg.norm(colour)).mean()


def view(page):
    page.wait_for_selector('#viewer[data-state="drawn"][aria-busy="false"]')
    return pixels(page.locator("#view"))


def open_shape(page, report, shape_id):
    page.goto(report.as_uri())
    page.get_by_title(shape_id, exact=True).click()
    return view(page)


def ids(page):
    return page.locator(".card .id").all_text_contents()


def test_a_card_draws_each_part_in_its_legends_colour(page, report):
    page.goto(report.as_uri())
    card = page.locator('.card[data-state="drawn"]', has_text="Chair/a")
    image = pixels(card.locator("canvas"))
    assert 0.1 < solid(image).mean() < 0.6
    assert min(share_in(image, colour) for colour in PALETTE[:4]) > 0.02
    rows = card.locator(".legend li")
    assert rows.locator(".name").all_text_contents() == ["seat", "arm \u00d72", "leg \u00d74", "unnamed"]
    expect(rows.first.locator(".swatch")).to_have_css("background-color", f"rgb{tuple(PALETTE[0].tolist())}")
    expect(card.locator(".meter")).to_have_text("0.40")


def test_sorting_and_filtering(page, report):
    page.goto(report.as_uri())
    rising = ["Teapot/a", "Chair/a", ODD_ID, "Cabinet/a", "Lamp/a"]
    assert ids(page) == rising
    page.select_option("#sort", "most")
    assert ids(page) == rising[::-1]
    page.select_option("#sort", "id")
    assert ids(page) == sorted(rising)
    page.fill("#search", " LEG")
    assert ids(page) == ["Cabinet/a", "Chair/a"]
    page.select_option("#category", "Chair")
    assert ids(page) == ["Chair/a"]
    page.fill("#search", "back")  # asked for, but not found
    expect(page.locator("#no-cards")).to_have_text("No shape matches.")


def test_counts_and_failures(page, report):
    page.goto(report.as_uri())
    assert page.locator(".counts b").all_text_contents() == ["5", "0.54", "2", "1"]
    page.click("#failed-link")
    expect(page.locator("#failure-rows b")).to_have_text("broken<hr>")
    expect(page.get_by_text("It has <no> points.")).to_be_in_viewport()


def test_dragging_turns_scrolling_zooms_and_a_double_click_resets(page, report):
    def spout_side(image):
        columns = np.array_split(image, 2, axis=1)
        return int(np.argmax([share_in(half, PALETTE[2]) for half in columns]))

    home = open_shape(page, report, "Teapot/a")
    page.mouse.move(200, 400)
    page.mouse.down()
    page.mouse.move(593, 400, steps=3)  # half a turn
    page.mouse.up()
    turned = view(page)
    assert (spout_side(home), spout_side(turned)) == (1, 0)
    with page.expect_console_message():
        page.evaluate("addEventListener('wheel', () => console.log('scrolled'))")
        page.mouse.wheel(0, 120)
    assert solid(view(page)).sum() / solid(turned).sum() == pytest.approx(np.exp(-0.4), abs=0.02)
    page.mouse.dblclick(100, 650)
    assert np.array_equal(view(page), home)
    page.keyboard.press("ArrowLeft")
    assert not np.array_equal(view(page), home)


def test_colouring_by_name_and_by_the_original_colours(page, report):
    open_shape(page, report, "Chair/a")
    expect(page.locator("#not-found")).to_have_text("Not found: back")
    page.locator("#viewer").get_by_role("button", name="Names").click()
    by_name = view(page)
    assert share_in(by_name, PALETTE[3]) > 0.05  # the legs
    assert share_in(by_name, PALETTE[1]) == share_in(by_name, PALETTE[4]) == 0
    page.locator("#viewer").get_by_role("button", name="Original").click()
    original = view(page)
    assert share_in(original, np.array([92, 118, 128])) > 0.4  # the wool
    assert share_in(original, PALETTE[0]) == 0


def test_the_legend_and_the_view_highlight_parts(page, report):
    home = open_shape(page, report, "Lamp/a")
    bulb = page.locator("#parts button", has_text="bulb")
    bulb.hover()
    assert share_in(view(page), PALETTE[2]) > 0.99  # through the shade
    page.mouse.move(100, 600)
    assert np.array_equal(view(page), home)
    bulb.click()
    page.mouse.move(100, 600)
    assert share_in(view(page), PALETTE[2]) > 0.99
    page.mouse.click(480, 300)
    expect(page.locator('#parts [aria-pressed="true"] bdi')).to_have_text("shade")


def test_filled_in_points_can_be_shown(page, report):
    open_shape(page, report, "Lamp/a")
    page.check("#filled-in")
    assert share_in(view(page), PALETTE[0]) > 0.99  # the underside of the base


def test_users_text_stays_text_and_a_link_opens_its_shape(page, report):
    open_shape(page, report, ODD_ID)
    link = page.url
    page.click("#next-shape")
    expect(page.locator("#viewer-id")).to_have_text("Cabinet/a")
    page.goto("about:blank")
    page.goto(link)
    assert solid(view(page)).any()
    expect(page.locator("#viewer-id")).to_have_text(ODD_ID)
    expect(page.locator("#parts bdi")).to_have_text(ODD_NAME)
    expect(page.locator("h1")).to_have_text("my <run>")
    assert page.locator("img, hr, bdi *, .facts i").count() == 0
    page.keyboard.press("Escape")
    expect(page).to_have_url(report.as_uri())


def test_a_missing_side_file_is_said_and_spoils_nothing_else(page, report, tmp_path):
    copy = shutil.copytree(report.parent, tmp_path / "moved")
    min(copy.glob("shapes/*/*.js"), key=lambda path: path.stat().st_size).unlink()
    page.goto((copy / "index.html").as_uri())
    expect(page.locator(".card", has_text=ODD_ID)).to_contain_text("data is missing")
    expect(page.locator('.card[data-state="drawn"]', has_text="Chair/a")).to_be_visible()
    assert "ERR_FILE_NOT_FOUND" in page.faults.pop()


def test_a_large_run_is_paged_and_loads_only_what_is_on_screen(page, tmp_path):
    result = labelled([0], [-1])
    shapes = [Made(f"{number:03}", result if number < 130 else "bad") for number in range(250)]
    loaded = []
    page.on("request", lambda request: "/shapes/" in request.url and loaded.append(request.url))
    page.goto(write_report(make_run(tmp_path / "run", shapes), tmp_path / "report").as_uri())
    page.wait_for_selector('.card[data-state="drawn"]')
    assert len(ids(page)) == 60
    assert 0 < len(loaded) <= 16
    page.click("#next-page")
    page.click("#next-page")
    assert ids(page) == [str(number) for number in range(120, 130)]
    expect(page.locator("#next-page")).to_be_disabled()
    expect(page.locator("#failure-rows tr")).to_have_count(100)
    page.click("#more-failures")
    expect(page.locator("#failure-rows tr")).to_have_count(120)


def test_a_run_with_nothing_done_says_so(page, tmp_path):
    page.goto(write_report(make_run(tmp_path / "run", [Made("a", None)]), tmp_path / "report").as_uri())
    expect(page.locator("#no-cards")).to_have_text("No shape is labelled yet.")
    expect(page.locator("#failures")).to_be_hidden()
