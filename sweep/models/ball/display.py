"""The figure of one run of balls."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import NUMPY, Array, Columns, Floats
from sweep.models.ball.arena import Arena
from sweep.models.ball.dynamics import BallDynamics, Constants, is_due, step
from sweep.models.ball.launch import edge_count
from sweep.models.ball.spec import suffixes
from sweep.models.ball.state import Balls, State, Vec2
from sweep.models.figure import Curve, Panel, Quantity, Scatter, Series, Track
from sweep.models.model import Instant
from sweep.models.runs import Runs
from sweep.models.scene import Drawing, FlatScene, Readout, Timeline

# The events between a run's stored samples, found again from every sample at once with NumPy.
#
# Starting afresh at each sample keeps a chaotic path on the stored one.

MAX_STEPS = 2000  # from one sample; the rest of the way to the next is left as a straight line
MAX_POINTS = 100_000  # along the arcs
ARC_STEP = 1 / 80  # of √(size / g): a chord this long strays by 2e-5 of the arena's size


@dataclass(frozen=True)
class Retraced:
    rows: Columns  # the trajectory's, at every sample and event and along the arcs between them
    landed: Array  # (rows, balls): whether that ball bounces off the wall at that row


def of_balls(samples: Columns, name: str, balls: int) -> Array:
    """One column of each ball, as (rows, balls)."""
    return np.column_stack([samples[name + suffix] for suffix in suffixes(balls)])


def retrace(run: Runs, samples: Columns) -> Retraced:
    arena, t = run.subjects[0], samples["t"]
    dynamics = BallDynamics(1 + len(arena.balls), edge_count(arena))
    nowhere = np.zeros((len(t), dynamics.balls), bool)
    rows, landed = [samples], [nowhere]
    with np.errstate(all="ignore"):
        constants, state = _resume(dynamics, run, samples)
        arc_step = max(ARC_STEP * np.sqrt(arena.size / run["gravity"][0]), np.ptp(t) / MAX_POINTS)
        ends = np.append(t[1:], t[-1])[:, None, None]
        for _ in range(MAX_STEPS):
            due = is_due(state, ends)[:, 0, 0]
            if not due.any():
                break
            constants, before, ends = _take((constants, state, ends), due)
            state = step(NUMPY, constants, before)
            flights, times = _along_arcs(state, ends, arc_step)
            copies, starts = _take((constants, state), flights)
            found = dynamics.observe(NUMPY, copies, starts, Instant(0, 0, times))
            rows.append({"t": times[:, 0, 0], **found})
            bounced = (state.wall_struck > before.wall_struck) & (state.bounces > before.bounces)
            landed.append((bounced[flights] & (times == state.time[flights])).any(axis=-1))
    joined = {name: np.concatenate([each[name] for each in rows]) for name in samples}
    order = np.argsort(joined["t"], kind="stable")
    return Retraced({name: joined[name][order] for name in samples}, np.vstack(landed)[order])


def _resume(dynamics: BallDynamics, run: Runs, samples: Columns) -> tuple[Constants, State]:
    """A run from each sample. One that is just the same at the next sample is left halted."""
    x, y, vx, vy, w, time_out = (
        of_balls(samples, name, dynamics.balls)[..., None]
        for name in ("x", "y", "vx", "vy", "w", "time_out")
    )
    time, bounces = samples["t"][:, None, None], samples["bounces"][:, None, None]
    constants, state = dynamics.prepare(run.take(np.zeros(len(time), np.intp)), 0, 0)
    places = np.hstack([x, y, bounces])
    return constants, state._replace(
        time=time,
        balls=Balls(Vec2(x, y), Vec2(vx, vy), w * constants.table.with_safe_radius(NUMPY).radius),
        left_at=np.where(time_out > 0, time - time_out, np.inf),
        halted=(np.diff(places, axis=0, append=places[-1:]) == 0).all(axis=1, keepdims=True),
        anchor=state.anchor._replace(time=time),
        bounces=bounces,
    )


def _along_arcs(state: State, ends: Array, arc_step: float) -> tuple[Array, Array]:
    """Times from the start of each flight until its end, and which flight each belongs to."""
    lengths = np.minimum(state.wait, ends - state.time)[:, 0, 0]
    counts = np.ceil(lengths / arc_step).clip(1).astype(int)
    flights = np.repeat(np.arange(len(counts)), counts)
    within = np.arange(len(flights)) - (counts.cumsum() - counts)[flights]
    return flights, state.time[flights] + (within * (lengths / counts)[flights])[:, None, None]


def _take(tree: Array, rows: Array) -> Array:
    if not isinstance(tree, tuple):
        return tree[rows]
    return getattr(tree, "_make", tuple)(_take(branch, rows) for branch in tree)


# How balls are replayed: the arena face on, with the events between samples found again.

_TRAIL = 5  # arena sizes of path
_LONGEST_TRAIL = 10.0  # seconds
_CREEP = 0.02  # of the arena's size a second: slower than this looks still


@dataclass(frozen=True, eq=False)
class BallDrawing(Drawing):
    run: Runs  # just one

    readouts = (
        Readout("{:5.2f} m/s", lambda samples: np.hypot(samples["vx"], samples["vy"])),
        Readout("bounces {:.0f}", lambda samples: np.floor(samples["bounces"])),
    )
    timeline = Timeline("y", "y")

    @property
    def arena(self) -> Arena:
        return self.run.subjects[0]

    @cached_property
    def scene(self) -> FlatScene:
        radius = self.run["radius"][0]
        return FlatScene(self.arena.bounds, radius, self.arena.outline, self._centres, self._trail)

    def fill_in(self, samples: Columns) -> Columns:
        return retrace(self.run, samples).rows

    def still(self, samples: Columns) -> NDArray[np.bool_]:
        return self._top_speed(samples) < _CREEP * self.arena.size

    def _each(self, samples: Columns, *names: str) -> list[Floats]:
        return [of_balls(samples, name, 1 + len(self.arena.balls)) for name in names]

    def _top_speed(self, samples: Columns) -> Floats:
        vx, vy, time_out = self._each(samples, "vx", "vy", "time_out")
        return np.where(time_out > 0, 0, np.hypot(vx, vy)).max(axis=1)

    def _trail(self, samples: Columns) -> Floats:
        size, (vx, vy) = self.arena.size, self._each(samples, "vx", "vy")
        pace = np.sqrt((vx**2 + vy**2).max(axis=1) + self.run["gravity"][0] * size)
        return _TRAIL * size / pace.clip(_TRAIL * size / _LONGEST_TRAIL)

    def _centres(self, samples: Columns) -> Floats:
        """An escaped ball flies on, until it would seem to fall back in through the ring."""
        x, y, vx, vy, out = self._each(samples, "x", "y", "vx", "vy", "time_out")
        gravity = self.run["gravity"][0]
        receding = np.ones(x.shape, bool)
        for share in np.linspace(0, 1, 9)[1:]:
            t = share * out
            at_x, at_y = x + vx * t, y + (vy - gravity * t / 2) * t
            outward = at_x * vx + at_y * (vy - gravity * t) >= 0
            receding &= (out == 0) | outward
        return np.where(receding[..., None], np.stack([at_x, at_y], axis=-1), np.nan)


def ball_panels(run: Runs, samples: Columns) -> tuple[Panel, ...]:
    arena, retraced = run.subjects[0], retrace(run, samples)
    count = 1 + len(arena.balls)
    names = [f"ball {number}" * (count > 1) for number in range(1, count + 1)]
    watched = (of_balls(retraced.rows, "time_out", count) == 0).any(axis=1)
    rows = {name: column[watched] for name, column in retraced.rows.items()}
    t, landed = rows["t"], retraced.landed[watched]
    x, y, vx, vy = (of_balls(rows, name, count).T for name in ("x", "y", "vx", "vy"))

    def against_time(values: Floats) -> tuple[Curve, ...]:
        inside = of_balls(rows, "time_out", count).T == 0
        each = zip(values, inside, names, strict=True)
        return tuple(Curve(t[shown], own[shown], name) for own, shown, name in each)

    landings = tuple(
        Curve(1 + np.arange(hit.sum()), _along_wall(arena, x[ball, hit], y[ball, hit]), names[ball])
        for ball, hit in enumerate(landed.T)
    )
    return (
        Series(Quantity("x", "m"), against_time(x)),
        Series(Quantity("y", "m"), against_time(y)),
        Series(Quantity("speed", "m/s"), against_time(np.hypot(vx, vy))),
        Series(Quantity("energy", "J/kg"), (Curve(t, rows["energy"]),)),
        Track(
            f"Path, with the gap as it is at {t[-1]:.2f} s" if arena.gap else "Path",
            Quantity("x", "m"),
            Quantity("y", "m"),
            t,
            tuple(map(Curve, x, y, names)),
            (arena.outline(t[-1]),),
        ),
        Scatter("Where each bounce lands", Quantity("bounce"), _wall_axis(arena), landings),
    )


def _wall_axis(arena: Arena) -> Quantity:
    if arena.shape == "ring":
        return Quantity("angle round the ring", "deg", (0, 90, 180, 270, 360))
    return Quantity("distance along the wall from corner 1", "m")


def _along_wall(arena: Arena, x: Floats, y: Floats) -> Floats:
    import shapely

    if arena.shape == "ring":
        return np.degrees(np.arctan2(y, x)) % 360
    return shapely.line_locate_point(shapely.LineString(arena.outline(0)), shapely.points(x, y))
