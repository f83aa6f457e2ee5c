"""Choosing the folder for a sweep's results, and locking it without harm to what it holds."""

import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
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
from sweep.store.answers import (
    kept_answers,
    remove_answers,
    require_unedited,
    settle,
    unkept_answers,
)
from sweep.store.folder import Folder
from sweep.store.manifest import Manifest, read_manifest, write_manifest
from sweep.store.results import Results
from sweep.store.tables import snapshot_bytes, snapshot_times
from sweep.store.writer import Writer

COMPRESSED = 0.8  # an upper estimate of the samples' size on disk over their size in memory
BYTES_PER_RUN = 100  # its summary, which is stored twice
_FIX = "Fix that, or name another folder with --out."


@dataclass(frozen=True)
class Destination:
    """A results folder, and what to do if it holds runs that can't be compared with new ones."""

    path: Path
    movable: bool  # rename such a folder to NAME.1; otherwise the sweep is refused
    overwrite: bool = False  # delete all stored runs instead
    inputs: tuple[Path, ...] = ()  # files that are being read, and so are never moved or deleted

    @classmethod
    def of(cls, sweep: Sweep, out: Path | str | None, overwrite: bool = False) -> "Destination":
        path = typed_path(Path("results", sweep.name) if out is None else out)
        return cls(path, out is None, overwrite, sweep.files)

    def protecting(self, file: Path | None) -> "Destination":
        """This destination with one more input."""
        return replace(self, inputs=(*self.inputs, file)) if file else self

    def with_stored_values(self, sweep: Sweep) -> Sweep:
        """The sweep, with the folder's own numbers for those that differ by rounding alone."""
        with suppress(SweepError, OSError):  # a new folder, or one that `open` repairs or refuses
            stored = Results(self.path)
            if not (self.overwrite or stored.manifest.differences(sweep)):
                return replace(sweep, points=stored.with_stored_values(sweep.points))
        return sweep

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

    def require_usable(self, sweep: Sweep) -> None:
        """Refuse a folder before slow work, which may still change the sweep's duration."""
        folder, whole = Folder(self.path), self.path.absolute()
        with self._explaining(_FIX):
            stored = _stored_manifest(folder)
            TemporaryFile(dir=next(it for it in (whole, *whole.parents) if it.exists())).close()
            if stored:
                times = {it: getattr(stored.settings, it) for it in ("duration", "sample_rate")}
                with _locked(folder):
                    self._reasons_to_replace(folder, sweep.with_settings(**times))

    @contextmanager
    def open(self, sweep: Sweep, observer: Observer) -> Iterator[Writer]:
        """Lock and repair the folder, and update runs.parquet on exit, even after an error."""
        folder = Folder(self.path)
        with self._explaining(_FIX), _locked(folder) as lock:
            if reasons := self._reasons_to_replace(folder, sweep):
                if self.overwrite:
                    _remove_results(folder)
                    write_manifest(folder, Manifest.of(sweep))
                else:
                    self._move_aside(lock, reasons, observer, successor=False)
        writing = self._writing(folder, sweep, observer, how_to_resume(self.overwrite))
        with self._explaining(_FIX), _locked(folder), writing as writer:
            yield writer

    @contextmanager
    def open_for_search(self, command: str, sweep: Sweep, observer: Observer) -> Iterator[Writer]:
        """`open`, but the stored results are moved or deleted only once the new answer is whole."""
        folder, remedy = Folder(self.path), how_to_resume(overwrite=False)
        with self._explaining(_FIX), _locked(folder) as lock, ExitStack() as on_exit:
            if not (reasons := self._reasons_to_replace(folder, sweep)):
                with self._writing(folder, sweep, observer, remedy) as writer:
                    require_unedited(folder, command)
                    yield writer
                return
            on_exit.callback(shutil.rmtree, folder.next, ignore_errors=True)
            folder.next.mkdir()
            with self._writing(Folder(folder.next), sweep, observer, remedy) as writer:
                yield writer
            if writer.has_published and self.overwrite:
                folder.next.rename(folder.ready)
                _finish_overwriting(folder)
            elif writer.has_published:
                self._move_aside(lock, reasons, observer, successor=True)

    @contextmanager
    def _writing(
        self, folder: Folder, sweep: Sweep, observer: Observer, remedy: str
    ) -> Iterator[Writer]:
        stored = _stored_manifest(folder)
        if stored and stored.differences(sweep):  # another process took it between our two locks
            raise _in_use(folder)
        manifest = stored.including(sweep) if stored else Manifest.of(sweep)
        with ExitStack() as on_exit:
            on_exit.callback(shutil.rmtree, folder.staging, ignore_errors=True)
            write_manifest(folder, manifest)
            on_exit.enter_context(self._explaining(remedy))
            writer = Writer(folder, manifest, Folder(self.path).checkpoints)
            writer.repair(observer.warn)
            on_exit.callback(writer.update_index)
            yield writer

    @contextmanager
    def _explaining(self, remedy: str) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            raise
        except InterruptedSweepError as error:
            raise SweepError(f"{error} {remedy}") from error
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else error
            raise SweepError(f"Can't write to {self.path}: {cause}. {remedy}") from error

    def _reasons_to_replace(self, folder: Folder, sweep: Sweep) -> str:
        """Why the stored results must make way, if they must. Raises if they may not."""
        if not (stored := _stored_manifest(folder)):
            return ""
        reasons = "--overwrite" if self.overwrite else "; ".join(stored.differences(sweep))
        if not reasons:
            return ""
        answers = [*kept_answers(folder), *unkept_answers(folder, stored)]
        if not (self.overwrite or answers or folder.shards()):
            write_manifest(folder, Manifest.of(sweep))  # nothing to lose
            return ""
        files = [at / name for it in answers for name in it.files for at in (it.path, self.path)]
        places = {each.resolve() for each in (files if self.overwrite else [self.path])}
        for file in self.inputs:
            if places & {file.resolve(), *file.resolve().parents}:
                raise InputError(
                    f"{file} is an input, so the results in {self.path} can't make way for new "
                    f"ones ({reasons}). Name another folder with --out."
                )
        if not (self.overwrite or self.movable):
            raise InputError(
                f"{self.path} holds runs that can't be compared with these: {reasons}. "
                "Choose another --out, or add --overwrite to delete them."
            )
        return reasons

    def _move_aside(
        self, lock: BaseFileLock, reasons: str, observer: Observer, successor: bool
    ) -> None:
        names = (self.path.with_name(f"{self.path.name}.{number}") for number in count(1))
        aside = next(name for name in names if not os.path.lexists(name))
        if os.name == "nt":  # Windows can't move a folder while its lock file is open
            lock.release()
        self.path.rename(aside)
        if successor:
            shutil.move(Folder(aside).next, self.path)
        observer.warn(f"Moved the earlier results to {aside}, as {reasons}.")


def _remove_results(folder: Folder) -> None:
    stored = read_manifest(folder)
    remove_answers(folder)
    folder.remove_results(stored.tables, stored.spec)


def _finish_overwriting(folder: Folder) -> None:
    """Replace the results by those in `folder.ready`, which readers use until this is done."""
    _remove_results(folder)
    for file in sorted(filter(Path.is_file, folder.ready.rglob("*"))):
        target = folder.path / file.relative_to(folder.ready)
        target.parent.mkdir(parents=True, exist_ok=True)
        with folder.atomic_write(target) as staged:
            shutil.copy2(file, staged)
    shutil.rmtree(folder.ready.rename(folder.next))
    shutil.rmtree(folder.staging)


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
        shutil.rmtree(folder.next, ignore_errors=True)  # these three are left by a kill
        settle(folder)
        if folder.ready.exists():
            _finish_overwriting(folder)
        yield lock


def _in_use(folder: Folder) -> SweepError:
    return SweepError(
        f"{folder.path} is in use by another sweep. Wait for it, or name another folder with --out."
    )
