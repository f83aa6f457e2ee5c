"""Bracket the values at which an event starts and stops, by multisection on a grid.

A *probe* is a run that only tells whether the event happens. An *edge* lies between neighbouring
probes with different outcomes. Bisection would find any one edge, but there may be several, and
isolated outcomes (*strays*) near them. The *reliable stretch* is the range of values in which every
probe shows the event. With x for a probe that shows it:

    .       .     .   . . ..xxx x xx.. .  . ..xxx x x  x   x    x      x        x
                            ^threshold        ^the reliable stretch starts
                                    ^a gap

After a coarse scan, each round gives every interval between two probes a maximum width, and
subdivides the intervals that exceed it. The maximum is one grid step at the first edge and at the
ends of the reliable stretch. It grows with the distance from these edges, since strays get rarer. A
stray that turns up moves an edge, and the search goes on until no interval is too wide. Each
round simulates the new probes of all combinations together.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sweep.models.backend import Floats
from sweep.plan import Sweep
from sweep.plan.points import ROWS_PER_BATCH
from sweep.studies.evaluate import Evaluator
from sweep.studies.soundness import unhealthy, with_role
from sweep.studies.threshold.question import SearchGrid

Indices = NDArray[np.intp]

MIN_RELIABLE = 0.1  # a last stretch with less than this share of all the events may be luck
MIN_WINDOW = 0.5  # the share of the span of all the events that an inner stretch has to cover
MAX_MISSED = 0.05  # the share of misses in a stretch in which the event nearly always happens
MAX_CLUSTERS = 5  # of edges, enough for the threshold and two gaps. More make a trace erratic
MAX_PIECES = 3  # one round divides an interval into no more parts than this


class Density(NamedTuple):
    """The density of probes in each region. Their maximum spacing is a length over its density."""

    before: float  # before the first edge. The length is the distance to that edge
    between: float  # between the first edge and the last. The length is that of this region
    within: float  # in the reliable stretch. The length is the distance to its nearest edge


USUAL = Density(4, 8, 20)
REPEATED = Density(1, 2, 4)  # for a search at a finer step, which starts from known edges
ERRATIC = Density(40, 48, 200)  # see `Trace.is_erratic`


class Stretch(NamedTuple):
    """Consecutive probes, as indices into a trace."""

    first: int
    last: int


@dataclass(frozen=True)
class Trace:
    """The probes of one combination and their outcomes, sorted by position.

    A position is an index into the grid. If the event happens below its threshold, the positions
    are negated, so that in every trace they rise towards the event.
    """

    positions: Indices
    happened: NDArray[np.bool_]
    cluster_width: float  # in positions
    undecided: bool = False  # time ran out on some probe
    settled: frozenset[int] = frozenset()  # unsigned positions that a longer run can't change
    failed: frozenset[int] = frozenset()  # unsigned positions whose runs failed
    sparse: bool = False  # as in `SearchSettings`
    was_erratic: bool = False  # the trace at a coarser time step was erratic

    def joined(self, other: "Trace") -> "Trace":
        """The probes of both traces. Where both have a position, this one's outcome is kept."""
        positions, order = np.unique(np.append(self.positions, other.positions), return_index=True)
        return replace(
            self,
            positions=positions,
            happened=np.append(self.happened, other.happened)[order],
            undecided=self.undecided or other.undecided,
            settled=self.settled | other.settled,
            failed=self.failed | other.failed,
        )

    def oriented(self) -> "Trace":
        """The trace, reversed if the event happens at the low end of the range only."""
        if self.happened[0] and not self.happened[-1]:
            return replace(self, positions=-self.positions[::-1], happened=self.happened[::-1])
        return self

    @property
    def direction(self) -> int:
        """1 if the trace reads the grid upward, and -1 if downward."""
        return 1 if self.positions[-1] > 0 else -1

    @cached_property
    def edges(self) -> Indices:
        """The index of the probe before each edge, which is also that of the edge's interval."""
        return np.flatnonzero(np.diff(self.happened))

    @cached_property
    def clusters(self) -> list[list[int]]:
        """The edges, in groups of close neighbours. A group of odd size changes the outcome."""
        groups: list[list[int]] = []
        positions = self.positions
        for edge in self.edges.tolist():
            if not groups or positions[edge] - positions[groups[-1][0]] > self.cluster_width:
                groups.append([])
            groups[-1].append(edge)
        return groups

    @property
    def is_erratic(self) -> bool:
        """Whether edges are so many, or events so isolated, that any interval may hide more."""
        strays = not self.happened[-1] and any(len(it) % 2 == 0 for it in self.clusters)
        return not self.sparse and (self.was_erratic or strays or len(self.clusters) > MAX_CLUSTERS)

    @property
    def gap(self) -> Stretch | None:
        """The probes that interrupt the event, if they make one solid gap."""
        groups = self.clusters
        if self.happened[0] or [len(each) % 2 for each in groups] not in ([1, 1, 1], [1, 0]):
            return None
        return Stretch(groups[1][0] + 1, groups[-1][-1])

    @cached_property
    def reliable(self) -> Stretch | None:
        """The reliable stretch: the events that end the range, or else a long run inside it."""
        if not (found := stretches(self.happened)):
            return None
        lengths = [self.positions[last] - self.positions[first] for first, last in found]
        one_gap = self.gap or (self.happened[0] and len(self.clusters) <= 2)
        if self.happened[-1] and (lengths[-1] >= MIN_RELIABLE * self._event_length or one_gap):
            return found[-1]
        span = self.positions[found[-1].last] - self.positions[found[0].first]
        if self.happened[0] or max(lengths) < MIN_WINDOW * span:
            return None
        return found[np.argmax(lengths)]

    @property
    def mostly(self) -> int | None:
        """If no stretch is reliable, the probe past which misses are rare to the range's end."""
        if self.reliable or not self.happened.any():
            return None
        # Take the suffix whose misses, by length, are furthest under their allowance.
        missed = 1 - (1.0 * self.happened[1:] + self.happened[:-1]) / 2
        merit = np.cumsum((np.diff(self.positions) * (MAX_MISSED - missed))[::-1])[::-1]
        first = int(merit.argmax())
        is_long = self.positions[-1] - self.positions[first] >= MIN_WINDOW * self._event_length
        return first if merit[first] > 0 and is_long else None

    @property
    def status(self) -> str:
        """One of `table.STATUSES`. A failed run counts only if it could hide the first edge."""
        deciding = self.positions[: self.edges[0] + 2] if len(self.edges) else self.positions
        if not self.failed.isdisjoint(np.abs(deciding).tolist()):
            return "failed"
        if not len(self.edges):
            return "always" if self.happened[0] else "never"
        if len(self.edges) == 1:
            return "found"
        stops = self.reliable and self.reliable.last < len(self.positions) - 1
        return "window" if stops else "ragged"

    @property
    def _event_length(self) -> int:
        """The total width of the intervals that have the event at either end."""
        return np.diff(self.positions)[self.happened[1:] | self.happened[:-1]].sum()


Traces = dict[int, Trace]  # by the index of their combination


@dataclass
class Tally:
    """Totals over all the probes of a search."""

    probes: int = 0
    unsound: int = 0  # probes that failed, or whose numerical error is too large
    events: set[str] = field(default_factory=set)  # the events that any probe showed


@dataclass(frozen=True)
class Prober:
    """Simulates probes for many combinations at once."""

    evaluator: Evaluator
    combinations: pd.DataFrame  # with columns for `dt` and for every parameter but `along`
    along: str
    event: str
    grid: SearchGrid
    activity: str = "Searching"  # for the progress bar
    tally: Tally = field(default_factory=Tally)

    @property
    def sweep(self) -> Sweep:
        return self.evaluator.sweep

    @property
    def is_terminal(self) -> bool:
        """Whether the event is one that ends most runs, such as the fall."""
        return any(each.name == self.event for each in self.sweep.model.spec.terminal_events)

    def rows(self, values: "pd.Series[float]") -> pd.DataFrame:
        """The parameters of a run at each value of `along`. The index gives the combinations."""
        return self.combinations.loc[values.index].assign(**{self.along: values.to_numpy()})

    def scan(self) -> Traces:
        return self.probe(dict.fromkeys(self.combinations.index, self.grid.scan))

    def refine(self, traces: Traces, next_probes: Callable[[Trace], Indices]) -> Traces:
        """Probe in rounds, until `next_probes` asks for no more in any trace."""
        traces, changed = dict(traces), list(traces)
        while asked := {row: more for row in changed if len(more := next_probes(traces[row]))}:
            traces |= {row: traces[row].joined(new) for row, new in self.probe(asked).items()}
            changed = list(asked)
        return traces

    def find_edges(self, scanned: Traces) -> Traces:
        """The whole search, from a scan of each combination."""
        return self.refine({row: it.oriented() for row, it in scanned.items()}, to_find_edges)

    def probe(self, asked: dict[int, Indices]) -> Traces:
        """Simulate one round. `asked` holds the positions to probe for each combination."""
        if not asked:
            return {}
        grid, counts = self.grid, [len(positions) for positions in asked.values()]
        everywhere = np.concatenate(list(asked.values()))
        values = pd.Series(grid.values[np.abs(everywhere)], np.repeat(list(asked), counts))
        self.evaluator.observer.begin(f"{self.activity}: {len(values):,} runs", len(values))
        starts = range(0, len(values), ROWS_PER_BATCH)
        seen = np.concatenate([self._run(values.iloc[at : at + ROWS_PER_BATCH]) for at in starts])
        traces, width, sparse = {}, grid.cluster_width, grid.settings.sparse
        for row, outcomes in zip(asked, np.split(seen, np.cumsum(counts)[:-1]), strict=True):
            happened, late, *flags = outcomes.T
            settled, failed = (frozenset(np.abs(asked[row][each]).tolist()) for each in flags)
            traces[row] = Trace(asked[row], happened, width, late.any(), settled, failed, sparse)
        return traces

    def _run(self, values: "pd.Series[float]") -> np.ndarray:
        """Simulate probes. Returns four boolean columns: happened, undecided, settled, failed."""
        summary = self.evaluator.summaries(self.rows(values), until=self.event)
        spec = self.sweep.model.spec
        failed, undecided = (with_role(summary, spec, role) for role in ("failed", "undecided"))
        same_kind = spec.terminal_events if self.is_terminal else spec.events
        self.tally.probes += len(values)
        self.tally.unsound += int((failed | unhealthy(summary, spec)).sum())
        self.tally.events |= {each.name for each in same_kind if summary[each.name].any()}
        return np.column_stack([summary[self.event], undecided, summary["settled"], failed])


def to_find_edges(trace: Trace, density: Density = USUAL) -> Indices:
    """The next probes for the first edge, the reliable stretch, and the band between them."""
    if not len(edges := trace.edges):
        return edges
    if trace.sparse:
        return subdivide(trace.positions, _widths_at(trace, edges[[0, -1]]))
    if len(usual := subdivide(trace.positions, _widths(trace, density))) or not trace.is_erratic:
        return usual
    return subdivide(trace.positions, _widths(trace, ERRATIC), pieces=ERRATIC.within)


def to_find_first_edge(trace: Trace) -> Indices:
    """The next probes that bracket the first edge, and look for an earlier one."""
    return subdivide(trace.positions, _widths_before(trace, USUAL))


def to_bracket_first_edge(trace: Trace) -> Indices:
    """The next probes that bracket the first edge, and do no more."""
    return subdivide(trace.positions, _widths_at(trace, trace.edges[:1]))


def subdivide(positions: Indices, allowed: Floats, pieces: float = MAX_PIECES) -> Indices:
    """New positions that divide evenly each interval that is wider than allowed."""
    widths = np.diff(positions)
    counts = np.minimum(np.ceil(widths / np.maximum(np.floor(allowed), 1)), pieces).astype(int)
    new = [
        positions[at] + widths[at] * np.arange(1, counts[at]) // counts[at]
        for at in np.flatnonzero(counts > 1)
    ]
    return np.concatenate([np.empty(0, np.intp), *new])


def stretches(mask: NDArray[np.bool_]) -> list[Stretch]:
    """The runs of consecutive true values."""
    bounds = np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
    return [Stretch(first, stop - 1) for first, stop in bounds.tolist()]


def _widths_at(trace: Trace, edges: Indices) -> Floats:
    """The maximum width of each interval: 1 at these edges, and no limit elsewhere."""
    allowed = np.full(len(trace.positions) - 1, np.inf)
    allowed[edges] = 1
    return allowed


def _widths_before(trace: Trace, density: Density) -> Floats:
    """The maximum width of each interval up to the first edge, and no limit past it."""
    allowed = _widths_at(trace, trace.edges[:1])
    for edge in trace.edges[:1]:
        allowed[:edge] = (trace.positions[edge] - trace.positions[1 : edge + 1]) / density.before
    return allowed


def _widths(trace: Trace, density: Density) -> Floats:
    """The maximum width of each interval, in all three regions of `Density`."""
    positions, edges, allowed = trace.positions, trace.edges, _widths_before(trace, density)
    band = positions[edges[-1] + 1] - positions[edges[0]]
    allowed[edges[0] + 1 : edges[-1] + 1] = band / density.between
    if len(trace.clusters) <= 3:  # one gap at most, whose ends are reported
        allowed[edges] = 1
    if trace.reliable:
        first, last = trace.reliable
        distance = positions[first:last] - positions[first]
        if last < len(allowed):
            distance = np.minimum(distance, positions[last] - positions[first + 1 : last + 1])
        allowed[first:last] = distance / density.within
        allowed[first - 1] = allowed[last : last + 1] = 1
    return allowed
