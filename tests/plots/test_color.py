"""Diagrams that are shaded by a column."""

import numpy as np
import pandas as pd

from sweep.models import load_model
from sweep.report.plots.diagram import Shading
from tests.plots.reading import legend, panel, words


def test_each_cell_takes_its_runs_value_and_keeps_its_outcome(grid):
    figure, runs = grid.plot({"tilt": 10}, color="max_tilt"), grid.runs({"tilt": 10})
    expected = runs.pivot_table("max_tilt", "friction", "rpm")
    np.testing.assert_allclose(figure.axes[0].collections[0].get_array(), expected)
    assert panel(figure, "max_tilt (deg)") and "max_tilt of tippe" in words(figure)
    assert {*runs["outcome"], "threshold"} <= {each.split()[0] for each in legend(figure)}


def test_a_null_is_not_shaded(grid):
    assert "fallen, no value" in legend(grid.plot({"tilt": 10}, color="flip_time"))


def test_along_one_axis_the_value_goes_up(grid):
    where = {"tilt": 10, "friction": 0.5}
    line = panel(grid.plot(where, color="final_rpm"), "final_rpm (rpm)").lines[0]
    np.testing.assert_allclose(line.get_ydata(), grid.runs(where)["final_rpm"])


def test_listed_runs_are_shaded_points(simulated):
    results = simulated(duration=0.1, cases=[{"rpm": -500, "tilt": 5}, {"rpm": 900, "tilt": 9}])
    dots = results.plot(color="final_rpm").axes[0].collections[0]
    np.testing.assert_allclose(dots.get_array(), results.runs()["final_rpm"])


def test_neither_a_failed_run_nor_a_null_event_is_shaded():
    spec = load_model("top").spec
    runs = {
        "outcome": ["flipped", "diverged", "fallen"],
        "flipped": [True, False, None],
        "flip_time": [1, None, None],
        "max_tilt": [170, 20, 90],
    }
    [max_tilt] = (each for each in spec.summary if each.name == "max_tilt")
    assert list(Shading(pd.DataFrame(runs), spec, spec.events[0], None).values) == [1]
    assert list(Shading(pd.DataFrame(runs), spec, spec.events[0], max_tilt).values) == [170, 90]
