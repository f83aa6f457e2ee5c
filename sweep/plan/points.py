"""The parameter values of a sweep's runs. Rows are built on demand, since there may be millions."""

import base64
import hashlib
import json
import math
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.models.backend import Columns
from sweep.models.spec import AUTO, Value, in_column

ROWS_PER_BATCH = 65_536
CASE = "case"  # the column of runs that numbers the cases as they were written, from 0

Label = int | float | str | None


@dataclass(frozen=True)
class Points:
    """Every combination of one value from each entry of `grid` with one row of `cases`.

    Each parameter of the model, and the design (`body`), is in exactly one of the two. A fixed
    parameter is a grid entry of one value. `cases` holds columns of equal length, listed or
    sampled. Neither has duplicates. In a column such as `body.mass`, None keeps the design's value.
    A number may be AUTO, which is NaN in `columns` and `rows`.

    `written` has an item for each case that the user wrote: its place among the distinct ones.
    Each of those takes as many rows of `cases` in turn as there are samples. `labels` holds the
    other columns of the user's table.
    """

    grid: dict[str, tuple[Value, ...]]
    cases: dict[str, tuple[Value | None, ...]] = field(default_factory=dict)
    written: tuple[int, ...] = ()
    labels: dict[str, tuple[Label, ...]] = field(default_factory=dict)

    @property
    def count(self) -> int:
        return self.case_count * math.prod(len(values) for values in self.grid.values())

    @property
    def case_count(self) -> int:
        """The rows of `cases`. With none, the grid is run once."""
        return len(next(iter(self.cases.values()))) if self.cases else 1

    @property
    def label_names(self) -> list[str]:
        """The columns that say which case a run is."""
        return [CASE, *self.labels] if self.written else []

    @cached_property
    def repeats(self) -> int:
        """How many written cases are the same as an earlier one."""
        return len(self.written) - len(set(self.written))

    def case_numbers(self, positions: NDArray[np.intp]) -> NDArray[np.intp]:
        """For the points at these positions, the first of the written cases that gives each."""
        firsts = np.unique(self.written, return_index=True)[1]
        return firsts[positions // (self.count // len(firsts))]

    def first_cases(self, rows: pd.DataFrame) -> NDArray[np.intp]:
        """For each row, the first written case that has its values of the cases' parameters."""
        cases = replace(self, grid={})
        own = cases.rows().assign(**{CASE: cases.case_numbers(np.arange(cases.count))})
        if not (names := [name for name in self.cases if name in rows]):
            return np.zeros(len(rows), np.intp)
        return rows[names].merge(own.drop_duplicates(names), "left", names)[CASE].to_numpy()

    def positions_by_case(self) -> NDArray[np.intp]:
        """A row for each written case, with the positions of its points."""
        return np.arange(self.count).reshape(max(self.written) + 1, -1)[list(self.written)]

    @property
    def names(self) -> list[str]:
        return [*self.cases, *self.grid]

    @property
    def axes(self) -> dict[str, tuple[Value, ...]]:
        """The entries of the grid that have more than one value."""
        return {name: values for name, values in self.grid.items() if len(values) > 1}

    @property
    def varying(self) -> list[str]:
        """The names whose values differ between runs."""
        listed = (name for name, it in self.cases.items() if any(each != it[0] for each in it))
        return [*listed, *self.axes]

    def values(self, name: str) -> tuple[Value, ...]:
        """The distinct values of one parameter, in order."""
        if name in self.grid:
            return self.grid[name]
        if is_text(column := self.cases[name]):
            return in_order({each for each in column if each is not None})
        numbers = np.unique(self._arrays[name])
        return (*numbers[~np.isnan(numbers)].tolist(), *([AUTO] if AUTO in column else []))

    def without(self, names: Collection[str]) -> "Points":
        """The distinct combinations of the other parameters."""
        grid = {name: values for name, values in self.grid.items() if name not in names}
        cases = {name: values for name, values in self.cases.items() if name not in names}
        distinct = dict.fromkeys(zip(*cases.values(), strict=True))
        return Points(grid, dict(zip(cases, zip(*distinct, strict=True), strict=True)))

    def columns(self, positions: NDArray[np.intp] | None = None) -> Columns:
        """The points at these positions, or all of them. The last axis varies fastest.

        A fixed parameter is a broadcast view of its one value.
        """
        rest = np.arange(self.count) if positions is None else positions
        columns = {}
        for name in reversed(self.grid):
            if len(values := self._arrays[name]) == 1:
                columns[name] = np.broadcast_to(values, len(rest))
            else:
                rest, index = np.divmod(rest, len(values))
                columns[name] = values[index]
        columns |= {name: self._arrays[name][rest] for name in self.cases}
        return {name: columns[name] for name in self.names}

    def rows(self, positions: NDArray[np.intp] | None = None) -> pd.DataFrame:
        return pd.DataFrame(self.columns(positions))

    @cached_property
    def _arrays(self) -> Columns:
        return {name: _as_array(values) for name, values in (self.grid | self.cases).items()}

    def batches(self) -> Iterator[NDArray[np.intp]]:
        """All the positions, in batches that are small enough to build."""
        for first in range(0, self.count, ROWS_PER_BATCH):
            yield np.arange(first, min(first + ROWS_PER_BATCH, self.count))

    def to_json(self) -> dict[str, Any]:
        stored: dict[str, Any] = {
            "grid": {name: list(values) for name, values in self.grid.items()},
            "cases": {name: _packed(values) for name, values in self.cases.items()},
        }
        if self.written:
            stored["written"] = _packed(self.written)
            stored["labels"] = {name: list(values) for name, values in self.labels.items()}
        return stored

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(self.to_json()).encode()).hexdigest()

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Points":
        return cls(
            {name: tuple(values) for name, values in stored["grid"].items()},
            {name: _unpacked(values) for name, values in stored["cases"].items()},
            tuple(map(int, _unpacked(stored.get("written", [])))),
            {name: tuple(values) for name, values in stored.get("labels", {}).items()},
        )


def in_order(values: Collection[Value]) -> tuple[Value, ...]:
    """Sorted values, with AUTO after the numbers, as pandas sorts NaN."""
    others = [each for each in values if each != AUTO]
    return (*sorted(others), *[AUTO] * (len(values) - len(others)))


def is_text(values: Iterable[Value | None]) -> bool:
    """Whether these are names or choices, and not numbers and AUTO."""
    return isinstance(next((each for each in values if each != AUTO), None), str)


def is_broadcast(column: NDArray[Any]) -> bool:
    """Whether a column is a view that repeats one value."""
    return len(column) > 1 and column.strides == (0,)


def _as_array(values: tuple[Value | None, ...]) -> NDArray[Any]:
    if is_text(values):
        return np.array(values, object)
    return np.array(list(map(in_column, values)) if AUTO in values else values, np.float64)


def _packed(values: tuple[Value | None, ...]) -> Any:
    """A column for JSON. Numbers are in base64, since a million decimals take seconds to write."""
    if not values or is_text(values):
        return list(values)
    data = base64.b64encode(_as_array(values).astype("<f8").tobytes()).decode()
    return {"float64": data, "nan": AUTO if AUTO in values else None}


def _unpacked(stored: Any) -> tuple[Any, ...]:
    if isinstance(stored, list):
        return tuple(stored)
    numbers = np.frombuffer(base64.b64decode(stored["float64"], validate=True), "<f8")
    values = numbers.astype(object)
    values[np.isnan(numbers)] = stored["nan"]
    return tuple(values.tolist())
