"""`model: top`, as the engine sees it."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from sweep.bodies.body import Body
from sweep.models.backend import Columns, Floats
from sweep.models.model import TRIAL_STEPS, Perturbation, Theory, Trial
from sweep.models.rigid.display import RigidDrawing, RigidModel
from sweep.models.runs import Runs
from sweep.models.scene import Terrain
from sweep.models.spec import Precision
from sweep.models.top import thresholds
from sweep.models.top.advice import classic_advice, why_no_flip
from sweep.models.top.caveats import rests, slumps
from sweep.models.top.checks import check_launch
from sweep.models.top.derived import DERIVED, derive
from sweep.models.top.differentiable import DifferentiableTop
from sweep.models.top.dynamics import TopDynamics
from sweep.models.top.launch import auto_dt, landing, tossed
from sweep.models.top.spec import SPEC
from sweep.models.top.structure import structures
from sweep.models.top.theory import expectations
from sweep.models.top.theory.ratios import BOUNDARIES, RATIOS, ratio


class TopModel(RigidModel):
    spec = SPEC
    derived = DERIVED
    ratios = RATIOS
    boundaries = BOUNDARIES

    def group(self, runs: Runs) -> Iterator[tuple[TopDynamics, NDArray[np.intp]]]:
        return ((TopDynamics(structure), rows) for structure, rows in structures(runs))

    def auto_dt(self, runs: Runs) -> Floats:
        return auto_dt(runs)

    def check_launch(self, runs: Runs, dt: float | None, precision: Precision) -> list[str]:
        return check_launch(runs)

    def trial(self, runs: Runs, dt: float) -> Trial:
        time = TRIAL_STEPS * dt
        on_the_floor = [landing(runs, time, bouncing) for bouncing in (False, True)]
        return Trial(time, [*on_the_floor, tossed(runs, time)])

    def describe(self, subject: Body) -> list[str]:
        return [*expectations(subject), *classic_advice(subject)]

    def advice(self, subject: Body, sought: bool = False) -> list[str]:
        return [*why_no_flip(subject, sought), *classic_advice(subject)]

    def caveats(self, summary: Columns, subject_of: Callable[[int], Body]) -> list[str]:
        return [*slumps(summary, subject_of), *rests(summary, subject_of)]

    def theory(self, runs: Runs, along: str, event: str) -> Theory:
        return thresholds.theory(runs, along, event)

    def ratio(self, subject: Body, name: str) -> float:
        return ratio(subject, name)

    def perturbations(self, runs: Runs) -> list[Perturbation]:
        return thresholds.perturbations(runs)

    def differentiable(
        self, run: Runs, numbers: Mapping[str, float | None], names: Sequence[str]
    ) -> DifferentiableTop:
        return DifferentiableTop(run, numbers, names)

    def derive(self, runs: Runs, steps: Floats, samples: Columns, names: Sequence[str]) -> Columns:
        return derive(runs, steps, samples, names, self.group)

    def drawing(self, run: Runs, dt: float) -> RigidDrawing:
        [(dynamics, _)] = self.group(run)
        terrain = Terrain(run["floor_radius"][0], np.radians(run["slope"][0]))
        step = max(dt, auto_dt(run)[0])  # no eye sees a finer one
        return RigidDrawing(run, dynamics, step, terrain)


MODEL = TopModel()
