"""A run as a function of time, from samples that may still be arriving.

The model computes dense rows between the samples (`Drawing.resample`), a block at a time and only
when that block is watched. Between those rows the columns are interpolated linearly.
"""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from sweep.models.backend import Columns, Floats
from sweep.models.scene import Drawing, finite_rows

_BLOCK = 256  # intervals: resampling takes about as long for these as for one


class Playback:
    def __init__(self, drawing: Drawing, chunks: Iterable[Columns]) -> None:
        self.drawing = drawing
        self._chunks = iter(chunks)
        self.samples = next(self._chunks)
        self._next_chunk = next(self._chunks, None)
        self._dense_block = lru_cache(maxsize=4)(self._resample_block)

    @property
    def end(self) -> float:
        """The time of the last sample so far."""
        return float(self.samples["t"][-1])

    @property
    def complete(self) -> bool:
        return self._next_chunk is None

    def load_until(self, time: float) -> None:
        """Take chunks of samples until one lies beyond `time`, or there are no more."""
        chunks = [self.samples]
        while self._next_chunk is not None and chunks[-1]["t"][-1] <= time:
            chunks.append(self._next_chunk)
            self._next_chunk = next(self._chunks, None)
        if len(chunks) > 1:
            self.samples = {
                name: np.concatenate([chunk[name] for chunk in chunks]) for name in self.samples
            }

    def at(self, times: Floats) -> Columns:
        """The trajectory's columns at these times. Before and after the run, it stands still."""
        self.load_until(times.max())
        times = times.clip(0, self.end)
        sampled = self.samples["t"]
        blocks = np.searchsorted(sampled[1:-1], times, side="right") // _BLOCK
        columns = {name: np.empty(len(times)) for name in self.samples}
        for block in np.unique(blocks).tolist():
            dense, rows = self._dense_block(block), blocks == block
            for name, column in columns.items():
                column[rows] = np.interp(times[rows], dense["t"], dense[name])
        return columns

    def readouts(self, time: float) -> list[str]:
        now = self.at(np.array([time]))
        return [each.template.format(each.read(now)[0]) for each in self.drawing.readouts]

    def _resample_block(self, block: int) -> Columns:
        rows = slice(block * _BLOCK, (block + 1) * _BLOCK + 1)
        while len(self.samples["t"]) < rows.stop and not self.complete:
            self.load_until(self.end)
        sparse = {name: column[rows] for name, column in self.samples.items()}
        with np.errstate(all="ignore"):  # a run that is about to diverge may overflow
            return finite_rows(self.drawing.resample(sparse))
