"""A number that the model works out, from a config to the reports."""

import io

import numpy as np
import pandas as pd
import pytest

import sweep
from sweep.config import load_sweep
from sweep.errors import InputError
from sweep.models.spec import AUTO
from sweep.store import Results
from sweep.store.results import pick_run
from sweep.studies.fit.question import Unknowns
from tests.test_docs import run as command
from validation.drive import findings_in

MIXED = {"duration": 0.2, "rpm": [1000, 2000], "tilt": 5, "friction": 0.3, "restitution": 0.5}
MIXED |= {"patch_radius": [AUTO, 0.0005]}


@pytest.mark.parametrize("written", ["auto,0.2mm,0.1mm", "0.1mm:0.2mm:0.1mm,Auto,auto"])
def test_auto_is_one_value_of_an_axis_and_nan_in_rows(load, written):
    points = load("", f"patch_radius={written}").points
    assert points.values("patch_radius") == (0.0001, 0.0002, AUTO)
    np.testing.assert_array_equal(points.rows()["patch_radius"], [0.0001, 0.0002, np.nan])


def test_a_case_that_leaves_it_out_takes_auto(load):
    points = load("cases: [{patch_radius: 1mm}, {rpm: 900}, {patch_radius: auto, rpm: 900}]").points
    assert points.cases["patch_radius"] == (0.001, AUTO)


@pytest.mark.parametrize(
    "argument", ["friction=auto", "patch_radius=auto:1mm:1mm", "body.mass=auto"]
)
def test_it_is_refused_where_nothing_works_it_out(refusal, argument):
    assert "expected a number" in refusal("", argument)


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ({}, (AUTO, AUTO)),
        ({"patch_radius": 0.0005}, (0, 0)),
        ({"patch_radius": [0.0005, AUTO]}, (AUTO, AUTO)),
        ({"contour_friction": 0.01}, (0, 0.01)),
    ],
)
def test_a_loss_that_others_switch_off_is_stored_as_0_and_not_reported(stated, expected):
    loaded = load_sweep({"body": "ball.yaml"}, stated)
    values = {name: loaded.points.values(name)[0] for name in loaded.points.names}
    assert (values["rolling_friction"], values["contour_friction"]) == expected
    assert set(loaded.model.spec.non_default(values)) == {"body", *stated}


def test_a_fit_holds_it_fixed_but_takes_it_for_no_bound(load):
    unknowns = Unknowns.of(load("", "friction=0.1,0.5", "patch_radius=auto"))
    assert unknowns.fixed["patch_radius"] == AUTO
    assert unknowns.rows(np.zeros((2, len(unknowns.names))))["patch_radius"].isna().all()
    with pytest.raises(InputError, match="no bound"):
        Unknowns.of(load("", "patch_radius=auto,1mm"))


def test_its_runs_are_found_again_selected_and_shown():
    results = sweep.run("tippe", MIXED, out="kept")
    auto = results.runs({"patch_radius": AUTO})
    assert len(auto) == 2 and auto["patch_radius"].isna().all()
    assert pick_run(Results("kept"), ["patch_radius=auto"])[0] in set(auto["run_id"])

    [found] = findings_in("kept", x="rpm", y="patch_radius")
    assert sorted(found.listed["patch_radius"]) == ["0.0005", "0.0005", AUTO, AUTO]
    assert "nan" not in " ".join(found.lines())
    [axes] = results.plot().axes
    assert [label.get_text() for label in axes.get_yticklabels()] == ["0.0005", AUTO]
    exported = pd.read_csv(io.StringIO(command("sweep show kept --format csv")[1]))
    assert set(exported["run_id"][exported["patch_radius"].isna()]) == set(auto["run_id"])

    # A value that is read from the table of runs can be given back.
    again = sweep.run("tippe", MIXED | {"patch_radius": auto["patch_radius"].iloc[0]}, out="kept")
    assert list(again.runs()["run_id"]) == list(auto["run_id"])
    assert len(Results("kept").runs()) == 4
