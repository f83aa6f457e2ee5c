"""Runs that are simulated only to see whether an event happens, for many combinations at once."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from sweep.plan import Sweep
from sweep.plan.points import ROWS_PER_BATCH
from sweep.studies.evaluate import Evaluator
from sweep.studies.soundness import unhealthy, with_role
from sweep.studies.threshold.grid import SearchGrid
from sweep.studies.threshold.trace import Indices, Trace

Traces = dict[int, Trace]  # by combination


@dataclass
class Tally:
    probes: int = 0
    unsound: int = 0
    events: set[str] = field(default_factory=set)  # that any probe showed


@dataclass(frozen=True)
class Prober:
    evaluator: Evaluator
    combinations: pd.DataFrame  # every parameter but `along`, and `dt`
    along: str
    event: str
    grid: SearchGrid
    activity: str = "Searching"
    tally: Tally = field(default_factory=Tally)

    @property
    def sweep(self) -> Sweep:
        return self.evaluator.sweep

    def at_half_the_step(self) -> "Prober":
        halved = self.combinations.assign(dt=self.combinations["dt"] / 2)
        return replace(self, combinations=halved, activity="Half the step")

    def for_twice_as_long(self) -> "Prober":
        longer = self.evaluator.with_settings(duration=2 * self.sweep.settings.duration)
        return replace(self, evaluator=longer, activity="More time")

    def probe(self, asked: dict[int, Indices]) -> Traces:
        """One round: these positions of these combinations."""
        if not asked:
            return {}
        counts = [len(positions) for positions in asked.values()]
        owners = np.repeat(list(asked), counts)
        values = self.grid.values[np.abs(np.concatenate(list(asked.values())))]
        self.evaluator.observer.begin(f"{self.activity}: {len(values):,} runs", len(values))
        parts = (slice(at, at + ROWS_PER_BATCH) for at in range(0, len(values), ROWS_PER_BATCH))
        seen = np.concatenate([self._see(owners[part], values[part]) for part in parts])
        traces = {}
        for row, own in zip(asked, np.split(seen, np.cumsum(counts)[:-1]), strict=True):
            happened, undecided, *flags = own.T
            settled, failed = (frozenset(np.abs(asked[row][each]).tolist()) for each in flags)
            late = bool(undecided.any())
            trace = Trace(asked[row], happened, self.grid.blur, late, settled, failed)
            traces[row] = replace(trace, sparse=not self.grid.scrutiny.seeks_strays)
        return traces

    def scan(self) -> Traces:
        return self.probe(dict.fromkeys(self.combinations.index, self.grid.scan))

    def refine(self, traces: Traces, wanted: Callable[[Trace], Indices]) -> Traces:
        """Probe in rounds until no trace wants more."""
        traces, changed = dict(traces), list(traces)
        while asked := {row: more for row in changed if len(more := wanted(traces[row]))}:
            traces |= {row: traces[row].joined(new) for row, new in self.probe(asked).items()}
            changed = list(asked)
        return traces

    def _see(self, owners: Indices, values: np.ndarray) -> np.ndarray:
        """For each probe, whether the event happened, time ran out, it settled and it failed."""
        rows = self.combinations.loc[owners].assign(**{self.along: values})
        summary = self.evaluator.summaries(rows, until=self.event)
        self.tally.probes += len(rows)
        spec = self.sweep.model.spec
        failed, undecided = (with_role(summary, spec, role) for role in ("failed", "undecided"))
        self.tally.unsound += int((failed | unhealthy(summary, spec)).sum())
        alike = spec.events if any(it.name == self.event for it in spec.events) else spec.endings
        self.tally.events |= {each.name for each in alike if summary[each.name].any()}
        return np.column_stack([summary[self.event], undecided, summary["settled"], failed])
