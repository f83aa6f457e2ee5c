import math
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from sweep.config import load_design_sweep, load_sweep
from sweep.errors import FieldError, InputError
from sweep.models import MODELS
from sweep.models.spec import Parameter
from sweep.models.top.model import MODEL

DRAWING = "// Use `-Drpm=2500 -Dtilt=7`\n#\n####\n###\n#\n"


def ball_mass(radius):
    return pytest.approx(1000 * 4 / 3 * math.pi * radius**3, rel=1e-3)


def masses(sweep):
    return sweep.runs(sweep.points.rows()).of_subject(lambda body: body.mass).tolist()


def test_a_list_of_every_kind_of_body(load):
    Path("drawn.TXT").write_text(DRAWING)
    inline = "{density: 1000, shapes: [{sphere: {radius: 0.02, z: 0}}]}"
    sweep = load(f"body: [ball.yaml, tippe, drawn.TXT, {inline}, ./ball.yaml]", head="")
    assert sweep.points.axes == {"body": ("ball", "tippe", "drawn", "c")}
    assert [path.name for path in sweep.files] == ["c.yaml", "ball.yaml", "tippe.yaml", "drawn.TXT"]
    assert masses(sweep)[::3] == [ball_mass(0.01), ball_mass(0.02)]


def test_bodies_of_one_stem_get_names_of_their_own(load):
    Path("ball.yaml").rename("tippe.yaml")
    sweep = load("", "body=tippe,tippe.yaml")
    assert sweep.points.grid["body"] == ("tippe", "tippe-2")
    assert "results call tippe.yaml tippe-2" in sweep.warnings[0]


def test_paths_start_from_the_config_but_overrides_from_the_current_folder():
    Path("configs").mkdir()
    Path("configs/c.yaml").write_text("body: ../ball.yaml")
    assert load_sweep("configs/c.yaml").files[1] == Path("ball.yaml")
    Path("ball.yaml").rename("a,b.yaml")
    assert list(load_sweep("configs/c.yaml", ["body=a,b.yaml"]).designs) == ["a,b"]


def test_a_wrapped_drawing_is_among_the_files(load):
    Path("drawn.txt").write_text(DRAWING)
    Path("ball.yaml").write_text("drawing: drawn.txt\nmass: 0.25\n")
    sweep = load("")
    assert sweep.files[1:] == (Path("ball.yaml"), Path("drawn.txt"))
    assert masses(sweep) == [pytest.approx(0.25)]


def test_a_number_of_the_body_is_an_axis(load):
    sweep = load("parameters: {body.ball.radius: [0.01, 0.02]}")
    assert masses(sweep) == [ball_mass(0.01), ball_mass(0.02)]


@pytest.mark.parametrize("axis", ["[0.01, -0.01]", "{from: -0.01, to: 0.01, count: 5000}"])
def test_a_swept_value_that_makes_no_body(refusal, axis):
    message = refusal(f"parameters:\n  body.ball.radius: {axis}")
    assert message.startswith("c.yaml:3: with body.ball.radius=-0.01 in ball.yaml: ")


def test_a_number_that_one_body_of_a_list_lacks(refusal):
    message = refusal("", "body=tippe,ball.yaml", "body.stem.length=0.02")
    assert "ball has no parameter 'body.stem.length'" in message
    assert " body." in message.partition(";")[2]


def test_a_fault_in_a_body_names_its_own_file_and_line(refusal):
    Path("ball.yaml").write_text("density: 1000\nshapes:\n  - sphere: {radius: 5 kg, z: 0}\n")
    assert refusal("").startswith("ball.yaml:3: ")
    assert refusal("body:\n  shapes: []\n  densty: 1\n", head="").startswith("c.yaml:")


def test_an_impossible_inertia(refusal):
    with Path("ball.yaml").open("a") as file:
        file.write("inertia: {axial: 9.0e-7, transverse: 1.0e-7}\n")
    assert refusal("").startswith("ball.yaml:4: ")


def test_a_missing_body(refusal):
    message = refusal("body: ball", head="")
    assert message == "c.yaml:1: there is no body 'ball'; did you mean ball.yaml?"
    assert "separate its folders with /" in refusal(r"body: ..\bodies\ball.yaml", head="")


def test_the_warnings_of_a_design_are_passed_on(load):
    with Path("ball.yaml").open("a") as file:
        file.write("  - sphere: {radius: 0.01, z: 0.03}\n")
    assert load("").warnings[0].startswith("ball.yaml: ")


def test_a_launch_gives_the_defaults_of_a_body_but_not_of_a_config(load):
    with Path("ball.yaml").open("a") as file:
        file.write("launch: {rpm: 2200, tilt: 9}\n")
    sweep = load_design_sweep("ball.yaml", ["tilt=1", "duration=2"])
    assert (sweep.name, sweep.files, sweep.settings.duration) == ("ball", (Path("ball.yaml"),), 2)
    assert (sweep.points.grid["rpm"], sweep.points.grid["tilt"]) == ((2200,), (1,))
    assert load("").points.grid["rpm"] == (750,)


def test_a_launch_is_checked():
    with Path("ball.yaml").open("a") as file:
        file.write("launch:\n  rpm: 1\n  tilt: 900\n")
    with pytest.raises(InputError, match=r"^ball\.yaml:6: tilt: 900 is out of range"):
        load_design_sweep("ball.yaml")
    assert not load_design_sweep("ball.yaml", ["tilt=5"]).warnings


def test_a_drawing_from_standard_input():
    sweep = load_design_sweep("-", stdin_text=DRAWING)
    assert (sweep.name, sweep.files, sweep.points.grid["rpm"]) == ("stdin", (), (2500,))
    with pytest.raises(InputError, match=r"^stdin"):
        load_design_sweep("-", stdin_text="")


@dataclass
class Box:
    """The design of a model that knows nothing of tops."""

    name: str
    definition: dict

    def numbers(self):
        return self.definition

    def build(self, changes):
        size = (self.definition | changes)["size"]
        if size <= 0:
            raise FieldError("size must be above 0.", ("size",))
        return size

    def check_swept(self, swept, variants):
        pass

    def warnings(self, swept, variants):
        return []


@pytest.fixture
def other_model(monkeypatch):
    parameters = (Parameter("speed", 1, "m/s", ""), Parameter("friction", 0, "", ""))
    spec = replace(
        MODEL.spec,
        name="box",
        subject="arena",
        design=Box,
        parameters=parameters,
        precision="float64",
        design_files=None,
    )
    model = SimpleNamespace(
        spec=spec,
        is_in_si_units=lambda parameters: False,
        check_launch=lambda *arguments: [],
        first_fault=lambda runs: None,
        replaced=lambda runs: {},
        build_ahead=lambda *_: None,
        check=lambda size: None,
        auto_dt=lambda runs: np.zeros(1),
    )
    monkeypatch.setitem(MODELS, "box", "box")
    monkeypatch.setitem(sys.modules, "box.model", SimpleNamespace(MODEL=model))


@pytest.mark.usefixtures("other_model")
def test_any_model_is_read_through_its_spec(load, refusal):
    Path("wide.yml").write_text("size: 2")
    sweep = load("arena: [{size: 1}, wide.yml]", "arena.size=3,4", head="model: box\n")
    assert sweep.settings.precision == "float64"
    assert sweep.points.grid == {
        "arena": ("c", "wide"),
        "arena.size": (3, 4),
        "speed": (1,),
        "friction": (0,),
    }
    assert refusal("arena:\n  size: 0", head="model: box\n") == "c.yaml:3: size must be above 0."


@pytest.mark.usefixtures("other_model")
def test_a_change_of_model_leaves_out_what_it_lacks(load):
    sweep = load("arena: {size: 1}\nparameters: {drop: 1, friction: 2}", "model=box", head="")
    assert sweep.points.grid == {"arena": ("c",), "friction": (2,), "speed": (1,)}
    assert sweep.warnings == ("Model box has no drop, so it is left out.",)


def test_a_measure_of_size_is_no_parameter(refusal):
    assert "that is measured" in refusal("", "body.diameter=30mm,40mm")
