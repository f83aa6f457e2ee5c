"""From parameters and arenas to the numbers of runs, as NumPy arrays of (run, ball, obstacle)."""

import numpy as np

from sweep.models.backend import NUMPY, Array
from sweep.models.ball.arena import Arena
from sweep.models.ball.contact import Polygon, Ring, Wall, between_balls
from sweep.models.ball.state import POINT, Anchor, Balls, State, Table, Vec2, anywhere, total
from sweep.models.runs import Runs

RPM = np.pi / 30  # rad/s
_LAUNCH = ("x", "y", "speed", "angle")


def edge_count(arena: Arena) -> int:
    """Rounded up, so that a sweep over `sides` meets few programs; 0 for a ring."""
    return -(-int(arena.sides or len(arena.points or ())) // 4) * 4


def launched_balls(runs: Runs) -> Balls:
    first = np.column_stack([runs[name] for name in _LAUNCH])[:, None]
    further = runs.of_subject(
        lambda arena: [[getattr(ball, name) for name in _LAUNCH] for ball in arena.balls]
    ).reshape(len(runs), -1, len(_LAUNCH))
    x, y, speed, angle = np.split(np.hstack([first, further]), len(_LAUNCH), axis=-1)
    return Balls(Vec2(x, y), _direction(angle) * speed, np.zeros_like(x))


def _direction(degrees: Array) -> Vec2:
    """Exact along the axes, so that a ball thrown straight up comes straight down."""
    radians = np.radians(degrees % 360)
    return Vec2(np.cos(radians) * (degrees % 180 != 90), np.sin(radians) * (degrees % 180 != 0))


def make_table(runs: Runs, balls: Balls) -> Table:
    low, high = runs.of_subject(lambda arena: arena.bounds).swapaxes(0, 1)
    wall_speed = runs.of_subject(lambda arena: (arena.rpm or 0) * RPM * (arena.radius or 0))
    # What the launch, a fall through the whole arena and the wall's drag could give.
    at_hand = runs["gravity"] * (high - low)[:, 1] + (runs["friction"] > 0) * wall_speed**2 / 2
    return Table(
        radius=_each(runs["radius"]),
        restitution=_each(runs["restitution"]),
        friction=_each(runs["friction"]),
        gravity=_each(runs["gravity"]),
        floor=_each(low[:, 1]),
        size=_each((high - low).max(axis=1) / 2),
        extent=_each(np.maximum(-low, high).max(axis=1)),
        energy_scale=total(balls.velocity.squared / 2 + _each(at_hand)),
    )


def make_wall(runs: Runs, edges: int) -> Wall:
    return _polygon(runs, edges) if edges else _ring(runs)


def _ring(runs: Runs) -> Ring:
    radius, rpm, gap, gap_angle = runs.of_subject(
        lambda arena: (arena.radius, arena.rpm, arena.gap, arena.gap_angle)
    ).T
    # Moving straight out, a ball clears the end of the wall by its radius at this angle from it.
    leeway = np.radians(gap) / 2 - np.arcsin(np.minimum(runs["radius"] / radius, 1))
    fit = np.select([gap == 360, leeway > 0], [-2, np.cos(leeway)], 2)
    return Ring(*map(_each, (radius, rpm * RPM, np.radians(gap_angle), fit)))


def _polygon(runs: Runs, edges: int) -> Polygon:
    def closed(arena: Arena) -> Array:
        """The spare edges have no length, and lie at the first corner."""
        corners = arena.corners
        return np.vstack([corners, corners[[0] * (edges + 1 - len(corners))]])

    x, y = runs.of_subject(closed).transpose(2, 0, 1)[:, :, None]
    start, end = Vec2(x[..., :-1], y[..., :-1]), Vec2(x[..., 1:], y[..., 1:])
    length = np.hypot(*(end - start))
    return Polygon(start, end, Vec2(*(part / np.where(length, length, 1) for part in end - start)))


def first_state(table: Table, balls: Balls, pieces: int, credit: float) -> State:
    runs, count, _ = balls.spin.shape
    zero, no = np.zeros((runs, 1, 1)), np.zeros((runs, 1, 1), bool)
    return State(
        time=zero,
        wait=zero,
        balls=balls,
        left_at=np.full((runs, count, 1), np.inf),
        resting=no,
        halted=no,
        anchor=Anchor(zero, balls.position, balls.spin),
        wall_struck=np.full((runs, count, pieces), -np.inf),
        pair_struck=np.full((runs, count, count), -np.inf),
        credit=zero + credit,
        bounces=zero,
        expected_energy=balls.energy(table),
        energy_error=zero,
    )


def blocked(table: Table, wall: Wall, balls: Balls) -> Array:
    """Which runs have a ball outside the arena, or overlapping the wall or another ball."""
    position, everyone = balls.position, np.ones(balls.spin.shape, bool)
    outside = table.radius >= wall.radius if isinstance(wall, Ring) else ~_encloses(wall, position)
    contacts = (
        wall.contacts(NUMPY, table, position),
        between_balls(NUMPY, table, position, everyone),
    )
    overlaps = [anywhere(each.gap < -POINT * table.size) for each in contacts]
    return anywhere(outside) | overlaps[0] | overlaps[1]


def _encloses(polygon: Polygon, point: Vec2) -> Array:
    """Whether a ray to the right crosses the outline an odd number of times."""
    start, end, tangent = polygon
    straddles = (start.y > point.y) != (end.y > point.y)
    on_the_right = (point - start).dot(tangent.left) * tangent.y > 0
    return (straddles & on_the_right).sum(axis=-1, keepdims=True) % 2 == 1


def _each(column: Array) -> Array:
    return np.asarray(column, np.float64)[:, None, None]
