"""The caches of compiled programs, in memory and on disk. An error on disk counts as a miss.

JAX's compilation cache is keyed by the lowered program, so even a hit costs a second of tracing.
This cache lies in a subfolder of JAX's, and is keyed by a digest of sweep's source code instead.
"""

import hashlib
import os
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar
from zipfile import ZIP_DEFLATED, ZipFile

Built = TypeVar("Built")

_built: dict[Hashable, Any] = {}
_locks: defaultdict[Hashable, threading.Lock] = defaultdict(threading.Lock)
_guard = threading.Lock()


def once(key: Hashable, build: Callable[[], Built]) -> Built:
    """`build()`, memoized under a key. One thread calls it, and the others wait."""
    with _guard:
        lock = _locks[key]
    with lock:
        if key not in _built:
            _built[key] = build()
        return _built[key]


def read(key: Any) -> bytes | None:
    """The bytes that this version of the source wrote under a key of the same `repr`, if any."""
    with suppress(Exception):
        if directory := folder():
            with ZipFile(directory / _name(key)) as file:  # a zip file has a checksum
                return file.read("contents")
    return None


def write(key: Any, contents: bytes) -> None:
    with suppress(OSError):
        if directory := folder():
            directory.mkdir(parents=True, exist_ok=True)
            with ZipFile(directory / _name(key), "w", ZIP_DEFLATED) as file:
                file.writestr("contents", contents)


def folder() -> Path | None:
    """The cache's folder, by JAX's config or, before JAX is imported, by the environment."""
    if config := getattr(sys.modules.get("jax"), "config", None):
        enabled, root = config.jax_enable_compilation_cache, config.jax_compilation_cache_dir
    else:
        switch = os.environ.get("JAX_ENABLE_COMPILATION_CACHE", "true")
        enabled = switch.lower() in ("1", "t", "true", "y", "yes", "on")
        root = os.environ.get("JAX_COMPILATION_CACHE_DIR")
    return Path(root, "sweep") if enabled and root and "://" not in root else None


def _name(key: Any) -> str:
    return hashlib.sha256(repr((key, sys.version, source_digest())).encode()).hexdigest() + ".zip"


@cache
def source_digest() -> str:
    """A hash of all the code that a compiled program can depend on."""
    package = Path(__file__).parents[1]
    files = sorted([*package.glob("engine/**/*.py"), *package.glob("models/**/*.py")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
