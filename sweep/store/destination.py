"""Where a sweep's results go, and whether they will fit there."""

import shutil
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rich.filesize import decimal

from sweep.engine import sample_times
from sweep.errors import InputError, SweepError
from sweep.inputs.fields import typed_path
from sweep.plan import Sweep
from sweep.report.observer import Observer
from sweep.store.results import Results
from sweep.store.tables import snapshot_bytes, snapshot_times
from sweep.store.writer import Writer, open_writer

COMPRESSED = 0.8  # of the raw size of the samples; the main config comes to less
BYTES_PER_RUN = 100  # its summary, which is stored twice


@dataclass(frozen=True)
class Destination:
    path: Path
    chosen: bool  # by the user, so it is never moved aside
    overwrite: bool = False
    clash: str = ""  # a study's own reason not to replace what is there

    @classmethod
    def of(cls, sweep: Sweep, out: Path | str | None, overwrite: bool = False) -> "Destination":
        path = typed_path(Path("results", sweep.name) if out is None else out)
        return cls(path, out is not None, overwrite)

    def open(self, sweep: Sweep, observer: Observer) -> AbstractContextManager[Writer]:
        return open_writer(
            self.path,
            sweep,
            overwrite=self.overwrite,
            may_move=not self.chosen,
            warn=observer.warn,
            clash=self.clash,
        )

    def stored_table(self, name: str) -> tuple[pd.DataFrame, dict[str, Any]] | None:
        """One that is there already, if it can be read."""
        with suppress(SweepError):
            return Results(self.path).table(name)
        return None

    def sparing(self, folder: Path | None) -> "Destination":
        """It isn't moved aside if it is this folder, which is being read from."""
        is_same = folder is not None and folder.resolve() == self.path.resolve()
        return replace(self, chosen=self.chosen or is_same)

    def free_bytes(self) -> int:
        whole = self.path.absolute()
        nearest = next(each for each in (whole, *whole.parents) if each.exists())
        return shutil.disk_usage(nearest).free

    def require_room(self, sweep: Sweep, runs: int, counting_stored: bool = False) -> None:
        """Refuse a sweep that won't fit. `counting_stored` takes what is there to be of use."""
        needed, free = self.bytes_needed(sweep, runs), self.free_bytes()
        stored = self.path.glob("*/*.parquet") if counting_stored else ()
        if needed > free + sum(file.stat().st_size for file in stored):
            rate = "sample_rate (0 keeps the summary only)"
            rate = "snapshot_rate" if sweep.settings.snapshot_rate else rate
            raise InputError(
                f"{runs:,} runs need about {decimal(needed)}, but {decimal(free)} is free at "
                f"{self.path}. Lower {rate}, shorten the duration or name another disk with --out."
            )

    def bytes_needed(self, sweep: Sweep, runs: int) -> int:
        columns = sweep.model.spec.trajectory(list(sweep.designs.values()))
        sample = len(columns) * np.dtype(sweep.settings.precision).itemsize * COMPRESSED
        snapshots = len(snapshot_times(sweep, runs, self.free_bytes())) * snapshot_bytes(
            sweep, runs
        )
        return int(runs * (BYTES_PER_RUN + len(sample_times(sweep.settings)) * sample) + snapshots)
