"""The input of a model: a table of runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Offsets(NamedTuple):
    """Small changes to each run's subject, to first order, which spare building one for each run.

    A number that is read of a subject moves by each weight times its change from `base` to the
    corresponding one of `variants`.
    """

    base: Any
    variants: Sequence[Any]
    weights: NDArray[np.float64]  # (run, variant)

    def of(self, read: Callable[[Any], Any]) -> NDArray[np.float64]:
        """The change of `read(subject)` in each run, with the runs along the last axis."""
        base, *others = np.nan_to_num([read(it) for it in (self.base, *self.variants)])
        return np.asarray(np.moveaxis(others - base, 0, -1) @ self.weights.T)


@dataclass(frozen=True)
class Runs:
    """Runs as columns of parameters. A subject is what a run simulates, such as a built body."""

    parameters: Mapping[str, NDArray[Any]]
    subjects: Sequence[Any]
    subject_index: NDArray[np.intp]  # for each run, into `subjects`
    offsets: Offsets | None = None

    def __len__(self) -> int:
        return len(self.subject_index)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.parameters[name]

    def take(self, rows: NDArray[np.intp]) -> "Runs":
        used, index = np.unique(self.subject_index[rows], return_inverse=True)
        parameters = {name: values[rows] for name, values in self.parameters.items()}
        offsets = self.offsets and self.offsets._replace(weights=self.offsets.weights[rows])
        return Runs(parameters, [self.subjects[each] for each in used], index, offsets)

    def with_values(self, values: Mapping[str, Any]) -> "Runs":
        """A copy with these parameters replaced. Their values are repeated to fill the columns."""
        columns = {name: np.resize(np.asarray(it, float), len(self)) for name, it in values.items()}
        return replace(self, parameters={**self.parameters, **columns})

    def of_subject(self, read: Callable[[Any], Any]) -> NDArray[Any]:
        """`read(subject)` for each run, as an array in which each component is contiguous."""
        each = np.moveaxis(np.array([read(subject) for subject in self.subjects]), 0, -1)
        each = each.take(self.subject_index, axis=-1)
        if self.offsets and each.dtype.kind == "f" and self.offsets.weights.any():
            each += self.offsets.of(read)
        return np.moveaxis(each, -1, 0)
