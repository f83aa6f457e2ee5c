"""A fit as a results folder holds it: four tables, and what is noted of them."""

from dataclasses import asdict, dataclass
from pathlib import Path

import pandas as pd

from sweep.errors import InputError
from sweep.models.spec import Column, Value
from sweep.plan import Sweep
from sweep.store import Results, Writer
from sweep.studies.fit.headers import TIME
from sweep.studies.fit.likelihood import Residual, Verdict
from sweep.studies.fit.question import DELAY

TABLE, SAMPLES, DATA, CURVES = "fit", "fit_samples", "data", "fit_curves"
FIGURE = "fit.png"
CURVE_MEANINGS = {
    "best": "in the best run",
    "lower": "which 2.5% of the sampled runs are under",
    "upper": "which 2.5% of the sampled runs are over",
}
COLUMNS = (
    Column("name", "", "the unknown", "text"),
    Column("best", "", "its value in the best run"),
    Column("lower", "", "the lower end of its 95% interval"),
    Column("upper", "", "the upper end of its 95% interval"),
    Column("status", "", "determined, loose or at_bound", "text"),
    Column("unit", "", "of these values", "text"),
    Column("low_bound", "", "the least value that was allowed"),
    Column("high_bound", "", "the greatest value that was allowed"),
    Column("run_id", "", "the best run", "int"),
)
FITTED = Column("fitted", "", "whether the fit used this row", "bool")


@dataclass(frozen=True)
class Notes:
    """It is stored in the metadata of fit.parquet."""

    source: str  # the name of the data's file
    headers: dict[str, str]  # there, of each quantity
    verdict: Verdict
    residuals: dict[str, Residual]
    entangled: list[list[str]]
    modes: dict[str, list[float]]
    fixed: dict[str, Value]
    delay: float  # of the best run
    dt: float
    converged: bool
    effective_samples: float
    runs: int
    seed: int
    revision: int = 1  # of the model. The store adds it


@dataclass(frozen=True)
class StoredFit:
    folder: Path
    sweep: Sweep
    table: pd.DataFrame
    samples: pd.DataFrame
    data: pd.DataFrame  # with `best.NAME` beside each quantity
    curves: pd.DataFrame
    notes: Notes

    @property
    def run_id(self) -> int:
        return int(self.table["run_id"].iloc[0])

    @property
    def columns(self) -> list[Column]:
        """The quantities that were fitted."""
        known = self.sweep.trajectory_columns
        return [known[name] for name in self.notes.residuals]

    def write(self, writer: Writer) -> None:
        """The table of unknowns stands for all four, so it goes first and comes last."""
        described = [*COLUMNS, TIME, FITTED, DELAY]
        for each in self.sweep.trajectory_columns.values():
            described += [each] * (each.name in self.data)
            described += [
                Column(f"{part}.{each.name}", each.unit, f"{each.name} {meaning}")
                for part, meaning in CURVE_MEANINGS.items()
            ]
        writer.remove_table(TABLE)
        writer.write_table(DATA, "fit", self.data, described, {})
        writer.write_table(CURVES, "fit", self.curves, described, {})
        writer.write_table(SAMPLES, "fit", self.samples, [DELAY], {})
        writer.write_table(TABLE, "fit", self.table, described, asdict(self.notes))


def stored_fit(results: Results) -> StoredFit | None:
    if (stored := results.table(TABLE)) is None:
        return None
    table, notes = stored
    others = []
    for name in (SAMPLES, DATA, CURVES):
        if (other := results.table(name)) is None:
            raise InputError(f"{results.path} has lost {name}.parquet. Run `sweep fit` again.")
        others.append(other[0])
    notes["residuals"] = {name: Residual(**each) for name, each in notes["residuals"].items()}
    samples, data, curves = others
    return StoredFit(results.path, results.sweep, table, samples, data, curves, Notes(**notes))


def require_fit(results: Results) -> StoredFit:
    if (fit := stored_fit(results)) is None:
        raise InputError(f"{results.path} holds no fit. `sweep fit CONFIG DATA` makes one.")
    return fit
