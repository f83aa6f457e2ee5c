"""Moves designs inside the limits on their bodies, by building them and with no run.

The best design usually lies on such a limit, where about half of a search's children would be
ruled out. So each is projected onto the limits instead (gradient-based repair). The slopes are
taken once, at a design nearby, and serve every step, as in the chord method.
"""

from dataclasses import dataclass

import numpy as np

from sweep.models.backend import Floats
from sweep.studies.optimize.scorer import Scorer

# The share of the margins that each step aims for. The last serve where margins don't fit.
AIMS = (1, 1, 1, 0, 0)
SWEEPS = 12  # of the projections onto each limit in turn
ROUNDING = 1e-12  # a smaller excess is rounding error


@dataclass(frozen=True)
class Repair:
    """A linear model of each limit's `excess` around one design."""

    scorer: Scorer
    slopes: Floats  # by limit and variable, with each variable's range as its unit
    margins: Floats  # by how much each excess is greater at the design's worst neighbour

    @classmethod
    def around(cls, design: Floats, scorer: Scorer) -> "Repair":
        variables, count = scorer.question.variables, len(scorer.question.limits)
        steps, slopes = variables.small_steps, np.zeros((count, len(design)))
        if not count:
            return cls(scorer, slopes, np.zeros(0))
        own, *others = _excess(np.vstack([design, variables.neighbours(design, steps)]), scorer)
        lower, higher = np.reshape(others, (2, -1, count)) - own
        # Central differences, or one-sided ones beside a design that can't be made.
        change = np.nan_to_num((np.fmax(higher, -lower) + np.fmin(higher, -lower)) / 2)
        slopes[:, steps > 0] = change.T * variables.range[steps > 0] / steps[steps > 0]
        rises = np.nan_to_num(np.fmax(lower, higher))[variables.tolerances[steps > 0] > 0]
        return cls(scorer, slopes, rises.max(axis=0, initial=0))

    def __call__(self, designs: Floats) -> Floats:
        """These designs, each moved the least that lets it and its neighbours meet the limits.

        One that can't be made, or that the slopes don't suit, may still miss them.
        """
        if not (self.slopes.any() and len(designs)):
            return designs
        excess = np.full((len(designs), len(self.margins)), np.nan)
        designs, has_moved = designs.copy(), np.ones(len(designs), bool)
        for aim in AIMS:
            if has_moved.any():
                excess[has_moved] = _excess(designs[has_moved], self.scorer)
            moved = self._projected(designs, np.nan_to_num(excess + aim * self.margins))
            designs, has_moved = moved, (moved != designs).any(axis=1)
        return designs

    def _projected(self, designs: Floats, excess: Floats) -> Floats:
        """The nearest designs within the bounds that have no excess, by the linear model."""
        variables = self.scorer.question.variables
        low, high = ((end - designs) / variables.range for end in (variables.low, variables.high))
        shift = np.zeros_like(designs)
        for _ in range(SWEEPS):
            for slope, before in zip(self.slopes, excess.T, strict=True):
                left = before + shift @ slope
                down = -slope * np.where(slope > 0, shift > low, shift < high)
                length = (left > ROUNDING) * left / np.maximum((down**2).sum(axis=1), ROUNDING)
                shift = (shift + length[:, None] * down).clip(low, high)
        # Rounded away from where they were, so that rounding doesn't undo the move.
        steps = np.ceil(abs(shift) * variables.range / variables.resolution - 1e-9)
        moved = variables.snapped(designs + np.sign(shift) * steps * variables.resolution)
        return np.where(steps > 0, moved, designs)


def _excess(designs: Floats, scorer: Scorer) -> Floats:
    """The excess by design and limit, or NaN for a design that can't be made."""
    table = scorer.body_columns(designs)
    table = table.where(table["status"] == "ok")
    return np.column_stack(
        [each.excess(table[each.column].to_numpy(float)) for each in scorer.question.limits]
    )
