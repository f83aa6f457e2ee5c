"""Telling whether two rows are the same run, without holding millions of rows in memory."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.models import load_model
from sweep.plan import Points
from sweep.store.manifest import Manifest

Keys = NDArray[np.uint64]


class RunKeys:
    """A 64-bit hash of a run's parameters. Among 10⁷ runs, two collide once in 400,000 sweeps."""

    def __init__(self, manifest: Manifest) -> None:
        self._spec = load_model(manifest.settings.model).spec
        self._numbers = {name: design.numbers() for name, design in manifest.designs.items()}
        # A parameter that a later release adds is at its default in older runs.
        known = [*manifest.columns, *(each.name for each in self._spec.parameters)]
        self.columns = list(dict.fromkeys(known))

    def complete(self, rows: pd.DataFrame) -> pd.DataFrame:
        """`rows` with every parameter of the folder. One that they lack has its standing value."""
        subject, filled = self._spec.subject, {}
        for name in self.columns:
            if name.startswith(f"{subject}."):
                key = name.removeprefix(f"{subject}.")
                written = {design: numbers.get(key) for design, numbers in self._numbers.items()}
                standing = rows[subject].map(written).astype(float)
                filled[name] = rows[name].fillna(standing) if name in rows else standing
            elif (parameter := self._spec.parameter(name)) and (
                name not in rows or rows[name].hasnans
            ):
                standing = pd.Series(parameter.standing, index=rows.index)
                filled[name] = rows[name].fillna(standing) if name in rows else standing
        return rows.assign(**filled)

    def of_rows(self, rows: pd.DataFrame, also: Iterable[str] = ()) -> Keys:
        columns = self.complete(rows)[[*self.columns, *also]]
        return pd.util.hash_pandas_object(columns, index=False).to_numpy().astype(np.uint64)

    def of_points(self, points: Points) -> Keys:
        parts = (self.of_rows(points.rows(positions)) for positions in points.batches())
        return np.concatenate([np.empty(0, np.uint64), *parts])
