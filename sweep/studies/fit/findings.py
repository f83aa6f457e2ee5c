"""The findings of a fit: whether the model matches, and how well each unknown is determined."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from sweep.models.spec import Value
from sweep.report.findings import Findings
from sweep.report.text import HEADLINE
from sweep.studies.body.made_of import made_of
from sweep.studies.fit.posterior import MIN_EFFECTIVE
from sweep.studies.fit.question import DELAY
from sweep.studies.fit.stored import FIGURE, Notes, StoredFit

MAX_RELATIVE_ERROR = 0.5  # a larger one says less than the interval itself


@dataclass(frozen=True)
class FitFindings(Findings):
    template = "studies/fit/report.jinja"

    folder: Path
    figure: Path | None
    notes: Notes
    estimates: pd.DataFrame  # a row for each unknown, with the columns of `stored.COLUMNS`
    relative_errors: dict[str, float]  # half of the interval over the value, where that is useful
    active_bounds: dict[str, float]  # the bounds that constrain an unknown and could be widened
    rough: bool  # there were few effective samples
    units: dict[str, str]  # of the fitted columns
    times: "pd.Series[float]"  # of the fitted rows
    row_count: int  # with the rows that weren't fitted
    outdated: bool  # it came from an older revision of the model
    exact: dict[str, Value]  # the fixed values that are worth stating
    made_of: str  # what a mesh was taken for
    assumptions: list[str]  # the model's own sentences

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
    table, figure = fit.table.set_index("name"), fit.folder / FIGURE
    relative = (table["upper"] - table["lower"]) / 2 / table["best"].abs()
    has_scale = (table["lower"] * table["upper"] > 0) & (table.index != DELAY.name)
    return FitFindings(
        folder=fit.folder,
        figure=figure if figure.exists() else None,
        notes=fit.notes,
        estimates=fit.table,
        relative_errors=dict(relative[has_scale & (relative < MAX_RELATIVE_ERROR)]),
        active_bounds=_active_bounds(fit),
        rough=fit.notes.effective_samples < MIN_EFFECTIVE,
        units={name: fit.sweep.trajectory_columns[name].unit for name in fit.notes.residuals},
        times=fit.data["t"][fit.data["fitted"]],
        row_count=len(fit.data),
        outdated=fit.notes.revision < fit.sweep.model.spec.revision,
        exact=_exact_values(fit),
        made_of=made_of(fit.sweep, fit.notes.fixed, fit.table["name"]),
        assumptions=fit.sweep.assumptions(fit.notes.fixed | dict(table["best"])),
    )


def sample_warnings(fit: StoredFit) -> list[str]:
    """Warnings of errors that the spread of the samples doesn't cover, for `threshold --fit`."""
    return fit_findings(fit).paragraphs("sample_warnings")


def _active_bounds(fit: StoredFit) -> dict[str, float]:
    found = {}
    for row in fit.table[fit.table["status"] == "at_bound"].to_dict("records"):
        name = row["name"]
        bound = row["low_bound"] if row["lower"] == row["low_bound"] else row["high_bound"]
        parameter = fit.sweep.model.spec.parameter(name)
        is_limit = parameter and bound in (parameter.low, parameter.high)
        if not is_limit and (name, bound) != (DELAY.name, 0):
            found[name] = bound
    return found


def _exact_values(fit: StoredFit) -> dict[str, Value]:
    """The fixed values to report: the body, main or changed parameters, guesses and the delay."""
    spec, fixed = fit.sweep.model.spec, fit.sweep.effective(fit.notes.fixed, fit.samples.head(1))
    always = [
        it.name for n, it in enumerate(spec.parameters) if n < HEADLINE or it.default_is_typical
    ]
    names = {*always, *spec.non_default(fixed)}
    stated = {name: each for name, each in fixed.items() if name in names}
    delay = {} if DELAY.name in fit.samples else {DELAY.name: fit.notes.delay}
    return {spec.subject: fixed[spec.subject]} | stated | delay
