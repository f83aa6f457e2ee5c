"""The figure of one run of balls."""

import numpy as np

from sweep.models.backend import Columns, Floats
from sweep.models.ball.arena import Arena
from sweep.models.ball.retrace import of_balls, retrace
from sweep.models.figure import Curve, Panel, Quantity, Scatter, Series, Track
from sweep.models.runs import Runs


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
