"""What `sweep threshold` prints, and `sweep show` prints again."""

import numpy as np
import pandas as pd

from sweep.studies.soundness import outdated_remark
from sweep.studies.threshold.cells import Row, crossed, in_range, listed
from sweep.studies.threshold.headline import ThresholdReport, answer
from sweep.studies.threshold.scrutiny import scrutiny_of
from sweep.studies.threshold.shares.report import share_sections
from sweep.studies.threshold.table import SIDES
from sweep.view import text
from sweep.view.text import assignments, counted, paragraph, percent, value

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
    if not row["converged"] and shift <= scrutiny_of(report.spec).max_edge_shift:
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
