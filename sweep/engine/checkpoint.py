"""What a long job keeps on the disk: its snapshots so far, and now and then its whole state.

A job is known by a digest of all that decides its result. The same job, started again in the same
place, goes on from its last checkpoint.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa

from sweep.engine.cache import source_digest
from sweep.engine.jobs import Job
from sweep.models.backend import Columns, Floats
from sweep.models.solver import Arrays


class Checkpoint:
    def __init__(self, job: Job, platform: str) -> None:
        self.is_kept = job.save.checkpoints is not None
        if job.save.checkpoints is None:
            self._folder = Path(tempfile.mkdtemp(dir=job.save.scratch))
        else:
            self._folder = job.save.checkpoints / _digest(job, platform)
            self._folder.mkdir(parents=True, exist_ok=True)

    def load(self) -> dict[str, np.ndarray] | None:
        """None if there is none, or if any of it is damaged."""
        with suppress(OSError, ValueError, EOFError, BadZipFile):
            saved = _read(self._folder / "state.npz")
            for index in range(int(saved["snapshots_taken"])):
                _read(self._snapshot(index))
            return saved
        return None

    def save(self, arrays: Arrays) -> None:
        staged = self._folder / "staged.npz"
        _write(staged, arrays)
        with staged.open("rb+") as file:
            os.fsync(file.fileno())
        staged.replace(self._folder / "state.npz")

    def add_snapshot(self, index: int, columns: Columns) -> None:
        _write(self._snapshot(index), columns)

    def snapshots(self, times: Floats, item: str) -> Iterator[pa.Table]:
        """A table for each time, with the job's row in `run`."""
        for index, time in enumerate(times):
            columns = _read(self._snapshot(index))
            runs, points = np.indices(next(iter(columns.values())).shape).reshape(2, -1)
            flat = {name: values.ravel() for name, values in columns.items()}
            yield pa.table({"run": runs, "t": np.full(len(runs), time), item: points, **flat})

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        with suppress(OSError):
            if self.is_kept:
                self._folder.parent.rmdir()

    def _snapshot(self, index: int) -> Path:
        return self._folder / f"{index}.npz"


def _write(path: Path, arrays: Arrays) -> None:
    np.savez(path, **arrays)  # type: ignore[arg-type]


def _read(path: Path) -> dict[str, np.ndarray]:
    with path.open("rb") as file, np.load(file) as arrays:
        return dict(arrays)


def _digest(job: Job, platform: str) -> str:
    runs = job.runs
    parameters = {name: values.tolist() for name, values in runs.parameters.items()}
    key = job.settings, job.key, parameters, runs.subjects, runs.subject_index.tolist(), platform
    return hashlib.sha256((repr(key) + source_digest()).encode()).hexdigest()[:32]
