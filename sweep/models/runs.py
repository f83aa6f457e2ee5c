"""The input of a model: a table of runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Runs:
    """Runs as columns of parameters. A subject is what a run simulates, such as a built body."""

    parameters: Mapping[str, NDArray[Any]]
    subjects: Sequence[Any]
    subject_index: NDArray[np.intp]  # for each run, into `subjects`

    def __len__(self) -> int:
        return len(self.subject_index)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.parameters[name]

    def take(self, rows: NDArray[np.intp]) -> "Runs":
        used, index = np.unique(self.subject_index[rows], return_inverse=True)
        parameters = {name: values[rows] for name, values in self.parameters.items()}
        return Runs(parameters, [self.subjects[each] for each in used], index)

    def with_values(self, values: Mapping[str, Any]) -> "Runs":
        """A copy with these parameters replaced. Their values are repeated to fill the columns."""
        columns = {name: np.resize(np.asarray(it, float), len(self)) for name, it in values.items()}
        return replace(self, parameters={**self.parameters, **columns})

    def of_subject(self, read: Callable[[Any], Any]) -> NDArray[Any]:
        """`read(subject)` for each run, as an array in which each component is contiguous."""
        each = np.moveaxis(np.array([read(subject) for subject in self.subjects]), 0, -1)
        return np.moveaxis(each.take(self.subject_index, axis=-1), -1, 0)
