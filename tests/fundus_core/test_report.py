"""The report in a real browser, opened from a file and without a network."""

import csv
import shutil

import cv2
import numpy as np
import pytest
import skimage.data

from fundus_core import analyze_files, read_mask
from fundus_core.analysis.model_set import ModelSet
from fundus_core.analysis.records import Record
from fundus_core.analysis.report import render_report

NAMES = ["<img src=x onerror=document.title=1>.png", '=a #1, "100%"$&?.png', "x</script><!--.png", "眼底.png"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    with browser.new_context(offline=True) as context:
        page, errors = context.new_page(), []
        page.set_default_timeout(8000)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda sent: sent.url.startswith(("file:", "data:", "blob:")) or errors.append(sent.url))
        yield page
    assert not errors


@pytest.fixture(scope="module")
def real(tmp_path_factory, save):
    """The shipped models' results for the built-in photograph, with a caption in its corner."""
    root = tmp_path_factory.mktemp("real")
    save(
        root / "eye.png",
        cv2.putText(skimage.data.retina(), "DOE", (20, 90), cv2.FONT_HERSHEY_SIMPLEX, 2, (255,) * 3, 5),
    )
    analyze_files(root / "eye.png", root / "out")
    return root / "out"


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Row i has an AVR of 1 + (7i mod 50,000) / 100,000, but for three rows."""
    records = [Record(f"{i}.jpg", "", "", measurements={"avr": 1 + i * 7 % 50_000 / 1e5}) for i in range(50_000)]
    records[1] = Record("1.jpg", "", "", status="failed", message="The file is empty.")
    records[2] = Record("2.jpg", "", "", status="ungradable", message="It is too dark to measure.")
    records[3] = Record("3.jpg", "", "", measurements={"avr": 2.5, "eye": "left"})
    path, models = tmp_path_factory.mktemp("large") / "report.html", ModelSet.open(None)
    path.write_bytes(
        render_report(records, models.columns(), models, [], {"version": "0", "models": [], "options": {}})
    )
    return path.as_uri()


def names(page):
    return page.locator("#results tbody .name button").all_text_contents()


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    with open(download.value.path(), encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def seen(page):
    return np.array(page.get_attribute("#stage", "viewBox").split(), float)


def test_names_stay_text_in_the_page_and_in_the_download(tmp_path, save, retina, toy_model, page):
    for name in NAMES:
        save(tmp_path / "in" / name, retina)
    save(tmp_path / "in/0012", retina, format="PNG")
    (tmp_path / "in/<i>bad.png").touch()
    analyze_files(tmp_path / "in", tmp_path / "out", toy_model(tmp_path / "<u>model"))
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    page.goto((moved / "report.html").as_uri())
    assert sorted(names(page)) == sorted([*NAMES, "0012", "<i>bad.png"])
    for name in NAMES:
        page.get_by_role("button", name=name, exact=True).click()
        page.wait_for_selector("#stage path")
        assert page.text_content("#title") == name
        page.keyboard.press("Escape")
    assert (page.title(), page.locator("i, u").count()) == ("Fundus analysis", 0)
    for picture in page.locator("#results img").all():
        picture.scroll_into_view_if_needed()
        assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 600
    page.get_by_label(f"Leave out {NAMES[0]}").check()
    with (moved / "results.csv").open(encoding="utf-8", newline="") as file:
        expected = [row for row in csv.reader(file) if row[0] != NAMES[0]]
    assert sorted(downloaded(page)) == sorted(expected)
    assert {f"./{NAMES[1]}", "./0012"} < {row[0] for row in expected}


def test_sorting_filtering_and_outliers(large, page):
    page.goto(large)
    assert page.locator("#counts button").all_text_contents() == [
        "50,000 in all",
        "49,998 ok",
        "1 ungradable",
        "1 failed",
    ]
    assert names(page)[8:12] == ["8.jpg", "9.jpg", "10.jpg", "11.jpg"]
    # These differ only in digits that the table does not show.
    for expected in (["0.jpg", "7143.jpg", "14286.jpg"], ["3.jpg", "42857.jpg", "35714.jpg"]):
        page.click('[data-key="sort avr"]')
        assert names(page)[:3] == expected
    page.fill("#search", "empty")
    assert names(page) == ["1.jpg"]
    page.fill("#search", "")
    page.click('[data-key="status ungradable"]')
    assert names(page) == ["2.jpg"]
    page.click('[data-key="status "]')
    page.select_option("#filter select", "avr")
    page.get_by_label("From", exact=True).fill("1.49998")
    page.keyboard.press("Enter")
    assert [row[0] for row in downloaded(page)] == ["file", "3.jpg", "42857.jpg", "35714.jpg"]
    page.select_option("#filter select", "eye")
    page.get_by_label("Is", exact=True).fill("Left")
    page.keyboard.press("Enter")
    assert names(page) == ["3.jpg"]
    page.click(".outliers button")
    assert page.text_content("#title") == "3.jpg"


def test_back_and_a_reload_keep_the_state(large, page):
    page.goto(large)
    page.fill("#search", "77")
    page.click('[data-key="sort avr"]')
    page.click("#next-page")
    before, position = names(page), page.text_content("#position")
    page.focus(f'[data-key="open {before[4]}"]')
    for key in ("Enter", "ArrowRight", "x"):
        page.keyboard.press(key)
    assert page.text_content("#title") == before[5]
    page.go_back()
    page.wait_for_selector("#viewer", state="hidden")
    assert page.evaluate("document.activeElement.textContent") == before[5]
    for _ in range(2):
        assert (names(page), page.text_content("#position"), page.input_value("#search")) == (before, position, "77")
        assert page.locator("#results .out button").all_text_contents() == [before[5]]
        page.reload()


def test_names_and_headings_stay_in_view_also_in_a_narrow_window(large, page):
    page.set_viewport_size({"width": 380, "height": 700})
    page.goto(large)
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
    page.evaluate("document.getElementById('scroller').scrollTo(1500, 1500)")
    frame = page.locator("#scroller").bounding_box()
    assert page.locator("#results tbody .name").first.bounding_box()["x"] == pytest.approx(frame["x"], abs=2)
    assert page.locator("#results thead").bounding_box()["y"] == pytest.approx(frame["y"], abs=2)
    page.emulate_media(media="print")
    assert page.evaluate("document.getElementById('scroller').scrollWidth") <= 380


def test_the_viewer_draws_the_masks_and_switches_them(real, page):
    page.goto((real / "report.html").as_uri())
    page.click("#results tbody .name button")
    veins = page.wait_for_selector("[data-layer=veins] path")
    mask, whole = read_mask(real / "veins/eye.png.png"), seen(page)
    core, far = (
        cv2.erode(mask.view(np.uint8), np.ones((5, 5))),
        ~cv2.dilate(mask.view(np.uint8), np.ones((5, 5))).view(bool),
    )
    for places, expected in ((np.argwhere(core)[::100], True), (np.argwhere(far)[::9000], False)):
        filled = veins.evaluate(
            "(path, all) => all.map(([y, x]) => path.isPointInFill(new DOMPoint(x, y)))", places.tolist()
        )
        assert set(filled) == {expected}
    page.locator("#legend").get_by_label("veins").uncheck()
    assert not veins.is_visible() and page.is_visible("[data-layer=arteries] path")
    page.keyboard.press("o")
    assert veins.evaluate("path => getComputedStyle(path).fill") == "none"
    page.keyboard.press("m")
    assert page.locator("#stage g:visible").count() == 0
    page.keyboard.press("+")
    zoomed = seen(page)
    page.keyboard.press("Shift+ArrowRight")
    assert zoomed[2] == pytest.approx(whole[2] / 1.6) and seen(page)[0] > zoomed[0]
    assert "fovea" in page.text_content("#figures") and "Model myopia: " in page.text_content("#figures")


def test_the_pictures_are_large_light_and_show_only_the_fov(real, tmp_path, save, toy_model):
    unmarked = cv2.imread(str(real / "viewer/eye.png.jpg"))
    assert max(unmarked.shape) >= 1200 and unmarked[:110, :200].max() < 10
    noise = np.random.default_rng(0).normal(0, 25, (1411, 1411, 3))
    save(tmp_path / "noisy.png", (skimage.data.retina() + noise).clip(0, 255).astype(np.uint8))
    analyze_files(tmp_path / "noisy.png", tmp_path / "out", toy_model(tmp_path / "toy", size=1024), fundus_check=False)
    for out in (real, tmp_path / "out"):
        assert 50_000 < sum(path.stat().st_size for path in [*out.glob("viewer/*"), *out.glob("overlays/*")]) <= 400_000
