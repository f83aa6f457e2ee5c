from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from sweep.config import load_sweep
from sweep.errors import InputError
from sweep.models.top.model import MODEL
from sweep.plan import Settings


def test_defaults(load):
    sweep = load("")
    assert (sweep.name, sweep.warnings) == ("c", ())
    assert sweep.settings == Settings("top", 10, 50, None, "float32")
    assert sweep.points.grid == {"body": ("ball",)} | {
        p.name: (p.default,) for p in MODEL.spec.usual_parameters
    }
    assert type(sweep.points.grid["rpm"][0]) is float
    assert sweep.files == (Path("c.yaml"), Path("ball.yaml"))


def test_an_empty_parameters_section_is_no_fault(load):
    assert load("parameters:\n  # rpm: 900\n").points == load("").points


def test_the_subject_comes_first_and_then_the_order_written(load):
    sweep = load("parameters: {drop: [0, 0.01], tilt: [1, 2]}", "push=0,1", "drop=0,0.1")
    assert sweep.points.names[:4] == ["body", "drop", "tilt", "push"]


def test_overrides(load):
    sweep = load(
        "duration: 2\ndt: 1e-5\nparameters: {rpm: [1, 2], tilt: 3}",
        *("duration=8", "dt=auto", "sample_rate=0", "precision=float64"),
        *("rpm=600:800:100", "tilt=[2, 5]", "spin_axis=body,vertical", "push=-1"),
    )
    assert sweep.settings == Settings("top", 8, 0, None, "float64")
    assert sweep.points.axes == {
        "rpm": (600, 700, 800),
        "tilt": (2, 5),
        "spin_axis": ("body", "vertical"),
    }
    assert sweep.points.grid["push"] == (-1,)


@pytest.mark.parametrize(
    ("argument", "words"),
    [
        ("rpm", "not NAME=VALUE"),
        ("rpm=", "not NAME=VALUE"),
        ("=5", "not NAME=VALUE"),
        ("rmp=5", "did you mean rpm?"),
        ("RPM=5", "did you mean rpm?"),
        ("duraton=5", "did you mean duration?"),
        ("ball.radius=0.1", "did you mean body.ball.radius?"),
        ("tilt=2,", "a value is missing"),
        ("rpm=600:3000", "from:to:step"),
        ("rpm=1:2:0", "step of 0"),
        ("rpm=2,000", "'2,000' looks like one number"),
        ("drop=0,005", "'0,005' looks like one number"),
        ("restitution=0,5", "decimal point"),
        ("duration=1,5", "one value"),
        ("rpm=nan", "finite"),
        ("model=tpo", "did you mean top?"),
        ("sobol=1", "Edit the config"),
        ("body=tipe", "did you mean tippe?"),
    ],
)
def test_a_bad_override_is_named(refusal, argument, words):
    message = refusal("", argument)
    assert message.startswith(f"{argument}: ")
    assert words in message


def test_an_override_given_twice(refusal):
    assert "given twice" in refusal("", "rpm=1", "rpm=2")


def test_a_coarse_step_gets_a_warning_from_the_fastest_corner(load):
    slow = load("parameters: {rpm: 100}")
    enough = slow.steps(slow.runs(slow.points.rows()))[0]
    assert load(f"dt: {enough}\nparameters: {{rpm: 100}}").warnings == ()
    (warning,) = load(f"dt: {enough}\nparameters: {{rpm: [-50000, 0, 100]}}").warnings
    assert warning.startswith("c.yaml:2: the most demanding runs call for steps of")


def test_python_values():
    parameters = {
        "rpm": range(600, 900, 100),
        "tilt": np.array([2, 5]),
        "friction": np.array([0.1, 0.3], dtype=np.float32),
        "restitution": (0, np.float64(0.5)),
        "drop": np.array(0.01),
        "push": pd.Series([1.0, 2.0]),
    }
    sweep = load_sweep(
        {"body": Path("ball.yaml"), "duration": np.int64(3), "parameters": parameters},
        {"air_drag": {"from": 0, "to": 1, "count": 2}, "gravity": "1:3:1", "sample_rate": 0},
    )
    assert (sweep.name, sweep.settings.duration, sweep.settings.sample_rate) == ("sweep", 3, 0)
    assert sweep.points.grid["drop"] == (0.01,)
    assert sweep.points.axes == {
        "rpm": (600, 700, 800),
        "tilt": (2, 5),
        "friction": (0.1, 0.3),
        "restitution": (0, 0.5),
        "push": (1, 2),
        "air_drag": (0, 1),
        "gravity": (1, 2, 3),
    }


@pytest.mark.parametrize(
    ("value", "words"),
    [(np.nan, "finite"), (True, "number"), (range(10**12), "limit"), (1j, "not a unit")],
)
def test_bad_python_values(value, words):
    with pytest.raises(InputError, match=f"^config: .*{words}"):
        load_sweep({"body": "ball.yaml", "parameters": {"rpm": value}})


def test_a_dict_that_holds_itself():
    config = {}
    config["body"] = config
    with pytest.raises(InputError, match="nested"):
        load_sweep(config)
