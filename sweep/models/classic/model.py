"""`model: classic`, as the engine sees it."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from sweep.bodies.body import Body
from sweep.errors import InputError
from sweep.models.backend import Floats
from sweep.models.classic.draw import ClassicDrawing
from sweep.models.classic.dynamics import ClassicDynamics
from sweep.models.classic.launch import original_dt, slots_for
from sweep.models.classic.spec import SPEC
from sweep.models.model import Trial
from sweep.models.rigid.figure import RigidModel
from sweep.models.runs import Runs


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

    def group(self, runs: Runs) -> Iterator[tuple[ClassicDynamics, NDArray[np.intp]]]:
        needed = [slots_for(body) for body in runs.subjects]
        for slots in dict.fromkeys(needed):
            fitting = np.array([each == slots for each in needed])
            yield ClassicDynamics(slots), np.flatnonzero(fitting[runs.subject_index])

    def auto_dt(self, runs: Runs) -> Floats:
        return original_dt(runs)

    def trial(self, runs: Runs, dt: float) -> Trial:
        """It is always released high up, and has landed after 900 of the original's steps."""
        launch = {"tilt": np.linspace(5, 175, len(runs)), "rpm": 600}
        return Trial(min(900 * original_dt(runs).max(), 2000 * dt), [runs.with_values(launch)])

    def drawing(self, run: Runs, dt: float) -> ClassicDrawing:
        [(dynamics, _)] = self.group(run)
        return ClassicDrawing(run, dynamics, max(dt, original_dt(run)[0]))


MODEL = ClassicModel()
