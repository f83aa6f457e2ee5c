"""The quantiles in words."""

import math

import pandas as pd

from sweep.studies.threshold.cells import MAX_LISTED, Row, in_range
from sweep.studies.threshold.headline import ThresholdReport
from sweep.studies.threshold.table import LEVELS, Notes
from sweep.view import text
from sweep.view.text import counted, listing, paragraph, value


def share_sections(report: ThresholdReport) -> list[list[str]]:
    table = report.table[report.table["sampled"].notna()] if report.notes.uncertain else None
    if table is None or table.empty:
        return []
    if len(report.table) == 1:
        return [paragraph(" ".join([*_one(report, table.iloc[0].to_dict()), *_method(report)]))]
    return [paragraph(" ".join([*_many(report, table), *_method(report)])), _listed(report, table)]


def _one(report: ThresholdReport, row: Row) -> list[str]:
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


def _many(report: ThresholdReport, table: pd.DataFrame) -> list[str]:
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
