"""The outline of a round body's convex hull, as the support functions of two contacts.

At tilt t the floor's direction is (sin t, -cos t) in the body's (r, z) plane, and the *depth* of a
piece of the surface is how far it reaches in that direction. The deepest piece touches the floor.
Of two pieces, the upper is the deeper beyond one crossover tilt, so a scan with a stack finds the
upper envelope of their depths, as in the monotone chain method for convex hulls.

The outline is a chain of rounded *lobes* with straight stretches between them, over which the
touching point jumps. Only two neighbouring lobes can touch a flat floor at once, so lobes alternate
between two contacts. A ball or an egg has one lobe, and so one contact. A contact that is off the
floor waits at the end of its last lobe, and then at the start of its next. Each arc costs time in
every step, so an arc is extended past its real end instead, wherever that stays clear of the floor.
"""

import math
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sweep.bodies.mass import Floats

Point = tuple[float, float]

MIN_TILT = 1e-6  # radians: a negligible span. Rounding blurs a tangent joint over about 1e-8
MIN_LENGTH = 1e-6  # of the body's size: a negligible length
SAFE_CLEARANCE = 0.25  # the fraction of the real clearance that an extended arc has to keep


class Arc(NamedTuple):
    """A piece of the outline: an ellipse in the plane of the axis, with its axes along r and z.

    Equal semi-axes make a circle, and zero ones a corner. The centre is at (`radial`, `height`)
    from a point of the axis. `radial` is positive on the side that a tilt lowers, and negative for
    the far rim of a flat face. The arc takes over from the one before it once the tilt passes
    `from_tilt` (radians; 0 for the first of a support).
    """

    from_tilt: float
    radial: float
    height: float
    radial_semi_axis: float
    axial_semi_axis: float


# One contact's support function: the arcs that it follows as the tilt grows from 0 to π.
Support = tuple[Arc, ...]


class Ellipse(NamedTuple):
    radial: float
    height: float
    radial_semi_axis: float = 0.0
    axial_semi_axis: float = 0.0

    def point(self, tilt: float) -> Point:
        """The point that is lowest at this tilt."""
        radial, height, a, b = self
        across, along = a * math.sin(tilt), b * math.cos(tilt)
        norm = math.hypot(across, along) or 1.0
        return radial + a * across / norm, height - b * along / norm

    def tilt_at(self, point: Point) -> float:
        """The tilt at which this point of the outer half is lowest."""
        radial, height, a, b = self
        return math.atan2(max(0.0, point[0] - radial) * b / a, (height - point[1]) * a / b)


class Piece(NamedTuple):
    """The part of an ellipse that is lowest from one tilt to another, or a corner."""

    ellipse: Ellipse
    from_tilt: float = 0.0
    to_tilt: float = math.pi

    @classmethod
    def corner(cls, point: Iterable[float]) -> "Piece":
        return cls(Ellipse(*map(float, point)))

    @property
    def is_corner(self) -> bool:
        return self.ellipse.radial_semi_axis == 0

    def point(self, tilt: float) -> Point:
        return self.ellipse.point(min(max(tilt, self.from_tilt), self.to_tilt))


class Touch(NamedTuple):
    """A piece, and the tilts between which it is the one on the floor."""

    piece: Piece
    start: float
    end: float


def supports_of(pieces: Sequence[Piece]) -> tuple[Support, ...]:
    """The supports of a surface whose outermost pieces are given from the bottom up."""
    size = _size(pieces)
    lobes = _lobes(_with_corners(upper_envelope(pieces)), MIN_LENGTH * size)
    bottom, top = lobes[0][0].piece, lobes[-1][-1].piece
    if bottom.point(0)[0] > MIN_LENGTH * size:
        lobes.insert(0, [_far_rim(bottom, 0)])
    if top.point(math.pi)[0] > MIN_LENGTH * size:
        lobes.append([_far_rim(top, math.pi)])
    outline = [touch for lobe in lobes for touch in lobe]
    return tuple(_support(lobes[first::2], outline, size) for first in range(min(2, len(lobes))))


def outline_depths(supports: Sequence[Support], sin: Floats, cos: Floats) -> Floats:
    """The support function, at the tilts that have these sines and cosines."""
    tilts, depths = np.arctan2(sin, cos), []
    for support in map(np.array, supports):
        arcs = Arc(*support[np.searchsorted(support[:, 0], tilts, side="right") - 1].T)
        rounding = np.hypot(arcs.radial_semi_axis * sin, arcs.axial_semi_axis * cos)
        depths.append(arcs.radial * sin - arcs.height * cos + rounding)
    return np.max(depths, axis=0)


def upper_envelope(pieces: Iterable[Piece]) -> list[Touch]:
    """Which piece touches the floor at each tilt. The pieces are given from the bottom up."""
    stack: list[tuple[Piece, float]] = []
    for piece in pieces:
        start = 0.0
        while stack and (start := _crossover(stack[-1][0], piece)) <= stack[-1][1] + 1e-12:
            stack.pop()
        if start < math.pi - 1e-12:
            stack.append((piece, start if stack else 0.0))
    ends = [start for _, start in stack[1:]] + [math.pi]
    return [Touch(piece, start, end) for (piece, start), end in zip(stack, ends, strict=True)]


def _size(pieces: Sequence[Piece]) -> float:
    height = pieces[-1].point(math.pi)[1] - pieces[0].point(0)[1]
    return max(height, *(piece.point(math.pi / 2)[0] for piece in pieces))


def _depth(piece: Piece, tilt: float) -> float:
    """A piece's support function. It is written out, as it takes half of the building time."""
    (radial, height, a, b), first, last = piece
    sin, cos = math.sin(tilt), math.cos(tilt)
    if not a or first <= tilt <= last:
        return radial * sin - height * cos + math.hypot(a * sin, b * cos)
    r, z = piece.ellipse.point(first if tilt < first else last)
    return r * sin - z * cos


def _crossover(lower: Piece, upper: Piece) -> float:
    """The tilt beyond which `upper` is deeper than `lower`, by bisection."""
    if lower.is_corner and upper.is_corner:
        rise = max(0.0, upper.ellipse.height - lower.ellipse.height)
        return math.atan2(rise, upper.ellipse.radial - lower.ellipse.radial)
    low, high = 0.0, math.pi
    while high - low > 1e-14:
        tilt = (low + high) / 2
        low, high = (low, tilt) if _depth(upper, tilt) >= _depth(lower, tilt) else (tilt, high)
    return low


def _with_corners(touches: list[Touch]) -> list[Touch]:
    """The touches, with the ends of an arc added as corners wherever the body pivots on them."""
    parts = []
    for piece, start, end in touches:
        first, last = (min(max(tilt, start), end) for tilt in (piece.from_tilt, piece.to_tilt))
        parts += [
            Touch(Piece.corner(piece.point(0)), start, first),
            Touch(piece, first, last),
            Touch(Piece.corner(piece.point(math.pi)), last, end),
        ]
    return [part for part in parts if part.end - part.start > MIN_TILT]


def _lobes(touches: list[Touch], tolerance: float) -> list[list[Touch]]:
    """The touches, split wherever the point of contact jumps."""
    lobes = [[touches[0]]]
    for before, touch in pairwise(touches):
        if math.dist(before.piece.point(touch.start), touch.piece.point(touch.start)) > tolerance:
            lobes.append([])
        lobes[-1].append(touch)
    return lobes


def _far_rim(near: Piece, tilt: float) -> Touch:
    """The other side of a flat face, which touches only when the face is level."""
    mirrored = near.ellipse._replace(radial=-near.ellipse.radial)
    return Touch(Piece(mirrored, tilt, tilt), tilt, tilt)


def _support(lobes: list[list[Touch]], outline: list[Touch], size: float) -> Support:
    """The arcs of the contact that these lobes of the outline belong to."""
    handovers = [_crossover(a[-1].piece, b[0].piece) for a, b in pairwise(lobes)]
    steps: list[tuple[float, Ellipse]] = []
    for lobe, (start, end) in zip(lobes, pairwise([0.0, *handovers, math.pi]), strict=True):
        first, last = lobe[0].piece, lobe[-1].piece
        if not _may_extend(first, start, min(first.from_tilt, lobe[0].start), outline):
            steps.append((start, Ellipse(*first.point(0))))
            start = first.from_tilt
        steps.append((start, first.ellipse))
        steps += [(touch.start, touch.piece.ellipse) for touch in lobe[1:]]
        if not _may_extend(last, max(last.to_tilt, lobe[-1].end), end, outline):
            steps.append((last.to_tilt, Ellipse(*last.point(math.pi))))
    arcs = [Arc(0.0, *steps[0][1])]
    for tilt, ellipse in steps[1:]:
        if math.dist(ellipse, arcs[-1][1:]) > 1e-9 * size:
            arcs.append(Arc(tilt, *ellipse))
    return tuple(arcs)


def _may_extend(piece: Piece, start: float, end: float, outline: list[Touch]) -> bool:
    """Whether the whole ellipse stays clear of the floor between two tilts beyond the piece."""
    if piece.is_corner or end - start < MIN_TILT:
        return True
    tilts = [tilt for touch in outline if start < (tilt := touch.start) < end]
    tilts += np.linspace(start, end, 25).tolist()
    whole = Piece(piece.ellipse)
    for tilt in tilts:
        floor = _depth(next((t for t in outline if t.end >= tilt), outline[-1]).piece, tilt)
        real = floor - _depth(piece, tilt)
        rounding = 1e-12 * piece.ellipse.radial_semi_axis
        if floor - _depth(whole, tilt) < SAFE_CLEARANCE * real - rounding:
            return False
    return True
