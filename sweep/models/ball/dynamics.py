"""The motion of one run, from event to event.

A step flies every ball along its parabola for as long as was known to be safe, resolves what then
touches, and finds the next safe time. The state stays at the last of these events, and a sample is
a flight from there that is never fed back.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import Array, Backend, Columns, Sample
from sweep.models.ball import launch
from sweep.models.ball.contact import (
    Contacts,
    Wall,
    between_balls,
    least_parting,
    pressing,
    strike_pair,
    strike_wall,
)
from sweep.models.ball.spec import suffixes
from sweep.models.ball.state import Anchor, Balls, State, Table, Vec2, anywhere, least
from sweep.models.model import Instant
from sweep.models.runs import Runs

REST = 100  # hop heights: balls that stay this near one place for √(size / g) are at rest
STEPS_AT_ONCE = 2e5  # a run is given up when it has taken this many steps...
STEPS_PER_SECOND = 1e5  # ...more than this rate allows
CONTACTS_PER_BLOCK = 2048


class Constants(NamedTuple):
    table: Table
    wall: Wall


@dataclass(frozen=True)
class BallDynamics:
    balls: int
    edges: int  # 0 for a ring

    elementwise = False

    @property
    def block_width(self) -> int:
        """Narrow, since every run of a block waits for the one with the most events."""
        width = np.clip(CONTACTS_PER_BLOCK / (self.balls * (self.edges + self.balls)), 4, 256)
        return 2 ** int(np.log2(width))  # so that it fills whole vectors

    def prepare(self, runs: Runs, dt: float, duration: float) -> tuple[Constants, State]:
        balls = launch.launched_balls(runs)
        table, wall = launch.make_table(runs, balls), launch.make_wall(runs, self.edges)
        state = launch.first_state(table, balls, max(1, self.edges), STEPS_AT_ONCE)
        return Constants(table, wall), state._replace(halted=launch.blocked(table, wall, balls))

    def advance(
        self, xp: Backend, constants: Constants, state: State, begin: Instant, end: Instant
    ) -> State:
        one_step = partial(step, xp, constants)
        return xp.while_loop(lambda state: is_due(state, end.time)[..., 0, 0], one_step, state)

    def observe(self, xp: Backend, constants: Constants, state: State, at: Instant) -> Sample:
        table = constants.table.with_safe_radius(xp)
        balls = fly(xp, table, state, at.time - state.time)
        (x, y), (vx, vy) = balls.position, balls.velocity
        own = {"x": x, "y": y, "vx": vx, "vy": vy, "w": balls.spin / table.radius}
        own["time_out"] = xp.maximum(at.time - state.left_at, 0)
        columns = {
            name + suffix: values[..., ball, 0]
            for ball, suffix in enumerate(suffixes(self.balls))
            for name, values in own.items()
        }
        shared = {"bounces": state.bounces, "energy": balls.energy(table)}
        return columns | {name: values[..., 0, 0] for name, values in shared.items()}

    def summarize(self, runs: Runs, constants: Constants, state: State, end: Instant) -> Columns:
        escaped = anywhere(state.gone)
        still = (state.balls.velocity.squared == 0) & (constants.table.gravity == 0)
        outcomes = {
            "escaped": escaped,
            "stalled": state.credit <= 0,
            "blocked": state.halted,
            "resting": state.resting | ~anywhere(~still),
        }
        summary = {
            "outcome": np.select(list(outcomes.values()), list(outcomes), "moving"),
            "escaped": escaped,
            "escape_time": np.where(escaped, least(state.left_at), np.nan),
            "bounces": state.bounces.astype(np.int64),
            "energy_drift": state.energy_error / np.maximum(constants.table.energy_scale, 1e-300),
        }
        return {name: values.ravel() for name, values in summary.items()}

    def settled(
        self, constants: Constants, before: State, state: State, now: Instant, event: str | None
    ) -> NDArray[np.bool_]:
        ended = state.halted | (state.wait == np.inf)
        return (ended | anywhere(state.gone) if event else ended).ravel()


def is_due(state: State, time: Array) -> Array:
    return (state.time + state.wait <= time) & ~state.halted


def fly(xp: Backend, table: Table, state: State, duration: Array) -> Balls:
    return state.balls.after(table, xp.where(state.flying, duration, 0))


def step(xp: Backend, constants: Constants, state: State) -> State:
    table, wall = constants.table.with_safe_radius(xp), constants.wall
    credit = xp.minimum(state.credit + STEPS_PER_SECOND * state.wait, STEPS_AT_ONCE) - 1
    flown = fly(xp, table, state, state.wait)
    state = state._replace(time=state.time + state.wait, balls=flown, credit=credit)
    parting = least_parting(xp, table, state)
    walls = wall.contacts(xp, table, state.balls.position)
    shut_for = wall.time_to_open(xp, walls, state.time)
    state = strike_wall(xp, table, wall, state, walls, shut_for == 0, parting)
    pair_wait = np.inf
    if state.gone.shape[-2] > 1:
        pairs = between_balls(xp, table, state.balls.position, ~state.gone)
        state = strike_pair(xp, table, state, pairs, parting)
        pair_wait = _pair_wait(xp, table, state, pairs, parting)
    flight = xp.minimum(_wall_wait(xp, table, wall, state, walls, parting), pair_wait)
    state = _rest(xp, table, state._replace(wait=flight), shut_for)
    error = abs(state.balls.energy(table) - state.expected_energy)
    state = state._replace(energy_error=xp.maximum(state.energy_error, error))
    return state._replace(halted=state.credit <= 0)


def _wall_wait(
    xp: Backend, table: Table, wall: Wall, state: State, walls: Contacts, parting: Array
) -> Array:
    pending = pressing(table, walls, walls.normal.dot(state.balls.velocity), parting)
    waits = xp.where(pending, 0, wall.clear_time(xp, table, walls, state.balls))
    return least(xp.where(state.gone, np.inf, waits))


def _pair_wait(xp: Backend, table: Table, state: State, pairs: Contacts, parting: Array) -> Array:
    """Two balls fall alike, so each sees the other move in a straight line."""
    rate = pairs.normal.dot(state.balls.velocity.pairwise)
    waits = xp.where(rate < 0, pairs.gap / -rate, np.inf)
    return least(xp.where(pressing(table, pairs, rate, parting), 0, waits))


def _rest(xp: Backend, table: Table, state: State, shut_for: Array) -> State:
    """Stop balls that only hop in place, and wake them when the gap comes under one."""
    balls, anchor, near = state.balls, state.anchor, REST * table.hop(xp)
    moved = (balls.position - anchor.position).squared > near**2
    slipped = (balls.spin - anchor.spin) ** 2 > near * table.gravity
    quick = balls.velocity.squared > near * table.gravity
    stirred = anywhere((moved | slipped | quick | (shut_for == 0)) & ~state.gone)
    anchor = Anchor(
        xp.where(stirred, state.time, anchor.time),
        balls.position.where(xp, stirred, anchor.position),
        xp.where(stirred, balls.spin, anchor.spin),
    )
    resting = (state.time - anchor.time) ** 2 * table.gravity > table.size
    hop_time = xp.sqrt(table.hop(xp) / table.gravity)
    nap = least(xp.where(state.gone, np.inf, shut_for)) + hop_time
    velocity = Vec2(0.0, 0.0).where(xp, resting & ~state.gone, balls.velocity)
    return state._replace(
        balls=balls._replace(velocity=velocity),
        anchor=anchor,
        resting=resting,
        wait=xp.where(resting, nap, state.wait),
    )
