"""The report in real browsers."""

import shutil
import time

import browsers
import numpy as np
import pytest
from ct_files import HOSTILE

from ldct.report.pictures import Panel, gallery
from ldct.report.results import Picture, Results
from ldct.report.tables import Column, Table

BROWSERS = {"chromium": browsers.chromium, "firefox-esr": browsers.firefox}


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    before, after = np.full((32, 32), 140.0), np.full((32, 32), 90.0)
    before[:, :4] = -1000
    results = Results(folder, {"data": HOSTILE, "budget": "smoke", "recipe": "paper", "conclusion": "Nothing"}, "1")
    columns = [Column("method", "Method"), *(Column("x", f"Heading {n}", 2, "higher", "A score.") for n in range(12))]
    results.add_table(Table("t", "Title", HOSTILE, columns, [{"method": HOSTILE, "x": 1.0}, {"method": "b", "x": 2.0}]))
    results.add_figure("f", HOSTILE, gallery([[Panel(HOSTILE, before)]]))
    thin = {"input": before[:4] - 100, HOSTILE: after[:4] - 100}
    results.add_views("v", [Picture("axial", {"input": before, HOSTILE: after}), Picture("coronal", thin, aspect=4)])
    results.finish()
    return f"file://{shutil.copy(folder / 'report.html', folder / 'views' / 'alone.html')}"


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request, tmp_path_factory):
    if not (program := shutil.which(request.param)):
        pytest.skip(f"needs {request.param}")
    with BROWSERS[request.param](program, tmp_path_factory.mktemp("browser")) as opened:
        yield opened


def of(selector):
    return f"document.querySelector('{selector}')"


def wait_for(page, name):
    for _ in range(200):
        if page.js(f"{of('canvas')}.dataset.ready") == name:
            return
        time.sleep(0.05)
    pytest.fail(f"the viewer does not show {name}")


@pytest.fixture
def page(browser, report):
    browser.resize(1280, 1000)
    browser.open("about:blank")
    browser.open(report)
    wait_for(browser, "axial")
    yield browser
    assert not browser.trouble


def enter(page, name, value):
    events = "['input', 'change'].map((kind) => control.dispatchEvent(new Event(kind)))"
    page.js(f"((control) => (control.value = '{value}') && {events})({of('#' + name)})")


def greys(page, places=((50, 500), (400, 500), (800, 500))):
    return [page.js(f"{of('canvas')}.getContext('2d').getImageData({x}, {y}, 1, 1).data[0]") for x, y in places]


def box_of(page, selector):
    return page.js(f"{of(selector)}.getBoundingClientRect().toJSON()")


def drag(page, *shares):
    """Between shares of the picture's width."""
    page.js(f"{of('canvas')}.scrollIntoView({{block: 'center'}})")
    time.sleep(0.1)
    box = box_of(page, "canvas")
    page.move(
        *((round(box["x"] + share * box["width"]), round(box["y"] + box["height"] / 2)) for share in shares), True
    )


def test_the_first_screen(page):
    assert "smoke" in (summary := page.js(f"{of('.summary')}.innerText")) and "Nothing" in summary
    assert all(box_of(page, selector)["y"] < 500 for selector in ("[href*=arxiv]", "[href*=doi]", "td.best"))
    assert page.js(f"{of('td')}.innerText") == HOSTILE and page.js("document.images[0].naturalWidth")
    assert page.js(f"{of('td.best')}.innerText") == "2.00"
    assert page.js(f"{of('li')}.innerText") == "Heading 0: A score. Higher is better."


def test_windows_zoom_and_difference(page):
    assert greys(page) == [0, 191, 159]
    for name, value, expected in (
        ("split", 10, [0, 159, 159]),
        ("zoom", 4, [191, 159, 159]),
        ("window", "-600,1500", [253, 245, 245]),
        ("window", "400,1800", [91, 84, 84]),
    ):
        enter(page, name, value)
        assert greys(page) == expected
    page.js(f"{of('#difference')}.click()")
    assert greys(page) == [191, 191, 191]


def test_the_divider_moves_and_the_picture_cannot_be_lost(page):
    drag(page, 0.5, 0.9)
    assert page.js(f"{of('#split')}.value") == "90" and greys(page) == [0, 191, 191]
    drag(page, 0.1, 0.8)
    assert greys(page) == [0, 191, 191]
    for key in ["+"] * 6 + ["ArrowLeft"] * 30:
        page.press(key)
    assert page.js(f"{of('#zoom')}.value") == "4" and greys(page) == [0, 0, 191]
    drag(page, 0.8, 0.2)
    assert greys(page) == [191, 191, 191]
    page.js(f"{of('#reset')}.click()")
    assert greys(page) == [0, 191, 159]


def test_the_readout_follows_the_picture(page):
    readout = f"{of('#readout')}.innerText"
    drag(page, 0.8, 0.8)
    assert page.js(readout).endswith("column 25: 140 HU before, 90 HU after")
    enter(page, "view", "coronal")
    wait_for(page, "coronal")
    assert page.js(readout).endswith("40 HU before, -10 HU after")
    assert greys(page, [(800, 240), (800, 270), (800, 750)]) == [0, 96, 96]  # four rows, each four times as high
    page.move((1200, 400), (1200, 5), False)
    assert page.js(readout) == ""


def test_after_back_the_menu_names_the_picture(page):
    enter(page, "view", "coronal")
    page.open("data:text/html,elsewhere")
    page.back()
    time.sleep(0.3)
    wait_for(page, page.js(f"{of('#view')}.value"))


def test_on_a_phone(page):
    page.resize(375, 700)
    assert page.js("document.documentElement.scrollWidth <= innerWidth")
    assert page.js(f"({of('.wide')}.scrollLeft = 600) && {of('.wide')}.scrollLeft") == 600
    assert 0 <= (box := box_of(page, "td"))["x"] < 20 and box["width"] < page.js("innerWidth") / 2
    assert page.js(f"getComputedStyle({of('canvas')}).touchAction") == "pan-y"
