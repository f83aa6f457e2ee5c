"""`Sweep`: the validated settings, designs and points, independent of the files they came from."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.errors import InputError
from sweep.models import load_model
from sweep.models.backend import Columns, Floats
from sweep.models.model import Model
from sweep.models.runs import Runs
from sweep.models.spec import Column, Design, Precision, Value, in_column
from sweep.plan.points import Points, is_broadcast, is_text

BUILD_BATCH = 1024  # bodies or arenas that are built together; a model's cache holds this many

Rows = pd.DataFrame | Columns
Variant = tuple[str, dict[str, float]]  # a design's name, and the changes to build it with


@dataclass(frozen=True)
class Settings:
    """The settings that all the runs of a results folder share."""

    model: str
    duration: float
    sample_rate: float  # 0 keeps the summary only
    dt: float | None  # None is `auto`
    precision: Precision
    snapshot_rate: float | None = None  # None is `auto`


@dataclass(frozen=True)
class Timing:
    """How long the latest computation of a grid's runs took, and on what device."""

    device: str
    runs: int
    seconds: float


class Deviation(NamedTuple):
    """The standard deviation of a number that isn't known exactly."""

    size: float
    relative: bool = False  # `size` is a fraction of the number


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
    unstated: Mapping[str, Value] = field(default_factory=dict)  # the defaults that runs take
    replaced: Mapping[str, str] = field(default_factory=dict)  # of no effect, and because of what

    @property
    def model(self) -> Model:
        return load_model(self.settings.model)

    @property
    def along(self) -> str | None:
        """The parameter that a threshold search varies: the model's choice, or the longest axis."""
        if self.model.spec.along:
            return self.model.spec.along
        values = {name: self.points.values(name) for name in self.points.varying}
        numeric = [name for name in values if not is_text(values[name])]
        numeric = [name for name in numeric if not self.is_seed(name)]
        return max(numeric, key=lambda it: len(values[it]), default=None)

    @property
    def trajectory_columns(self) -> dict[str, Column]:
        """The stored and the derived columns of a trajectory, by name."""
        stored = self.model.spec.trajectory(list(self.designs.values()))
        return {column.name: column for column in (*stored, *self.model.derived)}

    def is_seed(self, name: str) -> bool:
        """Whether a name is a random seed. Runs that differ only in one are repeats."""
        parameter = self.model.spec.parameter(name)
        return parameter.whole if parameter else name.endswith(".seed")

    def with_settings(self, **changes: Any) -> "Sweep":
        return replace(self, settings=replace(self.settings, **changes))

    def variants(self, rows: Rows) -> list[Variant]:
        """Each distinct body or arena that these rows need, in the order of first appearance."""
        return self._variants(rows)[0]

    def _variants(self, rows: Rows) -> tuple[list[Variant], NDArray[np.intp]]:
        """The distinct variants, and each row's index into them."""
        subjects = {name: np.asarray(rows[name]) for name in self.subject_keys(map(str, rows))}
        index = np.zeros(len(subjects[self.model.spec.subject]), np.intp)
        for values in subjects.values():
            if not is_broadcast(values):
                codes, distinct = pd.factorize(values, use_na_sentinel=False)
                index = pd.factorize(index * len(distinct) + codes)[0]
        # Codes are given out in rising order, so a variant first appears where the maximum rises.
        first = np.flatnonzero(np.diff(np.maximum.accumulate(index), prepend=-1))
        keys = [name.partition(".")[2] for name in subjects][1:]
        return [
            (name, {k: v for k, v in zip(keys, values, strict=True) if not np.isnan(v)})
            for name, *values in zip(*(it[first].tolist() for it in subjects.values()), strict=True)
        ], index

    def subject_keys(self, names: Iterable[str]) -> list[str]:
        """The design's key, such as `body`, and then the keys like `body.mass` among `names`."""
        subject = self.model.spec.subject
        return [subject, *(name for name in names if name.startswith(f"{subject}."))]

    def possible(self, rows: pd.DataFrame) -> NDArray[np.bool_]:
        """Which of these rows have a body or arena that can be built and simulated."""

        def can_build(name: str, changes: Mapping[str, float]) -> bool:
            try:
                self.model.check(self.designs[name].build(changes))
            except InputError:
                return False
            return True

        variants, index = self._variants(rows)
        return np.array([can_build(*each) for each in self._built_ahead(variants)], bool)[index]

    def _built_ahead(self, variants: list[Variant]) -> Iterator[Variant]:
        """The same variants, after the model has built and cached them a batch at a time."""
        for first in range(0, len(variants), BUILD_BATCH):
            some = variants[first : first + BUILD_BATCH]
            for name, design in self.designs.items():
                self.model.build_ahead(design, (changes for it, changes in some if it == name))
            yield from some

    def runs(self, rows: Rows) -> Runs:
        """Rows of parameters in the model's terms, with each distinct variant built once."""
        variants, index = self._variants(rows)
        subjects = [self.designs[name].build(it) for name, it in self._built_ahead(variants)]
        return Runs(self._parameters(rows, len(index)), subjects, index)

    def replaced_in(self, rows: pd.DataFrame) -> dict[str, str]:
        """As `replaced`, for these rows. No subject is built for it."""
        index = np.zeros(len(rows), np.intp)
        return self.model.replaced(Runs(self._parameters(rows, len(rows)), (), index))

    def effective(self, fixed: Mapping[str, Value], varied: pd.DataFrame) -> dict[str, Value]:
        """Those of a search's `fixed` values that have an effect beside its `varied` ones."""
        replaced = self.replaced_in(varied.assign(**{k: in_column(v) for k, v in fixed.items()}))
        return {name: each for name, each in fixed.items() if name not in replaced}

    def _parameters(self, rows: Rows, count: int) -> Columns:
        return {
            # Stored rows lack the parameters that a later release added.
            it.name: np.ascontiguousarray(rows[it.name])
            if it.name in rows
            else np.full(count, in_column(it.legacy_value))
            for it in self.model.spec.parameters
            if it.name in rows or not it.optional
        }

    def assumptions(self, values: Mapping[str, Value]) -> list[str]:
        """What the model takes for granted in the run with these parameters, as sentences."""
        point = Points({name: (each,) for name, each in values.items()})
        return self.model.assumptions(self.runs(point.columns()))

    def steps(self, runs: Runs) -> Floats:
        """The `dt` of each run."""
        if self.settings.dt is None:
            return self.model.auto_dt(runs)
        return np.full(len(runs), self.settings.dt)
