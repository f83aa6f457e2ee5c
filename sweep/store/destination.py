"""Choosing the folder for a sweep's results, and locking it without harm to what it holds."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from filelock import BaseFileLock, FileLock, Timeout
from rich.filesize import decimal

from sweep.engine.jobs import sample_times
from sweep.errors import InputError, InterruptedSweepError, SweepError
from sweep.inputs.fields import typed_path
from sweep.plan import Sweep
from sweep.report.observer import Observer
from sweep.store.folder import Folder
from sweep.store.manifest import Manifest, read_manifest, write_manifest
from sweep.store.results import Results
from sweep.store.tables import snapshot_bytes, snapshot_times
from sweep.store.writer import Writer

COMPRESSED = 0.8  # an upper estimate of the samples' size on disk over their size in memory
BYTES_PER_RUN = 100  # its summary, which is stored twice


@dataclass(frozen=True)
class Destination:
    """A results folder, and what to do if it holds runs that can't be compared with new ones."""

    path: Path
    movable: bool  # rename such a folder to NAME.1; otherwise the sweep is refused
    overwrite: bool = False  # delete all stored runs instead
    conflict: str = ""  # a study's own reason why the stored results can't be compared

    @classmethod
    def of(cls, sweep: Sweep, out: Path | str | None, overwrite: bool = False) -> "Destination":
        path = typed_path(Path("results", sweep.name) if out is None else out)
        return cls(path, out is None, overwrite)

    def protecting(self, folder: Path | None) -> "Destination":
        """This destination, but never moved aside if it is `folder`, which is being read."""
        is_same = folder is not None and folder.resolve() == self.path.resolve()
        return replace(self, movable=self.movable and not is_same)

    def stored_table(self, name: str) -> tuple[pd.DataFrame, dict[str, Any]] | None:
        """A study's table that is in the folder already, if it can be read."""
        with suppress(SweepError):
            return Results(self.path).table(name)
        return None

    def free_bytes(self) -> int:
        whole = self.path.absolute()
        nearest = next(each for each in (whole, *whole.parents) if each.exists())
        return shutil.disk_usage(nearest).free

    def bytes_needed(self, sweep: Sweep, runs: int) -> int:
        columns = sweep.model.spec.trajectory(list(sweep.designs.values()))
        sample = len(columns) * np.dtype(sweep.settings.precision).itemsize * COMPRESSED
        run = BYTES_PER_RUN + len(sample_times(sweep.settings)) * sample
        snapshots = len(snapshot_times(sweep, runs, self.free_bytes()))
        return int(runs * run + snapshots * snapshot_bytes(sweep, runs))

    def require_disk_space(self, sweep: Sweep, runs: int, counting_stored: bool = False) -> None:
        """Refuse a sweep that won't fit. `counting_stored` deducts the shards already there."""
        needed, free = self.bytes_needed(sweep, runs), self.free_bytes()
        stored = self.path.glob("*/*.parquet") if counting_stored else ()
        if needed > free + sum(file.stat().st_size for file in stored):
            rate = "sample_rate (0 keeps the summary only)"
            rate = "snapshot_rate" if sweep.settings.snapshot_rate else rate
            raise InputError(
                f"{runs:,} runs need about {decimal(needed)}, but {decimal(free)} is free at "
                f"{self.path}. Lower {rate}, shorten the duration or name another disk with --out."
            )

    @contextmanager
    def open(self, sweep: Sweep, observer: Observer) -> Iterator[Writer]:
        """Lock and repair the folder, and update runs.parquet on exit, even after an error."""
        folder, remedy = Folder(self.path), "Fix that, or name another folder with --out."
        try:
            if not self.overwrite:
                self._move_aside_if_incomparable(folder, sweep, observer.warn)
            with _locked(folder), ExitStack() as on_exit:
                manifest = self._manifest_for(folder, sweep)
                on_exit.callback(shutil.rmtree, folder.staging, ignore_errors=True)
                write_manifest(folder, manifest)
                writer, remedy = Writer(folder, manifest), how_to_resume(self.overwrite)
                writer.repair(observer.warn)
                on_exit.callback(writer.update_index)
                yield writer
        except BrokenPipeError:
            raise
        except InterruptedSweepError as error:
            raise SweepError(f"{error} {remedy}") from error
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise SweepError(f"Can't write to {self.path}: {cause}. {remedy}") from error

    def _move_aside_if_incomparable(
        self, folder: Folder, sweep: Sweep, warn: Callable[[str], None]
    ) -> None:
        with _locked(folder) as lock:
            stored = _stored_manifest(folder)
            if not stored or not (reasons := "; ".join(stored.differences(sweep)) or self.conflict):
                return
            if not (folder.shards() or any(folder.table(name).exists() for name in stored.tables)):
                write_manifest(folder, Manifest.of(sweep))  # nothing to lose
                return
            if not self.movable:
                raise InputError(
                    f"{self.path} holds runs that can't be compared with these: {reasons}. "
                    "Choose another --out, or add --overwrite to delete them."
                )
            names = (self.path.with_name(f"{self.path.name}.{number}") for number in count(1))
            aside = next(name for name in names if not os.path.lexists(name))
            if os.name == "nt":  # Windows can't move a folder while its lock file is open
                lock.release()
            self.path.rename(aside)
        warn(f"Moved the earlier results to {aside}, as {reasons}.")

    def _manifest_for(self, folder: Folder, sweep: Sweep) -> Manifest:
        """The folder's manifest with `sweep` added. `overwrite` deletes stored results first."""
        if stored := _stored_manifest(folder):
            if self.overwrite:
                folder.remove_results(stored.tables, stored.spec)
            elif stored.differences(sweep):  # another process took the folder between our two locks
                raise _in_use(folder)
            else:
                return stored.including(sweep)
        return Manifest.of(sweep)


def how_to_resume(overwrite: bool) -> str:
    command = "the command without --overwrite" if overwrite else "the command"
    return f"What was finished is kept: repeat {command} to carry on."


def _stored_manifest(folder: Folder) -> Manifest | None:
    """The folder's manifest, or None if it is new. A path that holds anything else is refused."""
    if folder.manifest.exists():
        return read_manifest(folder)
    if folder.path.is_file():
        raise InputError(f"{folder.path} is a file. Name a folder with --out.")
    if folder.path.exists() and (foreign := folder.foreign_files()):
        raise InputError(
            f"{folder.path} holds other things, such as {foreign[0]}, and is not a results "
            "folder. Name a new or empty folder with --out."
        )
    return None


@contextmanager
def _locked(folder: Folder) -> Iterator[BaseFileLock]:
    _stored_manifest(folder)  # not even a lock is put into someone else's folder
    folder.path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.lock, timeout=0)
    try:
        held = lock.acquire()
    except Timeout:
        raise _in_use(folder) from None
    with held:
        yield lock


def _in_use(folder: Folder) -> SweepError:
    return SweepError(
        f"{folder.path} is in use by another sweep. Wait for it, or name another folder with --out."
    )
