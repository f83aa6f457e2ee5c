"""`model: classic`, as the engine and the studies see it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sweep.bodies.body import Body
from sweep.errors import InputError
from sweep.models.backend import Columns, Flags, Floats, Indices
from sweep.models.classic.dynamics import ClassicDynamics, original_dt, sizes_for
from sweep.models.model import Trial
from sweep.models.rigid.kinematics import GRAVITY
from sweep.models.rigid.model import RigidDrawing, RigidModel
from sweep.models.rigid.spec import CRITERIA, LAUNCH, RIGID
from sweep.models.runs import Runs
from sweep.models.spec import Parameter

CHATTER = 0.25  # radians a tick: a body that has run down goes on rocking at up to this rate
DAMPER = Parameter("restitution", 0.5, "", "gain of the floor's damper; nothing bounces", 0, 1)
SPEC = replace(RIGID, name="classic", parameters=(*LAUNCH, DAMPER, *CRITERIA))


class ClassicDrawing(RigidDrawing):
    def still(self, samples: Columns) -> Flags:
        turn_rate = np.linalg.norm([samples["wx"], samples["wy"], samples["wz"]], axis=0)
        return turn_rate * np.sqrt(self.body.row_height / GRAVITY) < CHATTER


class ClassicModel(RigidModel):
    spec = SPEC

    def check(self, subject: Body) -> None:
        if not subject.marks:
            raise InputError(
                f"model classic moves the particles of a drawing, and {subject.name} is not one. "
                "Give a drawing such as tippe-drawn, or use model=top."
            )
        if subject.center[:2].any() or np.triu(subject.inertia, 1).any():
            raise InputError(
                f"model classic has no centre of mass off the axis and no products of inertia, "
                f"which {subject.name} gives. Use model=top."
            )

    def group(self, runs: Runs) -> Iterator[tuple[ClassicDynamics, Indices]]:
        needed = [sizes_for(body) for body in runs.subjects]
        for sizes in dict.fromkeys(needed):
            fitting = np.array([each == sizes for each in needed])
            yield ClassicDynamics(sizes), np.flatnonzero(fitting[runs.subject_index])

    def auto_dt(self, runs: Runs) -> Floats:
        return original_dt(runs)

    def trial(self, runs: Runs, dt: float) -> Trial:
        """The release is always high up, so a trial takes 900 of the original's steps to land."""
        launch = {"tilt": np.linspace(5, 175, len(runs)), "rpm": 600}
        return Trial(min(900 * original_dt(runs).max(), 2000 * dt), [runs.with_values(launch)])

    def drawing(self, run: Runs, dt: float) -> ClassicDrawing:
        [(dynamics, _)] = self.group(run)
        return ClassicDrawing(run, dynamics, max(dt, original_dt(run)[0]))


MODEL = ClassicModel()
