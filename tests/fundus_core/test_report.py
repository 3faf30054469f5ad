import shutil

import pytest

from fundus_core import analyze_files
from fundus_core.analysis.records import Record
from fundus_core.analysis.report import render_report
from fundus_core.measurements.declaration import Column

NAMES = ["<img src=x onerror=document.title=1>.png", "a #1 100%?.png", "x</script>.png", "眼底.png"]


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)
        page, errors = browser.new_context(offline=True).new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: request.url.startswith(("file:", "data:")) or errors.append(request.url))
        yield page
        browser.close()
    assert not errors


def names(page):
    return page.locator("#results tbody td.text").all_text_contents()


def test_names_stay_text_and_overlays_load(tmp_path, save, retina, toy_model, page):
    for name in NAMES:
        save(tmp_path / "in" / name, retina)
    (tmp_path / "in/<i>bad.png").touch()
    analyze_files(tmp_path / "in", tmp_path / "out", toy_model(tmp_path / "<u>model"))
    page.goto((tmp_path / "out").rename(tmp_path / "moved").joinpath("report.html").as_uri())
    assert names(page) == NAMES
    assert page.locator("#failures td").all_text_contents() == ["<i>bad.png", "The file is empty."]
    assert (page.title(), page.locator("i, u").count()) == ("Fundus analysis", 0)
    assert "vessels" in page.inner_text("#legend")
    for picture in page.locator("#results img").all():
        picture.scroll_into_view_if_needed()
        assert picture.evaluate("image => image.decode().then(() => image.naturalWidth)") > 600


def test_five_thousand_rows_sort_filter_and_turn_pages(tmp_path, page):
    records = [
        Record(f"{i:04}.jpg", "", "", measurements={"x": (i * 7 % 5000) if i != 1 else None}) for i in range(5000)
    ]
    (tmp_path / "report.html").write_bytes(
        render_report(records, [Column("x", "", "")], [], [], {"version": "0", "models": []})
    )
    page.goto((tmp_path / "report.html").as_uri())
    assert len(names(page)) == 50
    for expected in (["0", "1", "2"], ["4999", "4998", "4997"]):
        page.click("#results th:last-child button")
        assert page.locator("#results td:last-child").all_text_contents()[:3] == expected
    page.click("#next")
    assert page.inner_text("#position") == "51–100 of 5000"
    page.fill("#filter", "4321")
    assert names(page) == ["4321.jpg"]
