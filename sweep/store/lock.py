"""Taking a folder for a sweep, without harm to whatever it already holds."""

import glob
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from sweep.errors import InputError, SweepError
from sweep.plan import Sweep
from sweep.store.folder import Folder
from sweep.store.manifest import Manifest, read_manifest, write_manifest


@contextmanager
def locked_for(
    folder: Folder,
    sweep: Sweep,
    *,
    overwrite: bool,
    may_move: bool,
    warn: Callable[[str], None],
    clash: str,
) -> Iterator[Manifest]:
    """Hold the folder's lock, with a manifest in place that covers `sweep`."""
    if not overwrite:
        _make_way(folder, sweep, may_move, warn, clash)
    with _locked(folder):
        stored = _stored_manifest(folder)
        if overwrite or stored is None:
            if stored:
                folder.remove_results(stored.tables, stored.sweep.model.spec)
            stored = Manifest.empty(sweep)
        elif stored.differences(sweep):  # another process came between
            raise _in_use(folder)
        manifest = stored.including(sweep)
        try:
            write_manifest(folder, manifest)
            yield manifest
        finally:
            folder.clear_staging()


def _make_way(
    folder: Folder, sweep: Sweep, may_move: bool, warn: Callable[[str], None], clash: str
) -> None:
    with _locked(folder) as lock:
        stored = _stored_manifest(folder)
        if not stored or not (reasons := "; ".join(stored.differences(sweep)) or clash):
            return
        if not (folder.shards() or any(folder.table(name).exists() for name in stored.tables)):
            write_manifest(folder, Manifest.empty(sweep).including(sweep))
            return
        if not may_move:
            raise InputError(
                f"{folder.path} holds runs that can't be compared with these: {reasons}. "
                "Choose another --out, or add --overwrite to delete them."
            )
        names = (folder.path.with_name(f"{folder.path.name}.{number}") for number in count(1))
        aside = next(name for name in names if not os.path.lexists(name))
        if os.name == "nt":  # it moves no folder with an open file: ours, or another sweep's
            lock.release()
        folder.path.rename(aside)
    warn(f"Moved the earlier results to {aside}, as {reasons}.")


def moved_aside(path: Path) -> list[Path]:
    """The folders that may once have had this name."""
    named = path.parent.glob(f"{glob.escape(path.name)}.*")
    return sorted(each for each in named if each.stem == path.name and each.suffix[1:].isdigit())


def _stored_manifest(folder: Folder) -> Manifest | None:
    if folder.manifest.exists():
        return read_manifest(folder)
    if folder.path.is_file():
        raise InputError(f"{folder.path} is a file. Name a folder with --out.")
    if folder.path.exists() and (strangers := folder.strangers()):
        raise InputError(
            f"{folder.path} holds other things, such as {strangers[0]}, and is not a results "
            "folder. Name a new or empty folder with --out."
        )
    return None


@contextmanager
def _locked(folder: Folder) -> Iterator[BaseFileLock]:
    _stored_manifest(folder)  # not even a lock is put into someone else's folder
    folder.path.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder.lock, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise _in_use(folder) from None
    try:
        yield lock
    finally:
        lock.release()


def _in_use(folder: Folder) -> SweepError:
    return SweepError(
        f"{folder.path} is in use by another sweep. Wait for it, or name another folder with --out."
    )
