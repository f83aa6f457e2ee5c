"""What `sweep threshold` prints, and `sweep show` prints again."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sweep.models.spec import Spec
from sweep.report import text
from sweep.report.findings import Findings
from sweep.report.text import assignments, counted, listing, paragraph, percent, value
from sweep.studies.soundness import outdated_remark
from sweep.studies.threshold.question import search_settings
from sweep.studies.threshold.table import LEVELS, SIDES, Notes

# Many thresholds at a glance: a row for each, or a cell for each once rows would be too many.

Row = Mapping[Any, Any]

MAX_ROWS = 24  # a longer list is crossed, if it can be
MAX_CELLS = 1000
MAX_LINES = 100
MAX_LISTED = 40


def in_range(threshold: float, notes: Notes) -> str:
    """A threshold or, where it has left the range, the end by which it left."""
    if math.isinf(threshold):
        return f">{value(notes.range[1])}" if threshold > 0 else f"<{value(notes.range[0])}"
    return value(threshold)


def cell(row: Row) -> str:
    """`1450`, `1450~1600`, `1450/1600`, `[1450,2800]` or `1450?`"""
    if pd.isna(row["threshold"]):
        shown = str(row["status"]) * (row["status"] != "too_short")
    else:
        shown = value(row["threshold"])
    if pd.notna(row["threshold"]) and row["reliable"] != row["threshold"]:
        shown += "~/"[pd.notna(row["gap_from"])] + value(row["reliable"]) * pd.notna(
            row["reliable"]
        )
    if pd.notna(row["until"]):
        shown = f"[{shown},{value(row['until'])}]" + "+" * pd.notna(row["last"])
    shown += "?" * (row["status"] == "too_short")
    return shown + "*" * (row["converged"] is False)


def crossed(table: pd.DataFrame, notes: Notes) -> list[str]:
    """One axis across and the rest down, in the fewest lines. Empty if that doesn't suit."""
    lengths = {name: table[name].nunique(dropna=False) for name in notes.axes}
    axes = sorted((name for name in lengths if lengths[name] > 1), key=lengths.__getitem__)
    sparse = math.prod(lengths.values()) > min(2 * len(table), MAX_CELLS)
    if len(table) <= MAX_ROWS or len(axes) < 2 or sparse:
        return []
    cells = table.assign(cell=[cell(row) for row in table.to_dict("records")])
    if table["flips"].nunique() > 1:
        cells["cell"] = np.where(table["flips"] == "below", "<", "") + cells["cell"]
    layouts = [
        _fold(
            _cross(cells, across, [name for name in axes if name != across]), len(axes) - 1, across
        )
        for across in reversed(axes)
    ]
    parts = min(layouts, key=lambda parts: (len(parts), len(parts[0])))
    lines = text.sections(parts)
    return lines if len(lines) <= MAX_LINES else []


def _cross(cells: pd.DataFrame, across: str, down: list[str]) -> list[list[str]]:
    heads = [value(each) for each in cells[across].drop_duplicates().sort_values()]
    rows = [[*map(value, down), *heads]]
    above: list[str] = []
    for key, group in cells.groupby(down, dropna=False):
        labels = [value(each) for each in key]
        by_head = dict(zip(map(value, group[across]), group["cell"], strict=True))
        if labels[:-1] == above[:-1]:
            shown = [*[""] * len(labels[:-1]), labels[-1]]
        else:
            shown = labels
            rows += [[""] * len(rows[0])] * bool(above)
        rows.append([*shown, *(by_head.get(head, "") for head in heads)])
        above = labels
    return rows


def _fold(rows: list[list[str]], labels: int, across: str) -> list[list[str]]:
    """As many parts as it takes to fit, each led by the columns of labels."""
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    parts, first, margin = [], labels, sum(widths[:labels]) + 2
    while first < len(widths):
        fitting = np.searchsorted(np.cumsum(widths[first:]), text.WIDTH + 2 - margin, "right")
        stop = first + max(1, int(fitting))
        lines = text.table([[*row[:labels], *row[first:stop]] for row in rows], range(stop))
        parts.append([" " * margin + value(across), *(f"  {line}".rstrip() for line in lines)])
        first = stop
    return parts


def listed(table: pd.DataFrame, notes: Notes) -> tuple[list[str], list[str]]:
    """The lines, and the headings of the columns that had room."""
    shown = table.head(MAX_LISTED)
    axes = [name for name in notes.axes if table[name].nunique(dropna=False) > 1]
    columns = {value(name): [value(each, 6) for each in shown[name]] for name in axes}
    columns |= _results(shown, notes)
    for spare in ("run ids", "off by", "dt_shift", "longer"):
        if _width(columns) > text.WIDTH:
            columns.pop(spare, None)
    rows = [list(columns), *map(list, zip(*columns.values(), strict=True))]
    lines = [f"  {line}" for line in text.table(rows, left=[len(axes)])]
    if _width(columns) > text.WIDTH:
        lines = text.folded_table([[str(n or "row"), *row] for n, row in enumerate(rows)])
    if len(table) > len(shown):
        lines.append(f"  ... and {len(table) - len(shown):,} more. NAME=VALUE picks among them.")
    return lines, list(columns)


def _width(columns: dict[str, list[str]]) -> int:
    return sum(max(map(len, [name, *cells])) + 2 for name, cells in columns.items())


def _results(table: pd.DataFrame, notes: Notes) -> dict[str, list[str]]:
    """The columns that have something to say."""
    threshold, longer = table["threshold"], table["longer_threshold"]
    gap = table["gap_from"].map(value) + ".." + table["gap_to"].map(value)
    columns: dict[str, tuple[pd.Series, Callable[[Any], str]]] = {
        "status": (table["status"], value),
        "threshold": (threshold, value),
        "flips": (table["flips"], value),
        "reliable": (table["reliable"], value),
        "mostly": (table["mostly"], value),
        "gap": (gap.where(table["gap_from"].notna()), value),
        "until": (table["until"], value),
        "last": (table["last"], value),
        "longer": (longer.where(table["status"] == "too_short"), partial(in_range, notes=notes)),
        "dt_shift": (table["dt_shift"], percent),
        "converged": (table["converged"], lambda agreed: "yes" if agreed else "NO"),
        "theory": (table["theory"], partial(value, digits=4)),
        "off by": (threshold / table["theory"] - 1, partial(percent, sign="+")),
        "run ids": (
            table["lower_run_id"].astype("string") + " " + table["upper_run_id"].astype("string"),
            value,
        ),
    }
    if table["converged"].all():
        del columns["converged"]
    if table["flips"].nunique() < 2:
        del columns["flips"]
    if table["reliable"].equals(threshold):
        del columns["reliable"]
    return {
        name: ["-" if pd.isna(each) else written(each) for each in column]
        for name, (column, written) in columns.items()
        if column.notna().any()
    }


# The answer of a threshold search. Its first sentence is safe to quote alone.


@dataclass(frozen=True)
class ThresholdReport(Findings):
    folder: Path
    spec: Spec
    duration: float
    table: pd.DataFrame
    notes: Notes
    explain: bool = False

    def lines(self, macro: str = "report", width: int = text.WIDTH) -> list[str]:
        return threshold_lines(self, self.explain)

    @property
    def verb(self) -> str:
        return next(event.verb for event in self.spec.all_events if event.name == self.notes.event)

    def amount(self, *numbers: float, between: str = "to") -> str:
        """`1450 rpm`, `600 to 2925 rpm`"""
        shown = f" {between} ".join(value(each) for each in dict.fromkeys(numbers))
        return f"{shown} {self.spec.unit(self.notes.along)}".rstrip()

    def named(self, *numbers: float, between: str = "to") -> str:
        """`1450 rpm`, but `tilt 12 deg`"""
        along, amount = self.notes.along, self.amount(*numbers, between=between)
        return amount if along == self.spec.unit(along) else f"{value(along)} {amount}"

    @property
    def never_seen(self) -> bool:
        """Whether no trial run showed the event, even with more time."""
        table = self.table
        edgeless = table[["threshold", "longer_threshold"]].isna().all(axis=1)
        return bool((edgeless & table["status"].isin(["never", "too_short"])).all())

    @property
    def failures(self) -> str:
        return " or ".join(self.spec.outcomes_that_are("failed"))


def answer(report: ThresholdReport) -> str:
    table = report.table
    first, *rest = (
        _headline_of_one(report, table.to_dict("records")[0])
        if len(table) == 1
        else _headline_of_many(report)
    )
    is_ending = any(each.name == report.notes.event for each in report.spec.endings)
    late = _is_late(table)
    if is_ending or late:
        first = f"within {value(report.duration)} s {first}"
    if report.notes.uncertain:
        first = f"if every number is exact, {first}"
    if late:
        first += ", but more time changes the answer"
    if table["converged"].isin([False]).all():
        first += f", {'and' if late else 'but'} that has not converged with the time step"
    return " ".join(f"{each[0].upper()}{each[1:]}." for each in (first, *rest))


def _is_late(table: pd.DataFrame) -> bool:
    """Whether a figure of the first sentence comes from runs that needed more time."""
    late = table["status"].eq("too_short") & table["threshold"].notna()
    return bool(late.all() or any(late[rows].all() for rows in _deciding(table) if len(rows)))


def _deciding(table: pd.DataFrame) -> tuple[pd.Index, pd.Index]:
    """The rows that set the start and the end of the stretch that all have in common."""
    signs = np.where(table["flips"] == "above", 1, -1)
    starts, ends = signs * table["reliable"], signs * table["until"]
    return table.index[starts == starts.max()], table.index[ends == ends.min()]


def _headline_of_one(report: ThresholdReport, row: Row) -> list[str]:
    verb, everywhere = report.verb, report.named(*report.notes.range)
    if row["status"] == "too_short" and report.never_seen:
        longest = value(row["longer_duration"])
        return [f"within {longest} s it doesn't {verb} anywhere from {everywhere}"]
    if pd.isna(row["threshold"]):
        return [
            {
                "always": f"it {verb}s throughout {everywhere}",
                "never": f"it doesn't {verb} anywhere from {everywhere}",
                "failed": f"trial runs {report.failures}, so there is no telling where it {verb}s",
                "too_short": f"{value(report.duration)} s is too short to tell where it {verb}s",
            }[row["status"]]
        ]
    first, reliable, until, side = (row[it] for it in ("threshold", "reliable", "until", "flips"))
    if side == "below" and reliable > first:
        between = report.named(first, reliable, between="and")
        return [f"it {verb}s at both ends of the range, but not always between {between}"]
    if pd.notna(row["mostly"]):
        stretch = _stretch(report, row["mostly"], np.nan, side)
        return [
            f"it nearly always {verb}s {stretch}, but isolated runs fail there too",
            f"it first {verb}s at {report.amount(first)}",
        ]
    if pd.isna(reliable):
        return [f"it {verb}s nowhere reliably", f"it first {verb}s at {report.named(first)}"]
    if reliable == first and pd.isna(until):
        return [f"it {verb}s at {report.named(first)} and {side}"]
    sentences = [f"it {verb}s reliably {_stretch(report, reliable, until, side)}"]
    if pd.notna(row["gap_from"]):
        gap = report.amount(row["gap_from"], row["gap_to"])
        gap = f"{'at' if row['gap_from'] == row['gap_to'] else 'from'} {gap}"
        sentences.append(f"it first {verb}s at {report.amount(first)}, but fails again {gap}")
    elif reliable != first:
        sentences.append(f"from {report.amount(first)} to there, some {verb} and some don't")
    if pd.notna(row["last"]):
        sentences.append(
            f"it {verb}s in places beyond that, as far as {report.amount(row['last'])}"
        )
    return sentences


def _stretch(report: ThresholdReport, start: float, until: float, side: str) -> str:
    if pd.isna(until):
        return f"from {report.named(start)} {'up' if side == 'above' else 'down'}"
    return f"from {report.named(start, until)}"


def _headline_of_many(report: ThresholdReport) -> list[str]:
    table, verb = report.table, report.verb
    found = table.dropna(subset="threshold")
    if found.empty:
        has = "is known to have" if table["status"].eq("failed").any() else "has"
        return [f"no combination {has} a threshold in {report.named(*report.notes.range)}"]
    spread = report.named(found["threshold"].min(), found["threshold"].max())
    lies = "the threshold lies" if found["flips"].ne("above").any() else f"it first {verb}s"
    varies = ", depending on the combination" * (found["threshold"].nunique() > 1)
    sentences = [_common_stretch(report), f"{lies} at {spread}{varies}"]
    if len(mostly := found["mostly"].dropna()):
        sentences.append(
            f"in {counted(len(mostly), 'combination')} with no reliable stretch, it nearly always "
            f"{verb}s past {report.amount(mostly.min(), mostly.max())}"
        )
    shifts = found["dt_shift"].dropna()
    if len(shifts) and np.isfinite(shifts.median()):
        sentences.append(
            f"half the time step typically moves a threshold by {percent(shifts.median())}"
        )
    if len(off := (found["threshold"] / found["theory"] - 1).abs().dropna()):
        spread = f"{percent(off.median())} from theory, and at most {percent(off.max())}"
        sentences.append(f"it is typically {spread}")
    return sentences


def _common_stretch(report: ThresholdReport) -> str:
    """The values that are safe in every combination that has any."""
    table, verb = report.table, report.verb
    steady = table.dropna(subset="reliable")
    if steady.empty:
        return f"it {verb}s reliably in no combination that has a threshold"
    side = steady["flips"].iloc[0]
    sign = 1 if side == "above" else -1
    start, until = sign * (sign * steady["reliable"]).max(), sign * (sign * steady["until"]).min()
    inward = (sign * steady["reliable"] >= sign * steady["threshold"]).all()
    if steady["flips"].nunique() > 1 or not inward or sign * until < sign * start:
        return f"no single {value(report.notes.along)} is sure to {verb} it in every combination"
    covered = len(steady) + int(table["status"].eq("always").sum())
    which = f"{covered:,} of {counted(len(table), 'combination')}"
    which = "every combination" if covered == len(table) else which
    deciding = steady["converged"][steady["reliable"] == start].isin([False]).any()
    doubt = ", a figure that has not converged" * bool(deciding and table["converged"].any())
    return f"in {which} it {verb}s reliably {_stretch(report, start, until, side)}{doubt}"


# The quantiles in words.


def share_sections(report: ThresholdReport) -> list[list[str]]:
    table = report.table[report.table["sampled"].notna()] if report.notes.uncertain else None
    if table is None or table.empty:
        return []
    if len(report.table) == 1:
        return [
            paragraph(
                " ".join([*_shares_of_one(report, table.iloc[0].to_dict()), *_method(report)])
            )
        ]
    return [
        paragraph(" ".join([*_shares_of_many(report, table), *_method(report)])),
        _listed(report, table),
    ]


def _shares_of_one(report: ThresholdReport, row: Row) -> list[str]:
    verb, everywhere = report.verb, report.named(*report.notes.range)
    start = f"Of the {report.spec.noun}s that the uncertain numbers allow, "
    within = f" within {value(report.duration)} s"
    reached = {name: row[name] for name in LEVELS if pd.notna(row[name])}
    if not reached:
        return [f"{start}under 5% {verb}{within} anywhere from {everywhere}."]
    early = [name for name, each in reached.items() if math.isinf(each)]
    first = report.amount(report.notes.range[bool(early) and reached[early[0]] > 0])
    clauses = [f"over {LEVELS[name]:.0%} already at {first}" for name in early[-1:]]
    clauses += [
        f"{LEVELS[name]:.0%} past {report.named(each)}"
        for name, each in reached.items()
        if name not in early
    ]
    found = [f"{start}these shares {verb}{within}: {listing(clauses)}."]
    if pd.notna(row["p05_first"]):
        found.append(
            f"Before that, some {verb} in places, from {report.amount(row['p05_first'])} on."
        )
    if "p95" not in reached:
        found.append(f"From {everywhere}, no more than {row['peak_share']:.0%} do.")
    if pd.notna(row["p95_until"]):
        found.append(f"Past {report.amount(row['p95_until'])}, the share falls under 95% again.")
    return found


def _shares_of_many(report: ThresholdReport, table: pd.DataFrame) -> list[str]:
    return [
        f"Of the {report.spec.noun}s that the uncertain numbers allow, 5, 50 and 95% "
        f"{report.verb} within {value(report.duration)} s past these values of "
        f"{value(report.notes.along)}.",
        *["A dash is a share that is not reached."] * bool(table["p95"].isna().any()),
        *[f"Some {report.verb} in places from p05_first on."] * bool(table["p05_first"].count()),
    ]


def spreads(notes: Notes) -> list[str]:
    """`friction ± 0.05`, `tilt and drop from the fit to flip.csv`"""
    fitted = [name for name, source in notes.uncertain.items() if source.startswith("from")]
    groups = [fitted] * bool(fitted) + [[name] for name in notes.uncertain if name not in fitted]
    return [f"{listing([value(it) for it in each])} {notes.uncertain[each[0]]}" for each in groups]


def _method(report: ThresholdReport) -> list[str]:
    notes, sampled = report.notes, report.table["sampled"].dropna()
    found = [f"That rests on {counted(notes.drawn, 'draw')} of {'; '.join(spreads(notes))}."]
    if lost := notes.drawn - int(sampled.min()):
        most = "Up to " * (sampled.nunique() > 1)
        found.append(
            f"{most}{lost} of them {'were' if lost > 1 else 'was'} impossible, and left out."
        )
    return found


def _listed(report: ThresholdReport, table: pd.DataFrame) -> list[str]:
    notes, shown = report.notes, table.head(MAX_LISTED)
    axes = [name for name in notes.axes if table[name].nunique(dropna=False) > 1]
    columns = {value(name): [value(each, 6) for each in shown[name]] for name in axes}
    for name in [*LEVELS, *(it for it in ("p05_first", "p95_until") if table[it].notna().any())]:
        columns[name] = ["-" if pd.isna(it) else in_range(it, notes) for it in shown[name]]
    if table["p95"].isna().any():
        columns["at most"] = [f"{each:.0%}" for each in shown["peak_share"]]
    lines = text.table([list(columns), *map(list, zip(*columns.values(), strict=True))])
    more = f"... and {len(table) - len(shown):,} more. NAME=VALUE picks among them."
    return [f"  {line}" for line in [*lines, *[more] * (len(table) > len(shown))]]


# How a crossed table marks each status, and what it means.
STATUSES = {
    "found": ("A", "one sharp threshold"),
    "ragged": ("A~B", "first {verbs} at {first}, and reliably from {second}"),
    "window": ("[A,B]", "{verbs} from {first}, and stops again past {last}"),
    "too_short": ("?", "more time moves the threshold, or reveals one"),
    "never": ("never", "no run {event}, even with more time"),
    "always": ("always", "every run {event}"),
    "failed": ("failed", "runs failed before any threshold, so nothing can be said"),
}
UNMARKED = {"first": "`threshold`", "second": "`reliable`", "last": "`until`"}
GLOSSES = {
    "mostly": "where failures become rare, if no stretch is free of them",
    "gap": "a stretch past the threshold in which it fails again",
    "longer": "the threshold in longer runs",
    "dt_shift": "how far the threshold moves when the time step is halved",
}


def threshold_lines(report: ThresholdReport, explain: bool = False) -> list[str]:
    sections = [
        _heading(report),
        paragraph(answer(report)),
        *share_sections(report),
        *(paragraph(f"At the threshold: {it[0].lower()}{it[1:]}") for it in report.notes.caveats),
        *(_one(report) if len(report.table) == 1 else _many(report)),
        _sensitivity(report),
        *map(paragraph, report.notes.advice),
        _advice(report),
        [line for remark in report.notes.theory if explain for line in paragraph(remark)],
        ["Add --explain for what theory says."] * bool(report.notes.theory and not explain),
        _invitation(report),
    ]
    return text.sections(sections)


def _heading(report: ThresholdReport) -> list[str]:
    notes, table, spec = report.notes, report.table, report.spec
    constant = [name for name in notes.axes if table[name].nunique(dropna=False) == 1]
    held = {name: table[name].iloc[0] for name in constant}
    line = f"{value(str(report.folder))}: {counted(len(table), 'threshold')}"
    if subject := notes.fixed.get(spec.subject):
        line += f" of {value(subject)}"
    line += f" along {value(notes.along)}, {value(report.duration)} s a run"
    line += f", with {assignments(held)}" * bool(held)
    return [
        *paragraph(line),
        *paragraph(
            f"Searched {report.amount(*notes.range)} to {100 * notes.tolerance:g}%, with "
            f"{notes.probes:,} trial runs (a grid would take {notes.grid_runs:,})"
        ),
    ]


def _one(report: ThresholdReport) -> list[list[str]]:
    row, facts = report.table.iloc[0].to_dict(), []
    facts.append(["status", row["status"]])
    if pd.notna(row["threshold"]):
        bracket = report.amount(row["lower"], row["upper"], between="and")
        facts.append(["threshold", f"between {bracket}"])
    if pd.notna(row["converged"]):
        facts.append([f"at dt={value(row['dt'])}", _convergence(report, row)])
    elif pd.notna(row["dt_shift"]):
        facts.append(["at half the step", _moves(row["dt_shift"])])
    if pd.notna(row["longer_duration"]):
        facts.append([f"in {value(row['longer_duration'])} s runs", _with_more_time(report, row)])
    if pd.notna(row["theory"]):
        facts.append(["theory", report.amount(float(f"{row['theory']:.4g}"))])
        if pd.notna(row["threshold"]):
            off, time = percent(row["threshold"] / row["theory"] - 1, "+"), value(report.duration)
            facts[-1][1] += f" in unlimited time; {off} in runs of {time} s"
    return [[f"  {line}" for line in text.table(facts, [0, 1])]]


def _convergence(report: ThresholdReport, row: Row) -> str:
    shift = row["edge_shift"]
    if not row["converged"] and shift <= search_settings(report.spec).max_edge_shift:
        return "not converged: this step is coarser than the automatic one"
    if not row["converged"]:
        change = "came or went" if np.isinf(shift) else f"moved by {percent(shift)}"
        return f"not converged: at the last halving, an edge {change}"
    change = f"moves it by at most {percent(shift)}" if shift else "changes nothing"
    return f"converged: half the step {change}"


def _moves(shift: float) -> str:
    if np.isinf(shift):
        return "the threshold leaves the range"
    return f"the threshold moves by {percent(shift)}" if shift else "the threshold is the same"


def _with_more_time(report: ThresholdReport, row: Row) -> str:
    longer = row["longer_threshold"]
    if pd.isna(longer):
        return "still undecided" if row["status"] == "too_short" else "nothing changes"
    if pd.isna(row["threshold"]):
        start = "the range's start" if np.isinf(longer) else report.amount(longer)
        return f"it first {report.verb}s at {start}"
    if np.isinf(longer):
        return _moves(np.inf)
    if longer != row["threshold"]:
        return f"the threshold moves to {report.amount(longer)}"
    return _moves(0) + f", but more runs {report.verb}" * (row["status"] == "too_short")


def _many(report: ThresholdReport) -> list[list[str]]:
    cells = crossed(report.table, report.notes)
    if cells:
        return [cells, _legend(report, marked=True)]
    lines, headings = listed(report.table, report.notes)
    glosses = [f"  {name} is {GLOSSES[name]}" for name in headings if name in GLOSSES]
    return [lines, _legend(report, marked=False) + glosses]


def _legend(report: ThresholdReport, marked: bool) -> list[str]:
    counts = report.table["status"].value_counts()
    words = {"verbs": f"{report.verb}s", "event": report.notes.event}
    words |= {"first": "A", "second": "B", "last": "B"} if marked else UNMARKED
    rows = [
        [mark * marked, status, f"{counts[status]:,}", meaning.format(**words)]
        for status, (mark, meaning) in STATUSES.items()
        if status in counts
    ]
    if marked and "window" not in counts and report.table["until"].notna().any():
        rows.append(["[A,B]?", "", "", f"{report.verb}s from A, but in time only up to B"])
    if report.table["last"].notna().any():
        beyond = "past B" if marked else "past `until`, as far as `last`"
        rows.append(["+" * marked, "", "", f"{report.verb}s again in places {beyond}"])
    if marked and report.table["flips"].nunique() > 1:
        rows.append(["<A", "", "", f"{report.verb}s below A, and not above"])
    if marked and (gaps := int(report.table["gap_from"].count())):
        rows.append(["A/B", "", f"{gaps:,}", "ragged, with one solid gap that ends at B"])
    if marked and (shaky := int(report.table["converged"].isin([False]).sum())):
        rows.append(["*", "", f"{shaky:,}", "not converged: no two steps agreed"])
    return ["  " * marked + line for line in text.table(rows, left=[0, 1, 3])]


def _sensitivity(report: ThresholdReport) -> list[str]:
    table, notes = report.table.dropna(subset="threshold"), report.notes
    if table.empty or not notes.nudges:
        return []
    one, threshold = len(table) == 1, table["threshold"]
    heads = ["lower", "", "higher", ""] if one else ["lower", "higher", "at most"]
    rows = [[f"{'The threshold' if one else 'Median move'}, if one value changes", "by", *heads]]
    for name, size in notes.nudges.items():
        moved = [table[f"{side}.{name}"] for side in SIDES]
        shares = [(each - threshold) / threshold.abs() for each in moved]
        if one:
            cells = [
                cell
                for each, share in zip(moved, shares, strict=True)
                for cell in (in_range(each.iloc[0], notes), _signed(share.iloc[0]))
            ]
        else:
            cells = [_signed(each.median()) for each in shares]
            cells.append(percent(pd.concat(shares).abs().max()))
        rows.append([f"  {name}", size, *cells])
    return text.table(rows, left=[0])


def _signed(share: float) -> str:
    return percent(share, "+") if np.isfinite(share) else ""


def _advice(report: ThresholdReport) -> list[str]:
    table, notes, lines = report.table, report.notes, []

    def concerning(rows: pd.DataFrame, advice: str) -> list[str]:
        if len(rows) < len(table):
            return paragraph(f"In {len(rows):,} of {len(table):,} combinations, {advice}")
        return paragraph(advice[0].upper() + advice[1:])

    hopeless = report.never_seen and notes.advice  # the shape is at fault, and not the time
    if len(short := table[table["status"] == "too_short"]) and not hopeless:
        longer = (short["longer_duration"] * (1 + short["threshold"].isna())).max()
        lines += concerning(short, f"the runs need more time: try duration={value(longer)}.")
    if notes.other_events and report.never_seen:
        other = notes.other_events[0]
        lines += paragraph(f"Some runs {other}: --event {other} finds where that starts.")
    elif not notes.advice and len(edgeless := table[table["status"].isin(["never", "always"])]):
        cure = f"{value(notes.along)}=FROM,TO sets another"
        lines += concerning(edgeless, f"a threshold may lie outside the range: {cure}.")
    if len(shaky := table[table["converged"].isin([False])]):
        finer = f"dt={value(shaky['dt'].min())} precision=float64"
        lines += concerning(
            shaky,
            f"the thresholds have not converged. Either the finest step is too coarse, or the "
            f"outcome is chaotic there: try {finer}.",
        )
    if notes.unsound:
        health = f" or had too much {report.spec.health}" * bool(report.spec.health)
        cure = ": try a smaller dt" * report.spec.converges
        lines += paragraph(
            f"{counted(notes.unsound, 'trial run')} {report.failures}{health}{cure}."
        )
    if notes.revision < report.spec.revision:
        lines += paragraph(outdated_remark("These thresholds came", "threshold", overwrite=False))
    return lines


def _invitation(report: ThresholdReport) -> list[str]:
    found = report.table.dropna(subset="threshold")
    if found.empty:
        return []
    clean = found[found["status"] == "found"]
    typical = clean if len(clean) else found
    row = typical.iloc[len(typical) // 2]
    where = {name: row[name] for name in report.notes.axes if pd.notna(row[name])}
    several = len(report.table) > 1
    lines = paragraph(f"Watch both sides of the edge{f' at {assignments(where)}' * several}:")
    lines.append(
        f"  {text.command('replay', report.folder, row['lower_run_id'], row['upper_run_id'])}"
    )
    if crossed(report.table, report.notes):
        picks = (assignments({name: each}) for name, each in where.items())
        lines += [
            "See any one in full, with its runs:",
            f"  {text.command('show', report.folder, *picks)}",
        ]
    return lines
