"""The pages in Chromium, as a reader uses them."""

import re

import pandas as pd
import pytest
from lxml import html
from playwright.sync_api import expect

import sweep

TAG = "<img src=x onerror=alert(1)>"
expect.set_options(timeout=60_000)


def value_of(page, label):
    """What the panel beside the map says of the row under the cursor."""
    return page.locator(f".values dt:text-is('{label}') + dd")


def picture(page):
    return page.locator(".chosen .stage > canvas").evaluate("canvas => canvas.toDataURL()")


def scrub_to_the_end(page):
    """It returns the read-out, and fails if the picture stays the same."""
    before = picture(page)
    page.locator(".chosen").get_by_label("Time", exact=True).press("End")
    assert picture(page) != before
    return page.locator(".chosen .readout").inner_text()


def test_a_reader_uses_the_page_of_a_sweep(opened, tops, page_of_tops, page_of_a_design):
    page = opened(page_of_tops)
    runs = tops.runs().set_index(["body", "friction", "rpm"])

    # The map, by pointer, by keyboard and by selector. Its lowest, leftmost cell comes first.
    page.locator(".plot").scroll_into_view_if_needed()
    box = page.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 0.1 * box["width"], box["y"] + 0.9 * box["height"])
    expect(value_of(page, "run_id")).to_have_text(str(runs["run_id"][TAG, 0.02, 600]))
    page.mouse.move(0, 0)
    for key in ["ArrowRight"] * 4 + ["ArrowUp"] * 2:
        page.locator(".plot").press(key)
    expect(value_of(page, "run_id")).to_have_text(str(runs["run_id"][TAG, 0.5, 2400]))
    expect(value_of(page, "body")).to_have_text(TAG)
    page.locator(".held").select_option(label="=1+1")
    run = runs.loc["=1+1", 0.5, 2400]
    expect(value_of(page, "run_id")).to_have_text(str(run["run_id"]))
    assert float(value_of(page, "flip_time (s)").inner_text()) == pytest.approx(run["flip_time"])
    page.locator(".controls select").nth(1).select_option(label="body")
    expect(page.locator(".ytick text")).to_have_text([TAG, "=1+1"])

    # The player.
    page.locator(".choices button").nth(1).click()
    run_id = int(page.locator(".chosen b").inner_text().split()[1].rstrip(","))
    tilt = float(scrub_to_the_end(page).split()[-2])
    assert tilt == pytest.approx(tops.trajectory(run_id)["tilt_deg"].iloc[-1], abs=0.06)
    page.get_by_role("button", name="Play").click()
    expect(page.locator(".chosen .readout")).to_have_text(re.compile(r"^(?!0\.000|1\.500)"))
    page.locator(".choices button").first.click()

    # Names stay text, in the page and in its table.
    expect(page.locator("h1")).to_have_text(f"A sweep of {TAG} and =1+1")
    assert "</script><script>alert(2)</script>" in page.locator("#body").inner_text()
    with page.expect_download() as download:
        page.get_by_role("button", name="sweep-runs.csv").click()
    table = pd.read_csv(download.value.path())
    assert set(table["body"]) == {TAG, "'=1+1"}
    assert table["max_tilt"].tolist() == pytest.approx(tops.runs()["max_tilt"].tolist(), rel=1e-12)

    # On a phone, and on paper.
    page.set_viewport_size({"width": 360, "height": 700})
    expect(page.locator(".plot .main-svg").first).to_have_attribute("width", "328")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator(".stills canvas").count() == 6 * page.locator(".clip").count()

    # A map of points. It is moved into this page, since Plotly takes seconds to load.
    root = html.parse(page_of_a_design, html.HTMLParser(huge_tree=True)).getroot()
    figure = html.tostring(root.find_class("chart")[0], encoding="unicode")
    page.locator("main").evaluate("(main, it) => (main.innerHTML = it)", figure)
    page.locator(".chart").evaluate("it => startChart(it)")
    designs = sweep.Results(page_of_a_design.with_suffix("")).optimum().designs
    best, radii = designs["best"].argmax(), designs["body.can.radius"]
    expect(value_of(page, "design_id")).to_have_text(str(best))
    page.locator(".plot").press("ArrowLeft")
    beside = int(value_of(page, "design_id").inner_text())
    assert beside != best and radii[beside] == radii.drop(best)[radii <= radii[best]].max()


def test_the_best_run_of_a_fit_plays(opened, page_of_a_fit):
    assert "bounces" in scrub_to_the_end(opened(page_of_a_fit))
