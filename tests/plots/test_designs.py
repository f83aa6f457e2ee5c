"""Maps over a design's numbers, and over the ratios that papers use."""

import numpy as np
import pytest

import sweep

WEIGHTS = {
    "body.inertia.transverse": [3e-6, 3.75e-6, 4.5e-6],
    "body.center_of_mass": [-0.01, -0.0025],
}


def test_ratios_are_axes_and_the_classes_have_their_borders(tmp_path):
    results = sweep.run("classes", WEIGHTS | {"duration": 0.1}, out=tmp_path)
    axes = results.plot(x="inertia_ratio", color="max_tilt").axes[0]
    assert axes.get_xticks() == pytest.approx([0.8, 1, 1.2])
    assert axes.get_yticks() == pytest.approx([0.1, 0.4])
    for line, sign in zip(axes.lines[-2:], (-1, 1), strict=True):
        assert line.get_xdata() == pytest.approx(1 + sign * line.get_ydata())
    one_design = sweep.run("tippe", {"duration": 0.1, "rpm": [1, 2]}, out=tmp_path / "one")
    with pytest.raises(sweep.InputError, match="every run has the same design"):
        one_design.plot(y="eccentricity")


def test_thresholds_shade_a_map_of_two_design_axes(tmp_path):
    """The ball leaves within its one second if its speed is over the ring's radius."""
    arena = {"shape": "ring", "radius": 10, "gap": 40, "gap_angle": 0}
    axes = {"speed": [1, 4], "arena.radius": [2, 3, 5], "arena.gap": [30, 40]}
    launch = {"gravity": 0, "radius": 0, "x": 0, **axes}
    sweep.threshold(
        {"model": "ball", "arena": arena, "duration": 1, "parameters": launch}, out=tmp_path
    )
    figure = sweep.Results(tmp_path).plot()
    shades = figure.axes[0].collections[-1].get_array().filled(np.nan)
    assert shades == pytest.approx(np.array([[2, 3, np.nan]] * 2), rel=0.002, nan_ok=True)
    assert figure.axes[1].get_ylabel() == "threshold (m/s)"
    with pytest.raises(sweep.InputError, match="did you mean reliable"):
        sweep.Results(tmp_path).plot(color="relaible", thresholds=True)


def test_many_thresholds_make_a_plain_line_and_odd_axes_are_refused(tmp_path):
    arena = {"shape": "ring", "radius": 10, "gap": 40, "gap_angle": 0}
    launch = {"gravity": 0, "radius": 0, "speed": [4, 14], "x": "0:5:0.1"}
    config = {"model": "ball", "arena": arena, "duration": 1, "parameters": launch}
    sweep.threshold(config, tolerance=0.05, out=tmp_path)
    results = sweep.Results(tmp_path)
    axes = results.plot().axes[0]
    assert axes.lines[0].get_marker() == "" and not axes.texts
    with pytest.raises(sweep.InputError, match="speed is the shade"):
        results.plot(x="speed", color="threshold")
    with pytest.raises(sweep.InputError, match="make it --x or --y"):
        results.plot({"x": 1}, x="x", y="y", thresholds=True)
