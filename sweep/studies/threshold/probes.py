"""Runs that are simulated only to see whether an event happens, for many combinations at once."""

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

# One line of probes, and what its pattern of outcomes says.

Indices = NDArray[np.intp]

MIN_STEADY = 0.1  # of all the stretches together: a shorter last one may be luck
MAX_ORDERLY = 5  # frayed edges: the first, and two gaps
MAX_MISSED = 0.05  # of a stretch in which the event nearly always happens
MIN_WINDOW = 0.5  # of the way from the first event to the last


class Stretch(NamedTuple):
    """Neighbouring probes, as indices into a trace."""

    first: int
    last: int


@dataclass(frozen=True)
class Trace:
    """The probes of one combination, in order. Negative positions read the grid downward."""

    positions: Indices
    happened: NDArray[np.bool_]
    blur: float  # positions: edges that are no farther apart are one frayed edge
    undecided: bool = False  # whether time ran out on any of them
    settled: frozenset[int] = frozenset()  # positions, without a sign, that time can't change
    failed: frozenset[int] = frozenset()  # and those whose outcome says nothing
    wary: bool = False  # it was erratic before, perhaps at another step
    sparse: bool = False  # probes are costly, so only the edges that are seen are narrowed

    def joined(self, other: "Trace") -> "Trace":
        positions, order = np.unique(np.append(self.positions, other.positions), return_index=True)
        return replace(
            self,
            positions=positions,
            happened=np.append(self.happened, other.happened)[order],
            undecided=self.undecided or other.undecided,
            settled=self.settled | other.settled,
            failed=self.failed | other.failed,
        )

    def facing_the_event(self) -> "Trace":
        """Read from an end at which the event doesn't happen, if there is one."""
        if self.happened[0] and not self.happened[-1]:
            return replace(self, positions=-self.positions[::-1], happened=self.happened[::-1])
        return self

    def only(self, kept: NDArray[np.bool_]) -> "Trace":
        positions, happened = self.positions[kept], self.happened[kept]
        return replace(self, positions=positions, happened=happened, undecided=False)

    @property
    def final(self) -> NDArray[np.bool_]:
        """The probes that would give the same again with more time."""
        return self.happened | np.isin(np.abs(self.positions), list(self.settled))

    @property
    def is_unsettled(self) -> bool:
        """Whether nothing has happened yet, but more time might change that."""
        return self.undecided and not self.happened.any()

    @cached_property
    def edges(self) -> Indices:
        """The probes whose next one has the other outcome."""
        return np.flatnonzero(np.diff(self.happened))

    @cached_property
    def frayed_edges(self) -> list[list[int]]:
        """The edges, in groups that each fit into the blur."""
        groups: list[list[int]] = []
        for edge in self.edges.tolist():
            if not groups or self.positions[edge] - self.positions[groups[-1][0]] > self.blur:
                groups.append([])
            groups[-1].append(edge)
        return groups

    @property
    def is_erratic(self) -> bool:
        """With many edges, or mere specks of the event, more may lie between any two probes."""
        specks = not self.happened[-1] and any(len(it) % 2 == 0 for it in self.frayed_edges)
        return not self.sparse and (self.wary or specks or len(self.frayed_edges) > MAX_ORDERLY)

    @property
    def narrow_gap(self) -> int:
        """The width of the gap before the steady stretch, if it is narrow and far from the rest."""
        if not self.steady:
            return 0
        before = self.positions[self.edges[self.edges < self.steady.first]]
        if len(before) < 3 or before[-1] - before[-3] < self.blur / 2:
            return 0
        return int(width) if (width := before[-1] - before[-2]) <= self.blur else 0

    @property
    def gap(self) -> Stretch | None:
        """The probes that interrupt the event, if they make one solid gap."""
        groups = self.frayed_edges
        if self.happened[0] or [len(each) % 2 for each in groups] not in ([1, 1, 1], [1, 0]):
            return None
        return Stretch(groups[1][0] + 1, groups[-1][-1])

    @cached_property
    def steady(self) -> Stretch | None:
        """The stretch that can be relied on: the one that ends the range, or else a window."""
        bounds = np.flatnonzero(np.diff(self.happened, prepend=False, append=False))
        if not len(bounds):
            return None
        firsts, lasts = bounds[::2], bounds[1::2] - 1
        lengths = self.positions[lasts] - self.positions[firsts]
        one_gap = self.gap or (self.happened[0] and len(self.frayed_edges) <= 2)
        if self.happened[-1] and (lengths[-1] >= MIN_STEADY * self._eventful or one_gap):
            return Stretch(firsts[-1], lasts[-1])
        span = self.positions[lasts[-1]] - self.positions[firsts[0]]
        longest = np.argmax(lengths)
        if self.happened[0] or lengths[longest] < MIN_WINDOW * span:
            return None
        return Stretch(firsts[longest], lasts[longest])

    @property
    def _eventful(self) -> int:
        return np.diff(self.positions)[self.happened[1:] | self.happened[:-1]].sum()

    @property
    def mostly(self) -> int | None:
        """Without a steady stretch, the probe past which failures are rare to the range's end."""
        if self.steady or not self.happened.any():
            return None
        missed = 1 - (1.0 * self.happened[1:] + self.happened[:-1]) / 2
        merit = np.cumsum((np.diff(self.positions) * (MAX_MISSED - missed))[::-1])[::-1]
        first = int(merit.argmax())
        is_long = self.positions[-1] - self.positions[first] >= MIN_WINDOW * self._eventful
        return first if merit[first] > 0 and is_long else None

    @property
    def status(self) -> str:
        deciding = self.positions[: self.edges[0] + 2] if len(self.edges) else self.positions
        if not self.failed.isdisjoint(np.abs(deciding).tolist()):
            return "failed"
        if not len(self.edges):
            return "always" if self.happened[0] else "never"
        if len(self.edges) == 1:
            return "found"
        steady = self.steady
        return "window" if steady and steady.last < len(self.positions) - 1 else "ragged"


# Where to probe next along one line.
#
# An event need not be monotone, so bisection alone would settle on any one of several edges. Two
# edges are followed instead: the first, and the one past which every probe shows the event. Around
# them the probes thin out in proportion to their distance, as stray outcomes do. Each stray that
# turns up moves an edge, and the search goes on from there.

MAX_PIECES = 3  # that a gap is cut into in one round
NEAR_AN_EDGE = np.array([-5, -2, 0, 1, 3, 6])  # positions from the probe before it


class Density(NamedTuple):
    """Two probes may be as far apart as a distance over this."""

    before: float  # the distance from the first edge, before it
    after: float  # from its ends, in the stretch that is called reliable
    between: float  # the width of the band between those


FULL = Density(4, 20, 8)
SECOND_OPINION = Density(1, 4, 2)
ERRATIC = Density(40, 200, 48)


def to_close_first_edge(trace: Trace) -> Indices:
    """The next probes, if all that is wanted is to narrow the first edge as it stands."""
    allowed = np.full(len(trace.positions) - 1, np.inf)
    allowed[trace.edges[:1]] = 1
    return cuts(trace.positions, allowed)


def to_find_first_edge(trace: Trace) -> Indices:
    """The next probes that narrow the first edge, and look for an earlier one."""
    return cuts(trace.positions, _allowed_before(trace, FULL))


def to_find_band(trace: Trace, density: Density = FULL) -> Indices:
    """The next probes for the first edge, the ends of the steady stretch, and what lies between."""
    if not len(edges := trace.edges):
        return edges
    if trace.sparse:
        allowed = np.full(len(trace.positions) - 1, np.inf)
        allowed[edges[[0, -1]]] = 1
        return cuts(trace.positions, allowed)
    if len(usual := cuts(trace.positions, _allowed(trace, density))) or not trace.is_erratic:
        return usual
    return cuts(trace.positions, _allowed(trace, ERRATIC), pieces=ERRATIC.after)


def to_repeat(trace: Trace, scan: Indices) -> Indices:
    """Probes for a second opinion: half of the scan, and some about each narrowed edge."""
    positions = trace.positions
    narrowed = positions[trace.edges][np.diff(positions)[trace.edges] == 1]
    offsets = (0, 1) if trace.sparse else NEAR_AN_EDGE
    near = np.add.outer(narrowed, offsets).clip(positions[0], positions[-1])
    fewer = scan[[0, -1]] if trace.sparse else np.append(scan[::2], scan[-1])
    return np.union1d(fewer if positions[-1] > 0 else -fewer, near)


def _allowed(trace: Trace, density: Density) -> Floats:
    """The greatest width of each gap between two probes."""
    positions, edges, allowed = trace.positions, trace.edges, _allowed_before(trace, density)
    band = positions[edges[-1] + 1] - positions[edges[0]]
    allowed[edges[0] + 1 : edges[-1] + 1] = band / density.between
    if len(trace.frayed_edges) <= 3:
        allowed[edges] = 1
    if steady := trace.steady:
        first, last = steady
        distance = positions[first:last] - positions[first]
        if last < len(allowed):
            distance = np.minimum(distance, positions[last] - positions[first + 1 : last + 1])
        allowed[first:last] = distance / density.after
        allowed[first - 1] = allowed[last : last + 1] = 1
    return allowed


def _allowed_before(trace: Trace, density: Density) -> Floats:
    allowed = np.full(len(trace.positions) - 1, np.inf)
    for edge in trace.edges[:1]:
        allowed[:edge] = (trace.positions[edge] - trace.positions[1 : edge + 1]) / density.before
        allowed[edge] = 1
    return allowed


def cuts(positions: Indices, allowed: Floats, pieces: float = MAX_PIECES) -> Indices:
    """Positions that divide each gap which is wider than it is allowed to be."""
    widths = np.diff(positions)
    counts = np.minimum(np.ceil(widths / np.maximum(np.floor(allowed), 1)), pieces).astype(int)
    new = [
        positions[gap] + widths[gap] * np.arange(1, counts[gap]) // counts[gap]
        for gap in np.flatnonzero(counts > 1)
    ]
    return np.concatenate([np.empty(0, np.intp), *new])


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
            traces[row] = replace(trace, sparse=not self.grid.settings.seeks_strays)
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
