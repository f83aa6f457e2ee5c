"""One line of probes, and what its pattern of outcomes says."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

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
