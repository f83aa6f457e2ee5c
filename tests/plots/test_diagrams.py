import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import sweep
from sweep.models import load_model
from sweep.report.plots.scales import Scale
from sweep.report.plots.style import ACCENT, SIZE, add_heading_and_legend, outcome_swatches
from sweep.studies.threshold.plot import ThresholdOverlay
from tests.plots.conftest import BASE, GRID, ODD_NAME
from tests.plots.reading import curves, legend, words

SPEC = load_model("top").spec


def test_each_cell_has_the_flip_time_of_its_run(grid):
    figure = grid.plot()
    axes, bar = figure.axes
    times = grid.runs({"tilt": 10}).pivot(index="friction", columns="rpm", values="flip_time")
    assert 0 < times.isna().sum().sum() < times.size
    mesh = axes.collections[-1]
    np.testing.assert_array_equal(mesh.get_array().filled(np.nan), times)
    corners = mesh.get_coordinates()
    np.testing.assert_allclose(corners[0, :, 0], np.arange(1100, 2501, 200))
    np.testing.assert_allclose(corners[:, 0, 1], [0.2, 0.4, 0.6, 0.8])
    labels = axes.get_xlabel(), axes.get_ylabel(), bar.get_ylabel()
    assert labels == ("launch spin (rpm)", "friction", "flip time (s)")
    assert set(grid.runs({"tilt": 10})["outcome"]) <= set(legend(figure))


def test_the_slice_with_thresholds_is_chosen_and_named(grid):
    figure = grid.plot()
    assert "tilt=10 deg" in words(figure)
    expected = grid.thresholds()[["threshold", "friction"]]
    np.testing.assert_array_equal(curves(figure.axes[0], ACCENT)[0], expected)
    turned = grid.plot(x="friction", y="rpm")
    np.testing.assert_array_equal(curves(turned.axes[0], ACCENT)[0], expected.iloc[:, ::-1])


@pytest.mark.parametrize(
    ("where", "axes"), [({"tilt": 5}, {}), (None, {"x": "tilt", "y": "friction"})]
)
def test_thresholds_are_kept_off_a_slice_that_they_were_not_found_for(grid, where, axes):
    with pytest.warns(UserWarning, match="don't cross this slice"):
        figure = grid.plot(where, **axes)
    assert not curves(figure.axes[0], ACCENT)


def test_a_fixed_parameter_that_differs_keeps_the_thresholds_off(simulated):
    parameters = {"rpm": [1200, 2400], "friction": 0.5}
    results = simulated(parameters=parameters)
    config = BASE | {"parameters": parameters | {"body.mass": 0.007}}
    sweep.threshold(config, out=results.path, tolerance=0.05)
    with pytest.warns(UserWarning, match="don't cross this slice"):
        results.plot()


def test_one_axis_gives_times_and_a_row_for_each_outcome(grid):
    where = {"tilt": 10, "friction": 0.5}
    axes, strip = grid.plot(where).axes
    runs = grid.runs(where)
    np.testing.assert_array_equal(axes.lines[0].get_xydata(), runs[["rpm", "flip_time"]])
    assert {each.get_text() for each in strip.get_yticklabels()} == set(runs["outcome"])
    assert curves(axes, ACCENT)[0][0, 0] == grid.thresholds(where)["threshold"].item()


def test_a_folder_with_only_thresholds_plots_them(tmp_path):
    config = BASE | {"parameters": GRID}
    table = sweep.threshold(config, out=tmp_path, tolerance=0.05)
    results = sweep.Results(tmp_path)
    for figure, by, rows in (
        (results.plot(), "friction", table[table["tilt"] == 5]),
        (results.plot({"friction": 0.7}), "tilt", table[table["friction"] == 0.7]),
    ):
        np.testing.assert_array_equal(curves(figure.axes[0], ACCENT)[0], rows[[by, "threshold"]])
    one = results.plot({"friction": 0.7, "tilt": 10})
    assert "tilt=10 deg, friction=0.7" in words(one)
    low, high = one.axes[0].get_xlim()
    assert low <= 1200 and high >= 2400


def test_sampled_runs_are_points_on_the_scale_that_they_were_drawn_from(simulated):
    ranges = {"rpm": {"from": 900, "to": 2700}, "friction": {"from": 0.05, "to": 1, "log": True}}
    ranges["tilt"] = {"from": 2, "to": 10}
    results = simulated(sobol={"count": 32, "ranges": ranges})
    figure, flipped = results.plot(), results.runs({"flipped": True})
    axes = figure.axes[0]
    np.testing.assert_array_equal(axes.collections[0].get_offsets(), flipped[["rpm", "friction"]])
    np.testing.assert_array_equal(axes.collections[0].get_array(), flipped["flip_time"])
    assert (axes.get_xscale(), axes.get_yscale()) == ("linear", "log")
    assert "over every tilt" in words(figure)


def test_cases_at_one_point_do_not_hide_each_other(simulated):
    cases = [{"rpm": 2200}, {"rpm": 2200, "tilt": 9}, {"rpm": 2400, "friction": 0.6}]
    figure = simulated(cases=cases).plot(x="rpm", y="friction")
    assert len(np.unique(figure.axes[0].collections[0].get_offsets(), axis=0)) == 3


def test_names_stay_text(simulated, odd_body, tmp_path):
    results = simulated(body=["tippe", odd_body], parameters={"rpm": [900, 2400]})
    for figure in (results.plot(), results.plot({"body": ODD_NAME})):
        figure.savefig(tmp_path / "figure.svg")  # as math, the name would not parse
        assert ODD_NAME in words(figure)


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (np.arange(600.0, 3000, 75), "linear"),
        ([0.1, 0.3, 0.7], "linear"),
        ([-2.0, 0.0, 2.0], "linear"),
        (np.geomspace(1e-4, 1, 9), "log"),
        ([2.0, 5.0, 10.0, 20.0], "log"),
        ([0.0, 0.001, 0.01, 0.1], "rank"),
        (["egg", "coin"], "rank"),
        ([0.006, np.nan], "rank"),
        ([3.0], "linear"),
    ],
)
def test_a_scale_gives_every_value_a_cell_that_can_be_seen(values, kind):
    scale = Scale.for_values("", pd.Series(values))
    assert scale.kind == kind
    edges, places = scale.edges(), scale.place(scale.values)
    assert (edges[:-1] < places).all() and (places < edges[1:]).all()
    widths = np.diff(np.log(edges) if kind == "log" else edges)
    assert widths.min() > widths.max() / 3


def test_a_small_sample_is_not_taken_for_a_list():
    assert Scale.for_values("", [1133.921, 1140.305, 1899.693, 2357.304]).kind == "linear"


def test_no_two_outcomes_share_a_fill_or_a_marker():
    for part in zip(*outcome_swatches(SPEC).values(), strict=True):
        assert len(set(part)) == len(SPEC.outcomes)


def test_unsettled_outcomes_have_the_marks_of_the_terminal():
    looks = outcome_swatches(SPEC)
    assert (looks["undecided"].marker, looks["wobbling"].marker) == ("$?$", r"$\sim$")


def test_a_top_that_only_falls_is_drawn_by_when_it_does(simulated):
    results = simulated(body="peg-top", parameters={"rpm": [100, 200, 300]})
    axes = results.plot().axes[0]
    assert axes.get_ylabel() == "fall_time (s)"
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), results.runs()["fall_time"])


def test_every_status_is_drawn_where_it_lies():
    nan = np.nan
    rows = pd.DataFrame(
        [
            (1.0, "found", "above", 1000, 1000, nan, 990),
            (2.0, "ragged", "above", 1100, 1400, nan, nan),
            (3.0, "ragged", "above", 1500, nan, nan, nan),
            (4.0, "window", "above", 1200, 1200, 1900, nan),
            (5.0, "too_short", "above", 1300, 1300, nan, nan),
            (6.0, "too_short", None, nan, nan, nan, nan),
            (7.0, "never", None, nan, nan, nan, nan),
            (8.0, "always", None, nan, nan, nan, nan),
        ],
        columns=["tilt", "status", "flips", "threshold", "reliable", "until", "theory"],
    )
    rows["last"], rows["mostly"] = rows["until"] + 50, nan
    rows.loc[4, "until"] = 1800
    rows.loc[8] = rows.loc[1].replace({2.0: 9.0, 1100: 1150})
    rows.loc[8, ["gap_from", "gap_to"]] = 1300, 1399
    rows["converged"] = rows["tilt"] != 3
    edges = ThresholdOverlay(rows, SPEC.events[0], "rpm", [500, 2000], "tilt", joined=True)
    axes = Figure(SIZE).subplots()
    scales = Scale.for_values("", [500.0, 2000.0]), Scale.for_values("", rows["tilt"])
    drawn = edges.draw(axes, "y", *scales) | edges.mark_missing(axes, "y", *scales)

    def points(label):
        return [tuple(point) for point in drawn[label].get_xydata() if np.isfinite(point).all()]

    assert len(points("threshold (flips above)")) == 6
    bars = [(bar.get_y(), bar.get_height()) for bar in axes.patches]
    assert bars == [(1100, 300), (1500, 500), (1900, 50), (1300, 99)]
    assert points("not converged") == [(3, 1500)]
    assert points("end within the duration") == [(5, 1800)]
    assert points("theory") == [(1, 990)]
    assert points("end of the window") == [(4, 1900)]
    assert points("needs a longer duration") == [(5, 1300)]
    assert points("none within the duration") == [(6, 2000)]
    assert points("never flips in the range") == [(7, 2000)]
    assert points("always flips in the range") == [(8, 500)]


@pytest.mark.parametrize("count", [2, 4, 9])
def test_a_legend_of_long_labels_stays_inside_the_figure(count):
    figure = Figure((7.2, 5.2), layout="constrained")
    [line] = figure.subplots().plot([0, 1])
    add_heading_and_legend(
        figure, "", [], {f"{n} needs a longer duration": line for n in range(count)}
    )
    assert figure.legends[0].get_window_extent().width < figure.bbox.width
