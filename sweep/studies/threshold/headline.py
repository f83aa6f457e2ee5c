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
    def failures(self) -> str:
        return " or ".join(self.spec.outcomes_that_are("failed"))


def answer(report: ThresholdReport) -> str:
    table = report.table
    first, *rest = _one(report, table.to_dict("records")[0]) if len(table) == 1 else _many(report)
    is_ending = any(each.name == report.notes.event for each in report.spec.endings)
    late = table["status"].eq("too_short") & table["threshold"].notna()
    if is_ending or late.all():
        first = f"within {value(report.duration)} s {first}"
    if report.notes.uncertain:
        first = f"if every number is exact, {first}"
    if late.all():
        first += ", but more time changes the answer"
    if table["converged"].isin([False]).all():
        first += f", {'and' if late.all() else 'but'} that has not converged with the time step"
    return " ".join(f"{each[0].upper()}{each[1:]}." for each in (first, *rest))


def _one(report: ThresholdReport, row: Row) -> list[str]:
    verb, everywhere = report.verb, report.named(*report.notes.range)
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
    sentences = [_common_stretch(report), f"the least that {verb}s at all is {spread}"]
    if found["flips"].ne("above").any():
        sentences[1] = f"the threshold lies at {spread}"
    shifts = found["dt_shift"].dropna()
    if len(shifts) and np.isfinite(shifts.median()):
        sentences.append(f"half the step moves that by {percent(shifts.median())} at the median")
    if len(off := (found["threshold"] / found["theory"] - 1).abs().dropna()):
        spread = f"{percent(off.median())} from theory at the median, and {percent(off.max())}"
        sentences.append(f"it is {spread} at most")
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
