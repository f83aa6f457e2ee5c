"""The findings of a fit: whether the model matches, and how well each unknown is determined."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pandas as pd

from sweep.models.spec import Value
from sweep.report.findings import Findings
from sweep.report.text import HEADLINE, WIDTH, value
from sweep.studies.body.made_of import made_of
from sweep.studies.fit.question import DELAY
from sweep.studies.fit.stored import CONTACT_SHEET, FIGURE, Notes, StoredFit, tagged, untagged

MAX_QUOTED = 3  # unknowns in the first sentence
MUCH = 0.5  # of the rms of the residuals
MAX_RELATIVE_ERROR = 0.5  # a larger one says less than the interval itself


@dataclass(frozen=True)
class FitFindings(Findings):
    template = "studies/fit/report.jinja"
    width = WIDTH
    few_rows = 8  # of a shortened table

    folder: Path
    figure: Path | None
    contact_sheets: list[Path]
    notes: Notes
    estimates: pd.DataFrame  # by label, a row for each unknown, with `stored.COLUMNS`
    quotable: list[str]  # the labels of those that the first sentence gives
    roughly: list[str]  # or, if there are none, those that it gives as rough
    relative_errors: dict[str, float]  # half of the interval over the value, where that is useful
    active_bounds: dict[str, float]  # the bounds that constrain an unknown and could be widened
    rough: list[str]  # the unknowns that would be determined if the chains agreed on them
    unlisted: pd.DataFrame  # like `estimates`, for what was integrated out
    guessed_launch: dict[str, list[float]]  # the bounds that were taken for its main numbers
    excused: bool  # much of the residuals is within the error of the simulation or the tracker
    subject: str
    units: dict[str, str]  # of the fitted columns
    times: "pd.Series[float]"  # of the fitted rows
    row_count: int  # with the rows that weren't fitted
    outdated: bool  # it came from an older revision of the model
    exact: dict[str, Value]  # the fixed values that are worth stating
    made_of: str  # what a mesh was taken for
    assumptions: list[str]  # the model's own sentences

    @property
    def measurements(self) -> int:
        return len({untagged(label)[1] for label in self.units})

    @property
    def greatest_rms(self) -> list[str]:
        """The greatest rms of the residuals in each unit, as text."""
        sizes = pd.Series({label: it.rms for label, it in self.notes.residuals.items()})
        greatest = sizes.groupby(pd.Series(self.units), sort=False).max()
        return [f"{value(rms, 2)} {unit}".rstrip() for unit, rms in greatest.items()]

    @staticmethod
    def rounded(estimate: Any) -> list[str]:
        """A row's best, lower and upper values, to the second digit of half the interval."""
        half = (estimate.upper - estimate.lower) / 2
        size = max(abs(estimate.lower), abs(estimate.upper))
        decimals = 1 - math.floor(math.log10(half or size * 1e-6 or 1))
        if 1e-4 <= size < 1e7:
            spec = f".{max(decimals, 0)}f"
        else:
            spec = f".{max(decimals + math.floor(math.log10(size or 1)), 0)}e"
        numbers = estimate.best, estimate.lower, estimate.upper
        return [format(round(each, decimals) + 0.0, spec) for each in numbers]


def fit_findings(fit: StoredFit) -> FitFindings:
    table, figure, unlisted = (
        fit.table.set_axis(fit.labels),
        fit.folder / FIGURE,
        fit.notes.unlisted,
    )
    best = {it["name"]: it["best"] for it in unlisted}
    best |= dict(zip(table["name"], table["best"], strict=True))
    columns, spec = fit.sweep.trajectory_columns, fit.sweep.model.spec
    main = [it.name for it in spec.parameters[:HEADLINE] if it.name in spec.launch]
    relative = (table["upper"] - table["lower"]) / 2 / table["best"].abs()
    has_scale = (table["lower"] * table["upper"] > 0) & (table["name"] != DELAY.name)
    return FitFindings(
        folder=fit.folder,
        figure=figure if figure.exists() else None,
        contact_sheets=sorted(fit.folder.glob(f"{CONTACT_SHEET}-?.png")),
        notes=fit.notes,
        estimates=table,
        quotable=(quotable := _quotable(fit, table, "determined")),
        roughly=[] if quotable else _quotable(fit, table, "rough"),
        relative_errors=dict(relative[has_scale & (relative < MAX_RELATIVE_ERROR)]),
        active_bounds=_active_bounds(fit),
        rough=list(table.index[table["status"] == "rough"]),
        unlisted=pd.DataFrame(unlisted, [tagged(it["name"], it["data"]) for it in unlisted]),
        guessed_launch={
            it["name"]: [it["low_bound"], it["high_bound"]] for it in unlisted if it["name"] in main
        },
        excused=any(it.excused > MUCH * it.rms for it in fit.notes.residuals.values()),
        subject=fit.sweep.model.spec.subject,
        units={name: columns[untagged(name)[0]].unit for name in fit.notes.residuals},
        times=fit.data["t"][fit.data["fitted"]],
        row_count=len(fit.data),
        outdated=fit.notes.revision < fit.sweep.model.spec.revision,
        exact=_exact_values(fit),
        made_of=made_of(fit.sweep, fit.notes.fixed, fit.table["name"]),
        assumptions=fit.sweep.assumptions(fit.notes.fixed | best),
    )


def sample_warnings(fit: StoredFit) -> list[str]:
    """Warnings of errors that the spread of the samples doesn't cover, for `--fit`."""
    findings = fit_findings(fit)
    rough = [name for name in findings.rough if name in fit.transferable]
    return replace(findings, rough=rough, quotable=[], roughly=[]).paragraphs("sample_warnings")


def _quotable(fit: StoredFit, table: pd.DataFrame, status: str) -> list[str]:
    """The first few unknowns of a status that all measurements share, unless all are in doubt."""
    if fit.notes.verdict in ("unclear", "mismatch") or fit.notes.modes or _active_bounds(fit):
        return []
    is_shared = (table["data"] == "") & (table["name"] != DELAY.name)
    return list(table.index[is_shared & (table["status"] == status)][:MAX_QUOTED])


def _active_bounds(fit: StoredFit) -> dict[str, float]:
    # The other numbers of a hand's launch can make up for one another, so their bounds do no harm.
    main = [it for it in fit.notes.unlisted if it["name"] == fit.sweep.model.spec.along]
    rows: list[Any] = [*fit.table.to_dict("records"), *main]
    found = {}
    for row in (it for it in rows if it.get("status") == "at_bound"):
        name = row["name"]
        bound = row["low_bound"] if row["lower"] == row["low_bound"] else row["high_bound"]
        parameter = fit.sweep.model.spec.parameter(name)
        is_limit = parameter and bound in (parameter.low, parameter.high)
        if not is_limit and (name, bound) != (DELAY.name, 0):
            found[name] = bound
    return found


def _exact_values(fit: StoredFit) -> dict[str, Value]:
    """The fixed values to report: the body, main or changed parameters, guesses and the delay."""
    varied = {untagged(str(label))[0]: each for label, each in fit.samples.head(1).items()}
    spec, fixed = fit.sweep.model.spec, fit.sweep.effective(fit.notes.fixed, pd.DataFrame(varied))
    always = [
        it.name for n, it in enumerate(spec.parameters) if n < HEADLINE or it.default_is_typical
    ]
    names = {*always, *spec.non_default(fixed)} - fit.sweep.model.idle_beside(varied).keys()
    stated = {name: each for name, each in fixed.items() if name in names}
    delay = {} if DELAY.name in varied else {DELAY.name: fit.notes.delay}
    return {spec.subject: fixed[spec.subject]} | stated | delay
