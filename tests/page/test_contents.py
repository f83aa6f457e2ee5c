"""What a page says and carries, read without a browser."""

import base64
import gzip
import json
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import trimesh
from lxml import html
from typer.testing import CliRunner

import sweep
from sweep import store
from sweep.cli import app
from sweep.config import load_sweep
from sweep.page import chart
from sweep.page.parts import prose
from sweep.page.topics import topics_of
from sweep.plan import Points
from sweep.plan.written import config_of
from sweep.report.blocks import COMMAND, SET_ASIDE, Paragraph, Table, read_blocks
from sweep.studies.threshold.findings import threshold_findings

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def parsed(page):
    return html.parse(page, html.HTMLParser(huge_tree=True)).getroot()


def unpacked(data):
    return gzip.decompress(base64.b64decode(data))


def words(root, kind):
    return " ".join(" ".join(it.text_content() for it in root.find_class(kind)).split())


def download_all(root):
    for button in root.find_class("download"):
        Path(button.get("data-name")).write_bytes(unpacked(button.get("data-packed")))


def test_a_sweep_begins_with_its_answer_and_its_check(tops, page_of_tops):
    root, flipped = parsed(page_of_tops), tops.runs({"flipped": True})
    assert words(root, "answer").startswith(f"{len(flipped)} of 30 runs of <img src=x")
    assert words(root, "answer").endswith(f"among them is {flipped['rpm'].min():.0f}.")
    assert words(root, "verdict").startswith("Numerical check These results can be trusted: ")


def test_the_player_has_the_stored_poses(tops, page_of_tops):
    clip = parsed(page_of_tops).find_class("clip")[0]
    run_id = int(clip.findtext(".//b").split()[1].rstrip(","))
    poses = np.array(json.loads(unpacked(clip.get("data-packed")))["scene"]["poses"]) / 1000
    tilts = tops.trajectory(run_id)["tilt_deg"]
    assert tilts.max() > 150 and len(poses) == 1501  # 20 frames to a sample
    assert poses[::20, 8] == pytest.approx(np.cos(np.radians(tilts)), abs=1e-3)


@pytest.mark.parametrize("name", ["page_of_tops", "page_of_a_fit", "page_of_a_design"])
def test_a_page_holds_no_path_of_this_machine(name, request, folder):
    page = request.getfixturevalue(name)
    root = parsed(page)
    pictures = (base64.b64decode(it.partition(",")[2]) for it in root.xpath("//img/@src"))
    for data in (page.read_bytes(), *map(unpacked, root.xpath("//@data-packed")), *pictures):
        assert not [it for it in (folder.name, str(ROOT), "site-packages") if it.encode() in data]
    assert page.stat().st_size < 8e6


def test_its_command_repeats_a_sweep(tops, page_of_tops):
    download_all(root := parsed(page_of_tops))
    app(shlex.split(words(root, "command"))[1:], standalone_mode=False)
    again = sweep.Results("results/sweep").runs()
    pd.testing.assert_frame_equal(
        again.drop(columns="body"), tops.runs().drop(columns="body"), check_like=True
    )


def test_a_page_says_what_a_flip_is_and_names_no_flag_of_the_terminal(page_of_tops):
    text = " ".join(parsed(page_of_tops).find("body/main").text_content().split())
    assert "a flip has to pass is 150 deg" in text and "sweep run RESULTS" in text
    assert "Held fixed: drop=0.005" in text and " --" not in text


def test_a_design_comes_with_its_file_to_print_and_its_question(page_of_a_design):
    download_all(root := parsed(page_of_a_design))
    found = sweep.Results(page_of_a_design.with_suffix("")).optimum()
    assert trimesh.load_mesh("best.stl").volume == pytest.approx(1e6 * found.body.mass, rel=1e-3)
    assert Path("best.yaml").read_text() and "design of the body" in root.findtext(".//h1")
    assert "rests on it at tilt" in words(root, "body")
    assert "--maximize body.inertia.axial --require 'body.mass<=0.004kg'" in words(root, "command")
    assert load_sweep("sweep-optimize.yaml").points.axes == {"body.can.radius": (0.005, 0.02)}


def test_a_fit_has_the_sentences_of_the_terminal_and_its_data(page_of_a_fit):
    download_all(root := parsed(page_of_a_fit))
    fit = sweep.Results(page_of_a_fit.with_suffix("")).fit()
    assert words(root, "answer").startswith(" ".join(repr(fit).partition("\n\n")[0].split()))
    _, _, config, data, *_ = shlex.split(words(root, "command"))
    assert set(load_sweep(config).points.axes) == {"x", "speed"}
    assert pd.read_csv(data)["x"].tolist() == pytest.approx(fit.data["x"].tolist())


def test_one_page_holds_several_folders(tops, page_of_a_design, page_of_a_fit):
    design, fit = (sweep.Results(it.with_suffix("")) for it in (page_of_a_design, page_of_a_fit))
    root = parsed(design.report("both.html", others=[tops], check=False))
    assert words(root, "answer").startswith(words(parsed(page_of_a_design), "answer"))
    assert f"of {len(tops.runs())} runs of" in words(root, "answer")
    assert len(root.find_class("command")) == 2
    with pytest.raises(sweep.InputError, match="of one model, not ball and top"):
        tops.report("mixed.html", others=[fit])


def test_thresholds_come_before_the_runs_and_name_no_folder():
    results = store.Results(
        shutil.copytree(ROOT / "tests/store/format-4", Path("private").resolve())
    )
    findings = threshold_findings(results)
    thresholds, runs = topics_of(results)
    assert thresholds.answer == [Paragraph(*findings.paragraphs("answer"))]
    assert runs.name == "The runs" and "private" not in str(prose(findings))
    row, _ = thresholds.launch
    assert findings.example["reliable"] < row["rpm"].item() < findings.notes.range[1]
    Path("again.yaml").write_bytes(unpacked(thresholds.recipe.files[0].data))
    again = load_sweep("again.yaml").points
    assert list(again.values("rpm")) == findings.notes.range
    assert again.count == 2 * len(findings.table)


def test_a_file_of_the_user_stays_and_bad_options_are_refused(page_of_a_fit):
    def report(*options):
        folder = str(page_of_a_fit.with_suffix(""))
        return CliRunner().invoke(app, ["report", folder, *options], catch_exceptions=False).output

    Path("mine.html").write_text("mine")
    for options, message in [
        (["--save", "mine.html"], "there already"),
        (["--save", "mine.pdf"], "end the name in .html"),
        (["--run", "7"], "has no run 7"),
    ]:
        with pytest.raises(sweep.InputError, match=message):
            report(*options)
    assert [it.read_text() for it in Path().iterdir()] == ["mine"]
    assert "Saved mine.html" in report("--save", "mine.html", "--overwrite", "--title", "<b>Lab 3")
    assert parsed("mine.html").findtext(".//h1") == "<b>Lab 3"


@pytest.mark.parametrize("name", ["cube-toss", "heart", "leine-glocker"])
def test_a_sweep_is_written_as_a_config_of_the_same_runs(name):
    first = load_sweep(name, ["restitution=0.1:0.7:0.1"])
    again, subject = load_sweep(config_of(replace(first, name="sweep"))), first.model.spec.subject
    assert again.settings == first.settings
    assert [it.identity for it in again.designs.values()] == [
        it.identity for it in first.designs.values()
    ]
    pd.testing.assert_frame_equal(
        again.points.rows().drop(columns=subject),
        first.points.rows().drop(columns=subject),
        check_like=True,
    )


def test_a_million_runs_are_thinned_to_a_whole_grid_with_the_same_ends():
    sizes = {"rpm": 1000, "friction": 100, "tilt": 10}
    points = Points({name: tuple(map(float, range(size))) for name, size in sizes.items()})
    runs, kept = chart.thinned(points.rows(), points, ["rpm", "friction"])
    assert chart.MAX_RUNS / 2 < len(runs) == runs.nunique().prod() <= chart.MAX_RUNS
    assert not runs.min().any() and (runs.max() + 1).to_dict() == sizes
    assert kept["rpm"] == (runs["rpm"].nunique(), 1000)


def test_of_many_samples_the_first_are_kept_at_each_point_of_the_grid():
    points = Points({"tilt": (2.0, 5.0)}, {"rpm": tuple(map(float, range(50_000)))})
    runs = chart.thinned(points.rows(), points, ["rpm", "tilt"]).runs
    assert len(runs) == 2 * chart.MAX_CASES and runs["rpm"].max() == chart.MAX_CASES - 1


def test_a_report_is_read_as_blocks_without_its_commands():
    table = Table.of([["", "name", "runs"], ["", "a", "2"]], left=[0, 1])
    lines = ["It is", "wrapped.", "By name", f"{SET_ASIDE}0", "", "Watch it:", f"  {COMMAND}"]
    assert read_blocks(lines, [table]) == [
        Paragraph("It is wrapped."),
        Table([["a", "2"]], [0], ["name", "runs"], "By name"),
    ]
