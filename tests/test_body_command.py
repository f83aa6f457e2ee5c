import json
import math
import os
import re
import shlex

import pytest
from typer.testing import CliRunner

from sweep.cli import app
from sweep.config import bundled_designs
from sweep.errors import InputError
from sweep.studies.body.study import BodyStudy
from sweep.studies.study import Context
from validation.drive import run_command

BALL = "density: 1000\nshapes:\n  - sphere: {name: ball, radius: 0.02, z: 0.1}\n"
HOLLOW = "  - sphere: {radius: 0.012, z: 0.1, density: 0}\n"


@pytest.fixture
def body(tmp_path, monkeypatch):
    """Runs `sweep body` in this process, on a file with this text if there is one."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, text=None):
        if text is not None:
            (tmp_path / arguments[0]).write_text(text, encoding="utf-8")
        return (
            CliRunner()
            .invoke(app, ["body", "--explain", *arguments], catch_exceptions=False)
            .stdout
        )

    return run


def findings(name, *overrides):
    return BodyStudy(name, overrides).run(Context())


def picture(output):
    rows = next(it for it in output.split("\n\n") if "()" in it).splitlines()
    return [re.sub(r" {3,}(z = .*|\(\) centre of mass)$", "", row)[2:] for row in rows]


def test_json_has_the_mass_properties_of_the_changed_body(body):
    found = json.loads(body("ball.yaml", "body.ball.radius=0.03", "--json", text=BALL))
    mass = 1000 * 4 / 3 * math.pi * 0.03**3
    assert found["mass"] == pytest.approx(mass)
    assert found["center_of_mass"] == pytest.approx(0.1)
    assert found["inertia_axial"] == pytest.approx(0.4 * mass * 0.03**2)
    assert found["inertia_transverse"] == pytest.approx(0.4 * mass * 0.03**2)


def test_the_section_of_a_hollow_ball_is_a_round_ring(body):
    rows = picture(body("ball.yaml", text=BALL + HOLLOW))
    assert max(map(len, rows)) == 2 * len(rows)
    ink = sum(row.count("#") + len(re.findall(r"[.:']", row)) / 3 for row in rows)
    assert ink / (2 * len(rows) ** 2) == pytest.approx(math.pi / 4 * (1 - 0.6**2), rel=0.1)


@pytest.mark.parametrize("share", [0.15, 0.6, 0.8])
def test_the_centre_of_mass_is_marked_at_its_height(body, share):
    rows = picture(body("ball.yaml", f"body.center_of_mass={0.08 + 0.04 * share}", text=BALL))
    [marked] = [index for index, row in enumerate(reversed(rows)) if "()" in row]
    assert marked <= share * len(rows) <= marked + 1


def test_a_drawing_is_shown_with_its_own_marks(body):
    rows = picture(body("top.txt", text="@\n. ##\n.\n"))
    assert rows == ["   ..", "## () ##", "   .."]


@pytest.mark.parametrize("text", ["#", "#" * 250, "#\n" * 250, ("#" * 60 + "\n") * 50])
def test_any_drawing_fits_the_screen(body, text):
    output = body("odd.txt", text=text)
    assert max(map(len, output.splitlines())) <= 80
    assert "".join(picture(output)).count("()") == 1


@pytest.mark.parametrize(
    ("change", "words"),
    [("3.75e-6", "is a tippe top"), ("2.5e-6", "stays upright"), ("5e-6", "stalls")],
)
def test_theory_follows_the_changed_body(change, words):
    assert words in " ".join(findings("cohen", f"body.inertia.transverse={change}").expectations)


def test_the_command_that_is_offered_simulates_the_changed_body(body):
    output = body(
        "mine.yaml", "body.stem.length=0.025", text=bundled_designs()["tippe"].read_text()
    )
    [offered] = re.findall("sweep threshold .*", output)
    assert "body.stem.length=0.025" in offered
    report = CliRunner().invoke(app, shlex.split(offered)[1:], catch_exceptions=False).stdout
    found, estimated = (
        float(re.search(pattern, " ".join(text.split()))[1])
        for pattern, text in ((r"flips at (\d+)", report), (r"roughly (\d+)", output))
    )
    assert found == pytest.approx(estimated, rel=0.25)
    assert not findings("egg").simulation


def test_a_fault_is_told_once():
    assert " ".join(findings("friedl").expectations).count("stalls") == 1


def test_a_drawing_that_needs_classic_is_told_so():
    assert "model=classic" in " ".join(findings("tippe-squat").expectations)
    assert "model=classic" not in " ".join(findings("tippe-drawn").expectations)


def test_only_the_numbers_that_tell_something_are_reported():
    balanced = findings("tippe")
    assert (list(balanced.center), list(balanced.moments)) == (["z"], ["axial", "transverse"])
    assert "body.inertia.transverse" in balanced.numbers and "body.stem.x" not in balanced.numbers
    lopsided = findings("dzhanibekov", "body.center_of_mass.x=1e-4", "body.inertia.xy=1e-9")
    assert (list(lopsided.center), list(lopsided.moments)) == (
        ["x", "z"],
        ["axial", "x", "y", "xy"],
    )
    assert {"body.inertia.x", "body.center_of_mass.x"} <= set(lopsided.numbers)


def test_a_long_list_of_faces_is_cut_short():
    teeth = {"width": 0.004, "depth": 0.001, "length": 0.005, "x": 0.02, "copies": 24}
    hub = {"cylinder": {"radius": 0.02, "length": 0.005}}
    found = findings({"mass": 0.01, "shapes": [hub, {"box": teeth}]})
    lines = found.lines("faces")
    assert len(lines) == 26 and f"{len(found.body.faces)} in all" in lines[-1]


def test_every_bundled_body_is_listed_and_shown(body):
    described = json.loads(body("--json"))
    assert list(described) == list(bundled_designs())
    listed = " ".join(body().split())
    for name, description in described.items():
        assert description
        assert f"{name} {description}" in listed
        prose = [line for line in body(name).splitlines() if not line.startswith("  sweep ")]
        assert max(map(len, prose)) <= 80


def test_saved_files_are_named_and_kept_out_of_the_json(body, tmp_path):
    assert body("tippe", "--save", "a.yaml") == "Saved a.yaml: the body file\n"
    done = CliRunner().invoke(app, ["body", "tippe", "--json", "--save", "b.yaml"])
    assert json.loads(done.stdout)["name"] == "tippe" and "Saved b.yaml" in done.stderr
    assert (tmp_path / "a.yaml").read_text() == (tmp_path / "b.yaml").read_text()


def test_a_description_stays_text(body):
    output = body("top.txt", text="// [bold]\x1b[2J mine\n#\n")
    assert "[bold]\\x1b[2J mine" in output


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["tipe"], "tippe"),
        (["tippe", "rpm=900"], "sweep play"),
        (["tippe", "body.mass=0.01,0.02"], "a single value"),
        (["tippe", "body.stem.lenght=0.01"], "stem.length"),
    ],
)
def test_mistakes(body, arguments, words):
    with pytest.raises(InputError, match=words):
        body(*arguments)


def test_a_drawing_on_standard_input_needs_no_jax(tmp_path):
    traced = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = run_command("body", "-", "--json", cwd=tmp_path, input="\ufeff#\r\n#\r\n", env=traced)
    assert json.loads(done.stdout)["center_of_mass"] == pytest.approx(0.024525 / 2)
    assert "numpy" in done.stderr
    assert not re.search(r"\| +jax$", done.stderr, re.M)


def test_a_body_that_is_not_round_has_three_sections_its_tensor_and_its_faces(body):
    brick = "mass: 0.12\nshapes:\n  - box: {width: 0.04, depth: 0.02, length: 0.01, x: 0.1}\n"
    shown, found = body("brick.yaml", text=brick), json.loads(body("brick.yaml", "--json"))
    assert shown.count("()") == 4 and "y across, z up" in shown
    assert found["center_of_mass_xyz"] == pytest.approx([0.1, 0, 0.005])
    assert found["inertia_tensor"][1] == pytest.approx([0, 1.7e-5, 0])
    heights = [face["height"] for face in found["faces"]]
    assert heights == pytest.approx([0.005, 0.02, 0.01, 0.02, 0.01, 0.005])
