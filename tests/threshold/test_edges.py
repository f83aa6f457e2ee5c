"""The search by itself, on made-up events whose edges are known."""

import numpy as np
import pytest

from sweep.studies.threshold import probes
from sweep.studies.threshold.probes import Trace
from sweep.studies.threshold.question import SearchGrid
from sweep.studies.threshold.table import read_traces


def search(happens, axis=(600, 3000), tolerance=1e-3):
    grid = SearchGrid.over(axis, tolerance)

    def probe(positions):
        return Trace(positions, happens(grid.values[np.abs(positions)]), grid.cluster_width)

    trace = probe(grid.scan).oriented()
    while len(more := probes.to_find_edges(trace)):
        assert not np.isin(more, trace.positions).any()
        trace = trace.joined(probe(more))
    return read_traces({0: trace}, grid).iloc[0]


@pytest.mark.parametrize("seed", range(40))
def test_any_one_edge_is_bracketed_to_the_tolerance(seed):
    random = np.random.default_rng(seed)
    low, high = np.sort(random.uniform(-1, 2, 2)) * 10.0 ** random.integers(-8, 5)
    edge, tolerance = random.uniform(low, high), 10 ** random.uniform(-4, -1)
    above = bool(random.integers(2))
    row = search(lambda x: (x > edge) == above, (low, high), tolerance)
    assert (row["status"], row["flips"]) == ("found", "above" if above else "below")
    assert row["lower"] <= edge < row["upper"]
    assert row["threshold"] == row["reliable"] == row["upper" if above else "lower"]
    size = max(abs(row["lower"]), abs(row["upper"]), 0.01 * max(-low, high))
    assert row["upper"] - row["lower"] <= tolerance * size * (1 + 1e-9)


def test_probes_are_round_numbers_and_include_the_axis():
    assert {0.3, 0.3002, 0.123456} <= set(SearchGrid.over([0.1, 0.123456, 0.8], 1e-3).values)
    rpm = SearchGrid.over([1000, 2000], 1e-3)
    assert rpm.values.tolist() == list(range(1000, 2001))
    assert len(rpm.scan) == 32
    assert rpm.equivalent_sweep_size() == pytest.approx(np.log(2) / 1e-3, abs=2)


def test_three_edges_between_two_scanned_values_are_all_seen():
    row = search(lambda x: (x >= 1399) & ~((x > 1404) & (x < 1413)))
    assert row[["status", "threshold", "reliable"]].tolist() == ["ragged", 1399, 1413]


@pytest.mark.parametrize("distance", [10, 50, 200, 700])
def test_a_gap_is_seen_if_it_is_as_wide_as_the_manual_says(distance):
    width = distance / probes.USUAL.within + 1
    row = search(lambda x: (x >= 1100) & ~((x > 1100 + distance) & (x <= 1100 + distance + width)))
    assert row["reliable"] == np.floor(1100 + distance + width) + 1


@pytest.mark.parametrize("top", [1800, 2000, 9000])
def test_one_solid_gap_is_named_however_near_the_range_ends(top):
    row = search(lambda x: (x >= 1471) & ~((x >= 1702) & (x <= 1792)), axis=(1000, top))
    named = ["status", "threshold", "gap_from", "gap_to", "reliable"]
    assert row[named].tolist() == ["ragged", 1471, 1702, 1792, 1793]


def test_two_gaps_are_no_solid_one():
    row = search(lambda x: (x >= 1400) & (abs(x - 1550) > 40) & (abs(x - 1700) > 40))
    assert row["reliable"] == 1741
    assert np.isnan(row["gap_from"])


def test_among_many_edges_a_lone_stray_is_found():
    row = search(lambda x: (x > 1100) & ((x > 1500) | (x // 30 % 2 == 0)) & (x != 1667))
    assert row["reliable"] == 1668


def test_a_window_says_where_it_stops():
    row = search(lambda x: (x >= 1200) & (x <= 1900))
    expected = ["window", 1200, 1200, 1900]
    assert row[["status", "threshold", "reliable", "until"]].tolist() == expected


def test_chaos_is_ragged_and_nowhere_reliable():
    row = search(lambda x: (x > 900) & (np.sin(x * x) > 0))
    assert row["status"] == "ragged"
    assert np.isnan(row["reliable"])


def test_an_event_at_both_ends_has_a_band_between():
    row = search(lambda x: np.abs(x) >= 1500, axis=(-3000, 3000))
    assert row[["status", "threshold", "flips", "reliable"]].tolist() == [
        "ragged", -1500, "below", 1500,
    ]  # fmt: skip


def test_isolated_failures_leave_no_reliable_stretch_but_one_where_it_mostly_happens():
    def happens(rpm):
        return ((rpm >= 1458) & (rpm < 1600) | (rpm >= 1916)) & (rpm % 100 > 1)

    values = (grid := SearchGrid.over((1000, 2950), 1e-3)).values
    trace = Trace(np.arange(len(values)), happens(values), grid.cluster_width)
    row = read_traces({0: trace}, grid).iloc[0]
    assert np.isnan(row["reliable"])
    assert row[["status", "threshold", "mostly"]].tolist() == ["ragged", 1458, 1916]
    often = Trace(trace.positions, (values >= 1458) & (values % 100 > 20), grid.cluster_width)
    assert np.isnan(read_traces({0: often}, grid).iloc[0]["mostly"])
