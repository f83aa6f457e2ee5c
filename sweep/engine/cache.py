"""Compiled programs, kept in memory and on disk.

The folder lies inside JAX's compile cache. That one is looked up by the lowered program, so even a
hit costs a second of tracing and lowering. This one is looked up by the source code.

It only saves time, so whatever goes wrong with it, the program is compiled instead.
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
    """One thread builds it, and the others wait for that one."""
    with _guard:
        lock = _locks[key]
    with lock:
        if key not in _built:
            _built[key] = build()
        return _built[key]


def read(key: Any) -> bytes | None:
    """What was written under a key with the same `repr`, by the same source code."""
    with suppress(Exception):
        if inside := folder():
            with ZipFile(inside / _name(key)) as file:  # for its checksum
                return file.read("contents")
    return None


def write(key: Any, contents: bytes) -> None:
    with suppress(OSError):
        if inside := folder():
            inside.mkdir(parents=True, exist_ok=True)
            with ZipFile(inside / _name(key), "w", ZIP_DEFLATED) as file:
                file.writestr("contents", contents)


def folder() -> Path | None:
    """By JAX's settings, which are the environment's until it is imported."""
    if config := getattr(sys.modules.get("jax"), "config", None):
        enabled, inside = config.jax_enable_compilation_cache, config.jax_compilation_cache_dir
    else:
        switch = os.environ.get("JAX_ENABLE_COMPILATION_CACHE", "true")
        enabled = switch.lower() in ("1", "t", "true", "y", "yes", "on")
        inside = os.environ.get("JAX_COMPILATION_CACHE_DIR")
    return Path(inside, "sweep") if enabled and inside and "://" not in inside else None


def _name(key: Any) -> str:
    return hashlib.sha256(repr((key, sys.version, source_digest())).encode()).hexdigest() + ".zip"


@cache
def source_digest() -> str:
    package = Path(__file__).parents[1]
    files = sorted([*package.glob("engine/**/*.py"), *package.glob("models/**/*.py")])
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
