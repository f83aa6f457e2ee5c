"""The stored table of thresholds: its columns, its notes, and how traces become its rows."""

import math
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from sweep.models.backend import Floats
from sweep.models.spec import Column, Event, Spec, Value
from sweep.report.text import listing, value
from sweep.studies.threshold.probes import Trace, Traces, stretches
from sweep.studies.threshold.question import SearchGrid

NAME, SHARES = "thresholds", "shares"  # the tables' names in the store
STATUS_MEANINGS = {
    "found": "one sharp threshold",
    "ragged": "some runs past the threshold fail",
    "window": "it stops again further on",
    "too_short": "more time changes the answer",
    "never": "in no trial run",
    "always": "in every trial run",
    "failed": "trial runs broke down",
}
STATUSES = tuple(STATUS_MEANINGS)
EDGES = ("threshold", "reliable", "until")  # the columns on which two searches must agree
LEVELS = {"p05": 0.05, "p50": 0.5, "p95": 0.95}  # the columns of quantiles
SIDES = ("less", "more")  # the prefixes of the columns of a sensitivity
SHARES_COLUMNS = (
    Column("row", "", "of thresholds.parquet, from 0", "int"),
    Column("share", "", "of the draws that show the event at this value"),
)


@dataclass(frozen=True)
class Notes:
    """The metadata of thresholds.parquet. The names of the fields are its keys."""

    event: str
    along: str
    range: list[float]
    tolerance: float
    axes: list[str]  # the columns that tell one row from another
    fixed: dict[str, Value | None]  # the other parameters
    probes: int
    unsound: int  # probes that failed, or whose numerical error is too large
    theory: list[str]  # the model's sentences, for --explain
    nudges: dict[str, str]  # for a sensitivity: each number, and by how much it was changed
    other_events: list[str] = field(default_factory=list)  # other events that some probe showed
    caveats: list[str] = field(default_factory=list)  # the model's, on the runs at the thresholds
    uncertain: dict[str, str] = field(default_factory=dict)  # each uncertain number's spread
    advice: list[str] = field(default_factory=list)  # why this design never shows the event
    drawn: int = 0  # draws of the uncertain numbers, for each row
    names: list[str] = field(default_factory=list)  # what reports call rows by, if there are cases
    revision: int = 1  # of the model. The store adds it

    def event_in(self, spec: Spec) -> Event:
        return next(each for each in spec.all_events if each.name == self.event)

    @property
    def named_by(self) -> list[str]:
        return self.names or self.axes

    def varying(self, table: pd.DataFrame, among: list[str] | None = None) -> list[str]:
        """The axes, or the columns `among`, that have several values in these rows."""
        return [name for name in among or self.axes if table[name].nunique(dropna=False) > 1]

    def formatted(self, threshold: float) -> str:
        """`1450`, or `>3000` for a threshold that has left the range."""
        if math.isinf(threshold):
            return f">{value(self.range[1])}" if threshold > 0 else f"<{value(self.range[0])}"
        return value(threshold)

    @property
    def spreads(self) -> list[str]:
        """The uncertainties as phrases: `tilt from the fit to flip.csv`, `friction ± 0.05`."""
        fitted = [name for name, source in self.uncertain.items() if source.startswith("from")]
        groups = [fitted, *([name] for name in self.uncertain if name not in fitted)]
        return [f"{listing([*map(value, it)])} {self.uncertain[it[0]]}" for it in groups if it]


def columns(unit: str, changes: dict[str, str], uncertain: bool = False) -> list[Column]:
    """The table's columns after the axes, in order. `changes` is as `Notes.nudges`."""
    return [
        Column("along", "", "the parameter that was searched", "text"),
        Column("status", "", "; ".join(map(": ".join, STATUS_MEANINGS.items())), "text"),
        Column("threshold", unit, "the first edge: the end of its bracket that shows the event"),
        Column("flips", "", "whether the event happens above or below the threshold", "text"),
        Column("reliable", unit, "past this, every trial run showed the event"),
        Column("until", unit, "the last of those trial runs, if the event stops again"),
        Column(
            "last", unit, "the last trial run that showed the event, if it comes back past until"
        ),
        Column(
            "gap_from", unit, "if one solid gap separates threshold from reliable, where it starts"
        ),
        Column("gap_to", unit, "the last trial run of that gap"),
        Column("lower", unit, "the trial run just below the first edge"),
        Column("upper", unit, "the trial run just above the first edge"),
        Column("lower_run_id", "", "the stored run at lower", "int"),
        Column("upper_run_id", "", "the stored run at upper", "int"),
        Column("dt", "s", "the step of the trial runs that gave this row"),
        Column("dt_shift", "", "the relative change in the threshold when dt is halved"),
        Column("edge_shift", "", "the greatest such change in threshold, reliable and until"),
        Column("converged", "", "whether two steps agreed on those within 0.5%", "bool"),
        Column("longer_duration", "s", "the longest duration that was tried"),
        Column("longer_threshold", unit, "the threshold at that duration"),
        Column("theory", unit, "the closed form, where its assumptions hold"),
        Column("mostly", unit, "if no stretch is reliable: past this, under 5% of values fail"),
        Column("islands", unit, "the stretches with the event besides the reliable one", "text"),
        Column("island_share", "", "of the way from threshold to reliable, or else to the end"),
        Column("scanned_from", unit, "every value of the grid was tried from here"),
        Column("scanned_to", unit, "to here"),
        Column("spacing", unit, "the widest step between two trial runs"),
        *(
            Column(f"{side}.{name}", unit, f"the threshold with {name} {size} {side}")
            for name, size in changes.items()
            for side in SIDES
        ),
        *(share_columns(unit) if uncertain else []),
    ]


def share_columns(unit: str) -> list[Column]:
    """The further columns of a search with uncertain numbers."""
    return [
        *(
            Column(name, unit, f"past this, {level:.0%} of the draws or more show the event")
            for name, level in LEVELS.items()
        ),
        Column("p05_first", unit, "the first value with 5%, if the share falls again before p05"),
        Column("p95_until", unit, "the last value with 95%, if the share falls again"),
        Column("peak_share", "", "the greatest share anywhere in the range"),
        Column("sampled", "", "the draws that were possible", "int"),
    ]


def read_traces(traces: Traces, grid: SearchGrid) -> pd.DataFrame:
    """A row for each trace, with its status and the values of its edges."""
    numbers = [*EDGES, "mostly", "last", "gap_from", "gap_to", "lower", "upper"]
    numbers += ["island_share", "scanned_from", "scanned_to", "spacing"]
    rows = [_read_trace(trace, grid) for trace in traces.values()]
    table = pd.DataFrame(rows, index=list(traces), columns=["status", "flips", "islands", *numbers])
    return table.astype(dict.fromkeys(numbers, float))


def _read_trace(trace: Trace, grid: SearchGrid) -> dict[str, Any]:
    values = grid.values[np.abs(trace.positions)]
    row: dict[str, Any] = {"status": trace.status, "flips": None, "islands": None}
    row["spacing"] = float(f"{np.abs(np.diff(values)).max(initial=0):.10g}")
    if trace.near and not trace.sparse:
        row["scanned_from"], row["scanned_to"] = sorted(values[list(trace.near)])
    if row["status"] == "failed" or not len(trace.edges):
        return row
    edge = trace.edges[0]
    row["threshold"] = values[edge + trace.happened[edge + 1]]
    row["lower"], row["upper"] = sorted(values[edge : edge + 2])
    row["flips"] = "above" if row["threshold"] == row["upper"] else "below"
    if reliable := trace.reliable:
        row["reliable"] = values[reliable.first]
    if (mostly := trace.mostly) is not None:
        row["mostly"] = values[mostly]
    if gap := trace.gap:
        row["gap_from"], row["gap_to"] = values[list(gap)]
    if reliable and row["status"] == "window":
        row["until"], last = values[reliable.last], values[trace.happened][-1]
        row["last"] = np.nan if last == row["until"] else last
    return row | _islands(trace, values)


def _islands(trace: Trace, values: Floats) -> dict[str, Any]:
    """The islands in rising order, as `1632..1645 1701`, and their share of the mixed values."""
    found = stretches(trace.happened)
    if not (islands := [each for each in found if each != trace.reliable]):
        return {}
    ends = sorted(sorted({values[first], values[last]}) for first, last in islands)
    row: dict[str, Any] = {"islands": " ".join("..".join(f"{it:.12g}" for it in x) for x in ends)}
    mixed = slice(found[0].first, trace.reliable.first if trace.reliable else len(values) - 1)
    if len(widths := np.abs(np.diff(values))[mixed]):
        row["island_share"] = np.average(trace.happened[mixed], weights=widths)
    return row


def read_islands(cell: str | None) -> list[list[float]]:
    """A cell of the column `islands` as numbers."""
    return [[float(end) for end in each.split("..")] for each in (cell or "").split()]


def moved_thresholds(old: Traces, new: Traces, grid: SearchGrid) -> "pd.Series[float]":
    """Each threshold as a second search found it: infinite where it has left the range."""

    def moved(before: Trace, after: Trace) -> float:
        past_the_end = before.direction * np.inf
        if after.status == "failed":
            return np.nan
        if after.happened[0] != before.happened[0]:
            return -past_the_end
        if not len(after.edges):
            return past_the_end if len(before.edges) else np.nan
        return float(_read_trace(after, grid)["threshold"])

    return pd.Series({row: moved(old[row], trace) for row, trace in new.items()}, dtype=float)


def readings(traces: Traces, grid: SearchGrid) -> list[pd.DataFrame]:
    """The rows of these traces, with their strays and without."""
    smooth = {row: trace.without_strays() for row, trace in traces.items()}
    return [read_traces(traces, grid), read_traces(smooth, grid)]


def edge_shifts(old: list[pd.DataFrame], new: list[pd.DataFrame], grid: SearchGrid) -> Floats:
    """The relative shift of each of a row's EDGES, between the two `readings` that agree best.

    It is infinite if the edge appeared or vanished.
    """

    def shifts(old: pd.DataFrame, new: pd.DataFrame) -> Floats:
        before, after = (each[list(EDGES)].to_numpy(float) for each in (old, new))
        inverted = (old["status"].eq("always") != new["status"].eq("always")).to_numpy()
        changed = (np.isnan(before) != np.isnan(after)) | (np.isnan(before[:, 0]) & inverted)[
            :, None
        ]
        return np.where(changed, np.inf, np.nan_to_num(grid.shift(before, after)))

    return np.asarray(np.min([shifts(*pair) for pair in product(old, new)], axis=0))


def stored_trace(row: "pd.Series[Any]", grid: SearchGrid) -> Trace:
    """A trace of the whole grid, with the outcomes that a row of the table gives it."""
    found = read_islands(row["islands"] if pd.notna(row["islands"]) else None)
    if pd.notna(row["reliable"]):
        upward = row["flips"] == "above" or row["reliable"] > row["threshold"]
        end = row["until"] if pd.notna(row["until"]) else np.inf if upward else -np.inf
        found.append([row["reliable"], end])
    happened = np.full(len(grid.values), row["status"] == "always")
    for ends in found:
        happened |= (min(ends) <= grid.values) & (grid.values <= max(ends))
    return Trace.of_outcomes(np.arange(len(happened)), happened, grid).oriented()
