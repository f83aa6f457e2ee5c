"""A search is repeatable, so one that was stopped goes on from its finished rounds on disk."""

import hashlib
import io
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import pandas as pd


def remembered(
    folder: Path, asked: Iterable[object], compute: Callable[[], pd.DataFrame]
) -> pd.DataFrame:
    """`asked` is all that the answer depends on: arrays, and things with a whole `repr`."""
    parts = (it.tobytes() if isinstance(it, np.ndarray) else repr(it).encode() for it in asked)
    path = folder / f"{hashlib.sha256(b'|'.join(parts)).hexdigest()}.parquet"
    if not path.exists():
        table, staged = compute(), path.with_suffix(".part")
        folder.mkdir(parents=True, exist_ok=True)
        staged.write_bytes(table.to_parquet())
        staged.replace(path)
    return pd.read_parquet(io.BytesIO(path.read_bytes()))
