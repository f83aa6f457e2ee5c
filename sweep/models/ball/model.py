"""`model: ball`, as the engine sees it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import Columns, Floats
from sweep.models.ball.display import BallDrawing, ball_panels
from sweep.models.ball.dynamics import BallDynamics
from sweep.models.ball.launch import edge_count
from sweep.models.ball.spec import SPEC
from sweep.models.figure import Panel
from sweep.models.model import Model, Trial
from sweep.models.runs import Runs
from sweep.models.spec import Precision

# Launches that were probably meant otherwise.


def check_launch(runs: Runs) -> list[str]:
    width = runs.of_subject(lambda arena: np.ptp(arena.bounds, axis=0).min())
    if not len(too_large := np.flatnonzero(2 * runs["radius"] > width)):
        return []
    radius = runs["radius"][too_large[0]]
    return [
        f"radius is the ball's, in metres, and a ball of radius {radius:g} m doesn't fit in an "
        f"arena {width[too_large[0]]:g} m across. If you meant centimetres, write "
        f"radius={radius:g}cm."
    ]


class BallModel(Model):
    spec = SPEC

    def group(self, runs: Runs) -> Iterator[tuple[BallDynamics, NDArray[np.intp]]]:
        counts = runs.of_subject(lambda arena: (1 + len(arena.balls), edge_count(arena)))
        for balls, edges in np.unique(counts, axis=0).tolist():
            yield BallDynamics(balls, edges), np.flatnonzero((counts == (balls, edges)).all(axis=1))

    def auto_dt(self, runs: Runs) -> Floats:
        return np.zeros(len(runs))

    def check_launch(self, runs: Runs, dt: float | None, precision: Precision) -> list[str]:
        return check_launch(runs)

    def trial(self, runs: Runs, dt: float) -> Trial:
        """Thrown in every direction, fast enough to cross the arena a few times.

        They bounce and have a size, since the precision would set their hops and the least radius.
        """
        time, width = 0.02, runs.of_subject(lambda arena: np.ptp(arena.bounds, axis=0).max())
        throws = {"speed": 3 * width / time, "angle": np.linspace(1, 359, len(runs))}
        throws |= {"restitution": 0.9, "radius": np.maximum(runs["radius"], width / 1000)}
        return Trial(time, [runs.with_values(throws)])

    def drawing(self, run: Runs, dt: float) -> BallDrawing:
        return BallDrawing(run)

    def figure(self, run: Runs, dt: float, samples: Columns) -> tuple[Panel, ...]:
        return ball_panels(run, samples)


MODEL = BallModel()
