"""The answer of a threshold search. Its first sentence is safe to quote alone."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sweep.models.spec import Spec
from sweep.studies.threshold.cells import Row
from sweep.studies.threshold.table import Notes
from sweep.view.text import counted, percent, value


@dataclass(frozen=True)
class ThresholdReport:
    folder: Path
    spec: Spec
    duration: float
    table: pd.DataFrame
    notes: Notes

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
    first, *rest = _one(report, table.to_dict("records")[0]) if len(table) == 1 else _many(report)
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


def _one(report: ThresholdReport, row: Row) -> list[str]:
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


def _many(report: ThresholdReport) -> list[str]:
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
