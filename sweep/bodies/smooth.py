"""Fits a smooth outline of few arcs to sampled points, since facets make a rolling body hop.

The points' convex hull is split at real corners and at straight stretches. The points between are
samples of a curve. Samples that lie on one circle or ellipse become exactly that. Others become an
arc spline, a chain of tangent circular arcs. Its support function is linear in the radii, so they
are found by non-negative least squares. Joints are added until the chain is close to every sample.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sweep.bodies.mass import Floats, Mask
from sweep.bodies.outline import Ellipse, Piece, upper_envelope

SHARP_TURN = math.radians(23)  # a circle of 16 sides is still a circle
MIN_SAMPLES = 5  # of a curve; fewer points stay corners
MAX_ARCS = 8  # in the chain for one curve
# Fractions of the body's size:
NOISE = 1e-5  # a point that stands out less is dropped
ELLIPSE_FIT = 2e-5  # samples that are this close to an ellipse are taken to lie on it
CHAIN_FIT = 2e-4  # a chain of arcs that is this close needs no further joint
SCATTER = 2e-3  # irregular misfit up to this is put down to rounded or measured points

_CONSTRAINT = 1e5  # the least-squares weight of an equality constraint


class Samples(NamedTuple):
    """Points of one curve, and the slope angles of the edges before, between and after them."""

    points: Floats
    slopes: Floats
    poles: tuple[bool, bool]  # whether the curve passes smoothly through the axis, below and above


def hull_points(points: ArrayLike) -> Floats:
    """The corners of the outer side of the convex hull of (r, z) points, from the bottom up."""
    import shapely

    hull = shapely.get_coordinates(shapely.linestrings(points).convex_hull)
    corners = map(Piece.corner, hull[np.lexsort(hull.T)])
    chain = np.array([touch.piece.ellipse[:2] for touch in upper_envelope(corners)])
    if len(chain) < 3:
        return chain
    return shapely.get_coordinates(shapely.linestrings(chain).simplify(NOISE * _size(chain)))


def profile_of(points: Floats) -> Floats:
    """The (r, z) of points (x, y, z)."""
    return np.column_stack([np.hypot(points[:, 0], points[:, 1]), points[:, 2]])


def is_finely_sampled(points: ArrayLike) -> bool:
    return any(len(samples.points) >= MIN_SAMPLES for samples in _split(hull_points(points)))


def points_along(pieces: Sequence[Piece]) -> Floats:
    tilts = (np.linspace(p.from_tilt, p.to_tilt, 1 if p.is_corner else 90) for p in pieces)
    return np.array([p.point(t) for p, each in zip(pieces, tilts, strict=True) for t in each])


def smooth_pieces(points: ArrayLike) -> list[Piece]:
    """Arcs and corners along the convex hull of (r, z) points, from the bottom up."""
    hull = hull_points(points)
    size = _size(hull)
    pieces: list[Piece] = []
    for samples in _split(hull):
        curve = _one_ellipse(samples, size)
        if not curve and len(samples.points) >= MIN_SAMPLES:
            curve = _chain_of_arcs(samples, size)
        pieces += _extended(curve, samples) if curve else map(Piece.corner, samples.points)
    return pieces


def _size(points: Floats) -> float:
    return float(max(points[:, 0].max(), np.ptp(points[:, 1])))


def _split(hull: Floats) -> Iterator[Samples]:
    """The hull, split at corners (which belong to both sides) and across straight stretches."""
    on_axis = hull[:, 0] < 10 * NOISE * _size(hull)
    mirror = (hull * [-1, 1])[::-1][int(on_axis[-1]) : len(hull) - int(on_axis[0])]
    polygon = np.vstack([hull, mirror])
    edges = np.roll(polygon, -1, axis=0) - polygon  # edge i leaves point i
    slopes = np.arctan2(edges[:, 1], edges[:, 0])
    corner, straight = _breaks(np.hypot(*edges.T), (slopes - np.roll(slopes, 1)) % math.tau)

    last = len(hull) - 1
    slopes = np.concatenate([slopes[-1:], slopes[:last], slopes[last : last + 1] % math.tau])
    start = 0
    for end in range(last + 1):
        if end == last or straight[end] or (corner[end] and end > start):
            below = start == 0 and not (corner[0] or straight[-1])
            above = end == last and not (corner[last] or straight[last])
            yield Samples(hull[start : end + 1], slopes[start : end + 2], (below, above))
            start = end + int(straight[end])


def _breaks(length: Floats, turn: Floats) -> tuple[Mask, Mask]:
    """Which points of a closed polygon are real corners, and which edges are really straight."""
    beside = np.maximum(np.roll(turn, 1), np.roll(turn, -1))
    corner = (turn > SHARP_TURN) | ((turn > 4 * beside) & (turn > SHARP_TURN / 4))
    radius = (length + np.roll(length, 1)) / np.maximum(2 * turn, 1e-12)

    def stands_out(end: int, outward: int) -> Mask:
        """Whether each edge is much longer or flatter than the curve beyond one of its ends."""
        beyond = np.max([np.roll(length, -outward * step) for step in (1, 2, 3)], axis=0)
        flatter = np.roll(radius, -end) > 3 * np.roll(radius, -end - outward)
        return np.roll(corner, -end) | (length > 3 * beyond) | flatter

    return corner, stands_out(0, -1) & stands_out(1, 1)


def _extended(curve: list[Piece], samples: Samples) -> list[Piece]:
    """A curve that spans its samples, lengthened at each end that is not a corner.

    Where the hull goes on with no more of a turn than a sample's, the curve really ends somewhere
    before the next sample, so it is extended until it can meet the next edge at a tangent.
    """
    step = 1.5 * np.diff(samples.slopes[1:-1]).max()
    spacing = np.hypot(*np.diff(samples.points, axis=0).T).max()

    def extra(turn: float, piece: Piece) -> float:
        return float(np.clip(2 * turn * (turn < step), 0, spacing / max(*piece.ellipse[2:], 1e-30)))

    start = curve[0].from_tilt - extra(curve[0].from_tilt - samples.slopes[0], curve[0])
    end = curve[-1].to_tilt + extra(samples.slopes[-1] - curve[-1].to_tilt, curve[-1])
    curve[0] = curve[0]._replace(from_tilt=0.0 if samples.poles[0] else max(0.0, start))
    curve[-1] = curve[-1]._replace(to_tilt=math.pi if samples.poles[1] else min(math.pi, end))
    return curve


def _is_good(misfit: Floats, tolerance: float) -> bool:
    """Whether a fit is within a tolerance, or its residuals are small, uncorrelated noise."""
    worst, jumps = abs(misfit).max(), np.diff(misfit)
    is_scatter = len(misfit) >= 2 * MIN_SAMPLES and jumps @ jumps > misfit @ misfit
    return bool(worst < (SCATTER if is_scatter else tolerance))


def _one_ellipse(samples: Samples, size: float) -> list[Piece]:
    """The circle, or else the ellipse, that the samples lie on; nothing if there is none."""
    middle = float(samples.points[:, 1].mean())
    r, z = (samples.points - [0, middle]).T / size
    off_axis = not any(samples.poles)
    for is_oval in (False, True):
        if len(r) <= 2 + off_axis + is_oval:  # so few points would fit whatever they were
            break
        # r² + (1 + e)·z² = 2·r0·r + 2·k·z0·z + c, where k = 1 + e
        terms = np.column_stack([2 * r * off_axis, 2 * z, np.ones_like(z), -z * z * is_oval])
        r0, kz0, c, e = np.linalg.lstsq(terms, r * r + z * z)[0].tolist()
        r0, k = r0 * off_axis, 1 + e * is_oval
        if k <= 0 or (square := c + r0**2 + kz0**2 / k) <= 0:
            continue
        z0, a, b = kz0 / k, math.sqrt(square), math.sqrt(square / k)
        gradient = 2 * np.hypot(r - r0, k * (z - z0))
        if _is_good(((r - r0) ** 2 + k * (z - z0) ** 2 - square) / gradient, ELLIPSE_FIT):
            ellipse = Ellipse(r0 * size, z0 * size + middle, a * size, b * size)
            return [Piece(ellipse, *map(ellipse.tilt_at, samples.points[[0, -1]].tolist()))]
    return []


class _Chain(NamedTuple):
    """Tangent arcs that meet at `joints`. `unknowns` are the first one's centre, and the radii."""

    joints: Floats
    unknowns: Floats
    misfit: Floats


def _chain_of_arcs(samples: Samples, size: float) -> list[Piece]:
    tilts = _sample_tilts(samples)
    chain = _fit(samples, tilts, np.empty(0))
    most = min(MAX_ARCS, len(tilts) // 2)
    while not _is_good(chain.misfit / size, CHAIN_FIT) and len(chain.joints) + 1 < most:
        chain = _with_another_joint(samples, tilts, chain.joints)
    start, end = np.where(samples.poles, [0, math.pi], tilts[[0, -1]])
    pieces = []
    spans = pairwise([start, *chain.joints, end])
    for (low, high), radius in zip(spans, chain.unknowns[2:], strict=True):
        tilt = np.array([(low + high) / 2])
        r, z = _point_terms(tilt, chain.joints)[:, 0] @ chain.unknowns
        r, z = r - radius * math.sin(tilt[0]), z + radius * math.cos(tilt[0])
        on_axis = (low == 0 and samples.poles[0]) or (high == math.pi and samples.poles[1])
        circle = Ellipse(0.0 if on_axis else float(r), float(z), float(radius), float(radius))
        pieces.append(Piece(circle, float(low), float(high)))
    return pieces


def _sample_tilts(samples: Samples) -> Floats:
    """The curve's tilt at each sample: that of the circle through it and its neighbours."""
    length, slopes = np.hypot(*np.diff(samples.points, axis=0).T), samples.slopes[1:-1]
    inner = slopes[:-1] + np.diff(slopes) * length[:-1] / (length[:-1] + length[1:])
    ends = np.clip([2 * slopes[0] - inner[0], 2 * slopes[-1] - inner[-1]], 0, math.pi)
    return np.concatenate([ends[:1], inner, ends[1:]])


def _with_another_joint(samples: Samples, tilts: Floats, joints: Floats) -> _Chain:
    """The chain with a joint added where it helps most, and all the joints then optimised."""
    from scipy.optimize import least_squares

    def misfit(trial: Floats) -> Floats:
        return _fit(samples, tilts, np.sort(trial)).misfit / _size(samples.points) / CHAIN_FIT

    places = np.linspace(tilts[1], tilts[-2], 24)[1:-1]
    guess = min((np.append(joints, x) for x in places), key=lambda x: np.linalg.norm(misfit(x)))
    settled = least_squares(misfit, guess, bounds=tilts[[1, -2]], diff_step=1e-5, max_nfev=15)
    return _fit(samples, tilts, np.sort(settled.x))


def _point_terms(tilts: Floats, joints: Floats) -> Floats:
    """The chain's (r, z) at each tilt, as multiples of its unknowns: (2, tilts, unknowns)."""
    low, high = np.append(0, joints), np.append(joints, math.pi)
    reached = np.clip(tilts[:, None], low, high)
    r, z = np.sin(reached) - np.sin(low), np.cos(low) - np.cos(reached)
    z[:, 0] -= 1
    one, zero = np.ones_like(tilts), np.zeros_like(tilts)
    return np.array([np.column_stack([one, zero, r]), np.column_stack([zero, one, z])])


def _fit(samples: Samples, tilts: Floats, joints: Floats) -> _Chain:
    """The best chain with these joints."""
    from scipy.optimize import nnls

    down = np.array([np.sin(tilts), -np.cos(tilts)])
    terms = (down[..., None] * _point_terms(tilts, joints)).sum(axis=0)
    depths = (down * samples.points.T).sum(axis=0)
    # The chain meets the axis at a pole, and passes through its end sample anywhere else.
    ends = _point_terms(np.array([0, math.pi, tilts[0], tilts[-1]]), joints)
    rows, values = [terms], [depths]
    for end, is_pole in enumerate(samples.poles):
        rows.append(_CONSTRAINT * (ends[:1, end] if is_pole else ends[:, 2 + end]))
        values.append(_CONSTRAINT * (np.zeros(1) if is_pole else samples.points[-end]))
    matrix = np.vstack(rows)
    # No radius may be negative; the centre may, as the difference of two unknowns.
    solution = nnls(np.hstack([matrix, -matrix[:, :2]]), np.concatenate(values), maxiter=1000)[0]
    unknowns = solution[:-2]
    unknowns[:2] -= solution[-2:]
    return _Chain(joints, unknowns, terms @ unknowns - depths)
