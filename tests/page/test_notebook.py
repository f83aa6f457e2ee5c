"""What results show of themselves in a notebook, read without a kernel."""

import io
import pickle
import re
import shutil
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from lxml import html
from PIL import Image

import sweep
from sweep.api import progress
from sweep.engine import Engine

TESTS = Path(__file__).parents[1]
MARKUP = "<img src=x onerror=alert(1)>"
MOST_BYTES = 400_000


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def displayed(it):
    """Its HTML, which has to be small, inert and made with no simulation."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Engine, "map", lambda *_: pytest.fail("It simulated."))
        source, plain = it._repr_html_(), repr(it)
    root = html.fromstring(source)
    assert len(source) < MOST_BYTES and plain and not root.xpath("//script|//link|//a|//*[@id]")
    assert all(each.startswith("data:image/") for each in root.xpath("//@src"))
    rules = root.find("style").text.strip().splitlines()
    selectors = [re.sub(r"\(.*?\)", "", rule.partition("{")[0]).split(",") for rule in rules]
    assert all(each.split()[0] == "div.sweep-output" for some in selectors for each in some)
    return root


def answer(root):
    return " ".join(root.find_class("answer")[0].find("p").text_content().split())


def parts(root):
    """What is in view, in order."""
    return [each.get("class") or each.tag for each in root if each.tag not in ("style", "details")]


def test_results_show_the_answer_then_a_figure_and_a_table(tops):
    root, flipped = displayed(tops), len(tops.runs({"flipped": True}))
    assert parts(root) == ["answer", "figure", "table"]
    assert f"{flipped} of 30" in answer(root) and MARKUP in root.text_content()
    assert answer(root) in " ".join(repr(tops).split())
    assert ["flipped", str(flipped)] in [[it.text for it in row[:2]] for row in root.iter("tr")]


def test_a_body_shows_its_name_as_text():
    Path(f"{MARKUP}.yaml").write_text((TESTS.parent / "bodies/tippe.yaml").read_text())
    body = sweep.body(f"{MARKUP}.yaml")
    root = displayed(body)
    assert parts(root) == ["answer", "figure", "table"]
    assert MARKUP in root.text_content() and f"{body.mass:.5g} kg" in root.text_content()


def test_a_fit_shows_itself_after_its_folder_is_gone():
    results = sweep.Results(shutil.copytree(TESTS / "fit/earlier-fit", "fit"))
    fit, of_folder = results.fit(), displayed(results)
    shutil.rmtree("fit")
    root = displayed(fit)
    assert parts(root) == parts(of_folder) == ["answer", "figure", "table"]
    assert answer(root) == answer(of_folder)
    assert "doesn't exist" in answer(displayed(results))


@pytest.mark.usefixtures("page_of_a_design")
def test_an_optimum_shows_its_score(folder):
    optimum = sweep.Results(folder / "design").optimum()
    root = displayed(optimum)
    assert parts(root) == ["answer", "figure", "table"]
    assert f"{optimum.score:.4g}" in answer(root)


def test_a_check_shows_its_verdict(tops):
    check = pickle.loads(pickle.dumps(tops.check()))
    root = displayed(check)
    assert check and "can be trusted" in answer(root) and "can be trusted" in repr(check)
    assert "flip_time" in root.find_class("table")[0].text_content()


def test_a_track_shows_its_tilts_and_its_frames():
    table = pd.DataFrame({"t": np.arange(9) / 8, "tilt_deg": np.arange(9) * 20.0})
    sheet = Image.new("RGB", (1200, 900), "grey")
    track = sweep.Track(table.assign(tilt_deg_error=1.5), sheet, 12, 240, 20, False)
    root = displayed(track)
    assert parts(root) == ["answer", "figure", "figure", "table"]
    assert "160°" in answer(root) and "160°" in repr(track)
    assert [row[1].text for row in root.iterfind(".//tbody/tr")] == ["0", "40", "80", "120", "160"]


def test_a_run_with_no_stored_samples_is_not_simulated_for_a_figure():
    results = sweep.run({"body": "tippe", "duration": 1.5, "sample_rate": 0})
    assert "figure" not in parts(displayed(results))


def test_an_empty_or_a_damaged_folder_says_so(tops, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(Engine, "map", stop)
    with pytest.raises(KeyboardInterrupt, match="repeat the call to carry on"):
        sweep.run("tippe", {"tilt": 5, "friction": 0.3}, out="empty")
    root = displayed(sweep.Results("empty"))
    assert "figure" not in parts(root) and "unfinished" in root.text_content().lower()
    with pytest.raises(KeyboardInterrupt):
        sweep.threshold("tippe", {"tilt": 5, "friction": 0.3}, out="search")
    assert "no answer yet" in answer(displayed(sweep.Results("search")))
    damaged = sweep.Results(shutil.copytree(tops.path, "damaged"))
    for file in Path("damaged").rglob("*.parquet"):
        file.write_text("cut off")
    assert "damaged" in answer(displayed(damaged))


def test_every_figure_shows_itself_on_its_own_background(tops, monkeypatch):
    monkeypatch.setitem(matplotlib.rcParams, "savefig.transparent", True)
    fit = sweep.Results(TESTS / "fit/earlier-fit").fit()
    for figure in (tops.plot(), tops.plot(run=0), sweep.body("tippe").plot(), fit.plot()):
        assert hasattr(figure, "_repr_png_")
    png, _ = figure._repr_png_()
    assert Image.open(io.BytesIO(png)).getpixel((0, 0)) == (255, 255, 255, 255)


def test_the_time_that_is_left_leaves_out_the_compiling(monkeypatch):
    bar, states = progress.NotebookBar(), []
    monkeypatch.setattr(bar, "_show", lambda *formats: states.append(formats))
    for seconds, work in ((0, None), (50, 10), (70, 10)):
        monkeypatch.setattr(progress, "monotonic", lambda now=seconds: now)
        bar.advance(work) if work else bar.begin(MARKUP, 100)
    text, source = states[-1]
    assert text == f"{MARKUP}: 20%, 2:40 left" == html.fromstring(source).text_content().strip()
