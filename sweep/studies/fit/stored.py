"""A fit in a results folder: four Parquet tables, and the notes in the metadata of the first."""

import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from sweep.errors import InputError
from sweep.models.spec import Column, Spec, Value
from sweep.plan import Sweep
from sweep.report.text import value
from sweep.store import Draft, Results
from sweep.studies.fit.headers import TIME, error_of
from sweep.studies.fit.likelihood import Residual, Verdict
from sweep.studies.fit.question import DELAY
from sweep.studies.fit.sampler import MIN_EFFECTIVE

TABLE, SAMPLES, DATA, CURVES = "fit", "fit_samples", "data", "fit_curves"
FIGURE = "fit.png"
CONTACT_SHEET = "contact-sheet"  # and the number of its clip among the data, names a PNG
CURVE_MEANINGS = {
    "best": "in the best run",
    "lower": "which 2.5% of the sampled runs are under",
    "upper": "which 2.5% of the sampled runs are over",
}
SOURCE = Column("data", "", "which of several measurements it belongs to", "text")
COLUMNS = (
    Column("name", "", "the unknown", "text"),
    Column("best", "", "its value in the best run"),
    Column("lower", "", "the lower end of its 95% interval"),
    Column("upper", "", "the upper end of its 95% interval"),
    Column("status", "", "determined, rough, loose or at_bound", "text"),
    Column("unit", "", "of these values", "text"),
    Column("low_bound", "", "the least value that was allowed"),
    Column("high_bound", "", "the greatest value that was allowed"),
    Column("run_id", "", "the best run, of its measurement or else of the first", "int"),
    SOURCE,
)
FITTED = Column("fitted", "", "whether the fit used this row", "bool")


def tagged(name: str, source: str) -> str:
    """The name of an unknown or a column, with its measurement if there are several: rpm[a.csv]."""
    return f"{name}[{source}]" if source else name


def untagged(label: str) -> tuple[str, str]:
    name, _, source = label.partition("[")
    return name, source[:-1]


@dataclass(frozen=True)
class Notes:
    """The metadata of fit.parquet. The names of the fields are its keys."""

    source: str  # the names of the data's files, as a phrase
    headers: dict[str, str]  # of each quantity in its file. Keys are as `tagged` makes them
    verdict: Verdict
    residuals: dict[str, Residual]
    entangled: list[list[str]]  # groups of confounded unknowns, which the data can't tell apart
    modes: dict[str, list[float]]  # the two medians of each bimodal unknown
    fixed: dict[str, Value]  # the parameters that were taken as exact
    delay: float  # of the best run, for the first measurement
    dt: float
    converged: bool  # halving the time step no longer moved the samples
    effective_samples: float  # the fewest of any unknown that the sampler goes on for
    runs: int
    seed: int
    # What was integrated out: rows like the table's, with the `shape` of the prior too.
    unlisted: list[dict[str, Any]] = field(default_factory=list)
    length_error: float = 0  # that was allowed for in each of the design's lengths
    clipped: dict[str, list[float]] = field(default_factory=dict)  # the ends of a sensor's range
    slowed: dict[str, float] = field(default_factory=dict)  # by file: times fit if divided by this
    revision: int = 1  # of the model. The store adds it


@dataclass(frozen=True)
class StoredFit:
    folder: Path
    sweep: Sweep
    table: pd.DataFrame  # a row for each unknown
    samples: pd.DataFrame
    data: pd.DataFrame  # with `best.NAME` beside each quantity
    curves: pd.DataFrame
    notes: Notes

    @property
    def run_id(self) -> int:
        return int(self.table["run_id"].iloc[0])

    @property
    def labels(self) -> list[str]:
        """For each row of the table, its column in the samples."""
        return list(map(tagged, self.table["name"], self.table[SOURCE.name]))

    @property
    def transferable(self) -> dict[str, float]:
        """The best values that hold for other runs too: not a hand's chance, nor one of several."""
        launch = self.sweep.model.spec.launch
        unlisted = [each for each in self.notes.unlisted if each["name"] not in launch]
        rows: list[Any] = [*self.table.to_dict("records"), *unlisted]
        return {row["name"]: float(row["best"]) for row in rows if not row[SOURCE.name]}

    @property
    def file(self) -> Path:
        return self.folder / f"{TABLE}.parquet"

    def write(self, draft: Draft) -> None:
        described, spec = [*COLUMNS, TIME, FITTED, DELAY], self.sweep.model.spec
        for each in self.sweep.trajectory_columns.values():
            if each.name in self.data:
                described.append(each)
            described.append(error_of(each))
            described += [
                Column(f"{part}.{each.name}", each.unit, f"{each.name} {meaning}")
                for part, meaning in CURVE_MEANINGS.items()
            ]
        draft.write_table(DATA, self.data, described, {})
        draft.write_table(CURVES, self.curves, described, {})
        units = {label: unit_of(spec, untagged(label)[0]) for label in self.samples.columns}
        sampled = [
            Column(label, unit, "a sample of the posterior") for label, unit in units.items()
        ]
        draft.write_table(SAMPLES, self.samples, sampled, {})
        draft.write_table(TABLE, self.table, described, asdict(self.notes))


def unit_of(spec: Spec, name: str) -> str:
    return DELAY.unit if name == DELAY.name else spec.unit(name)


def rows_of(table: pd.DataFrame, source: str) -> pd.DataFrame:
    """One measurement's rows of the data or the curves."""
    return table[table[SOURCE.name] == source] if source else table


def stored_fit(results: Results) -> StoredFit | None:
    if (stored := results.table(TABLE)) is None:
        return None
    table, notes = stored
    others = []
    for name in (SAMPLES, DATA, CURVES):
        if (other := results.table(name)) is None:
            raise InputError(f"{results.path} has lost {name}.parquet. Run `sweep fit` again.")
        others.append(other[0])
    if (again := results.table(TABLE)) is None or not again[0].equals(table):
        return stored_fit(results)  # another fit was published meanwhile
    notes["residuals"] = {name: Residual(**each) for name, each in notes["residuals"].items()}
    samples, data, curves = others
    if SOURCE.name not in table:  # an earlier release stored it
        table = table.assign(**{SOURCE.name: ""})
        if notes["effective_samples"] < MIN_EFFECTIVE:
            table["status"] = table["status"].replace("determined", "rough")
    return StoredFit(results.path, results.sweep, table, samples, data, curves, Notes(**notes))


def describe_fit(results: Results) -> tuple[dict[str, Any], str] | None:
    """What the fit was asked, and what it found."""
    if (fit := stored_fit(results)) is None:
        return None
    rows, times = fit.table.to_dict("records"), fit.data[TIME.name][fit.data[FITTED.name]]
    columns = list(dict.fromkeys(untagged(each)[0] for each in fit.notes.residuals))
    checksum = zlib.crc32(fit.data[[TIME.name, *columns]].to_numpy(float).tobytes())
    asked = {"data": fit.notes.source, "data_checksum": f"{checksum:08x}", "columns": columns}
    window = {"from": float(times.min()), "to": float(times.max()), "seed": fit.notes.seed}
    bounds = {row["name"]: [row["low_bound"], row["high_bound"]] for row in rows}
    shown = [row for row in rows if not row[SOURCE.name]] or rows
    found = " ".join(f"{value(row['name'])}={value(row['best'], 4)}" for row in shown)
    return {**asked, **bounds, **fit.notes.fixed, **window}, f"{found} ({fit.notes.verdict})"
