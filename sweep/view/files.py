"""Saving a file, so that a failure leaves an older one as it was."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, with the same suffix. It becomes `path` once it is whole."""
    target = path.resolve()
    staged = target.with_name(f".sweep-{os.getpid()}{path.suffix}")
    try:
        yield staged
        staged.replace(target)
    except OSError as error:
        raise OSError(f"Can't write {path}: {error.strerror or error}.") from error
    finally:
        staged.unlink(missing_ok=True)
