"""A validated sweep, which stands without the files that it was read from."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.errors import InputError
from sweep.models import load_model
from sweep.models.backend import Floats
from sweep.models.model import Model
from sweep.models.runs import Runs
from sweep.models.spec import Column, Design, Precision
from sweep.plan.points import Points

BUILT_AHEAD = 1024  # subjects at a time, which a model's cache has room for


@dataclass(frozen=True)
class Settings:
    """What all the runs of a results folder have in common."""

    model: str
    duration: float
    sample_rate: float  # 0 keeps the summary only
    dt: float | None  # None is `auto`
    precision: Precision
    snapshot_rate: float | None = None  # None is `auto`


@dataclass(frozen=True)
class Timing:
    """The last time that runs of a grid were computed."""

    device: str
    runs: int
    seconds: float


class Deviation(NamedTuple):
    """The standard deviation of a number that isn't known exactly."""

    size: float
    relative: bool = False  # it is a share of the number


@dataclass(frozen=True)
class Sweep:
    name: str  # the config's stem
    settings: Settings
    designs: Mapping[str, Design]  # by name; the points' `body` column picks one
    points: Points
    files: tuple[Path, ...] = ()  # the config first, then what it named
    warnings: tuple[str, ...] = ()
    uncertainty: Mapping[str, Deviation] = field(default_factory=dict)
    overridden: tuple[str, ...] = ()  # the names that were given as NAME=VALUE

    @property
    def model(self) -> Model:
        return load_model(self.settings.model)

    @property
    def along(self) -> str | None:
        """What a threshold is sought along by default: the model's choice, or the longest axis."""
        if self.model.spec.along:
            return self.model.spec.along
        values = {name: self.points.values(name) for name in self.points.varying}
        numeric = [name for name in values if not isinstance(values[name][0], str)]
        numeric = [name for name in numeric if not name.endswith(".seed")]
        return max(numeric, key=lambda it: len(values[it]), default=None)

    @property
    def trajectory_columns(self) -> dict[str, Column]:
        """Stored and derived."""
        stored = self.model.spec.trajectory(list(self.designs.values()))
        return {column.name: column for column in (*stored, *self.model.derived)}

    def with_settings(self, **changes: Any) -> "Sweep":
        return replace(self, settings=replace(self.settings, **changes))

    def variants(self, rows: pd.DataFrame) -> Iterator[tuple[str, dict[str, float]]]:
        """Each distinct subject of these rows, as a design's name and the changes to build."""
        subjects = rows[self.subject_keys(rows.columns)].drop_duplicates()
        keys = [name.partition(".")[2] for name in subjects.columns[1:]]
        for name, *values in subjects.itertuples(index=False):
            yield name, {k: v for k, v in zip(keys, values, strict=True) if not np.isnan(v)}

    def subject_keys(self, names: Iterable[str]) -> list[str]:
        """The name that picks a design, and then those of `names` that change its numbers."""
        subject = self.model.spec.subject
        return [subject, *(name for name in names if name.startswith(f"{subject}."))]

    def possible(self, rows: pd.DataFrame) -> NDArray[np.bool_]:
        """Which of these rows have a subject that can be built and simulated."""

        def can_build(name: str, changes: Mapping[str, float]) -> bool:
            try:
                self.model.check(self.designs[name].build(changes))
            except InputError:
                return False
            return True

        built = np.array([can_build(*each) for each in self._built_ahead(rows)], bool)
        return built[self._variant_index(rows)]

    def _built_ahead(self, rows: pd.DataFrame) -> Iterator[tuple[str, dict[str, float]]]:
        variants = self.variants(rows)
        while some := list(islice(variants, BUILT_AHEAD)):
            for name, design in self.designs.items():
                self.model.build_ahead(design, (changes for own, changes in some if own == name))
            yield from some

    def _variant_index(self, rows: pd.DataFrame) -> NDArray[np.intp]:
        groups = rows.groupby(self.subject_keys(rows.columns), sort=False, dropna=False)
        return groups.ngroup().to_numpy().astype(np.intp)

    def runs(self, rows: pd.DataFrame) -> Runs:
        """Rows of parameters in the model's terms, with each distinct subject built once."""
        subjects = [self.designs[name].build(changes) for name, changes in self._built_ahead(rows)]
        values = {
            # Stored rows lack the parameters that a later release added.
            it.name: rows[it.name].to_numpy()
            if it.name in rows
            else np.full(len(rows), it.standing)
            for it in self.model.spec.parameters
        }
        return Runs(values, subjects, self._variant_index(rows))

    def steps(self, runs: Runs) -> Floats:
        """The `dt` of each run."""
        if self.settings.dt is None:
            return self.model.auto_dt(runs)
        return np.full(len(runs), self.settings.dt)
