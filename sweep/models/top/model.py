"""`model: top`, as the engine and the studies see it."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

import numpy as np

from sweep.bodies.body import Body
from sweep.inputs.plausible import Plausible
from sweep.models.backend import Columns, Floats, Indices
from sweep.models.model import TRIAL_STEPS, CustomLaw, Theory, Trial
from sweep.models.rigid.model import RigidDrawing, RigidModel
from sweep.models.runs import Runs
from sweep.models.scene import Terrain
from sweep.models.spec import Precision
from sweep.models.top import checks
from sweep.models.top.derived import DERIVED, derive
from sweep.models.top.differentiable import DifferentiableTop
from sweep.models.top.dynamics import TopDynamics
from sweep.models.top.friction import LAWS, Laws, with_coefficient
from sweep.models.top.launch.faults import first_fault
from sweep.models.top.launch.motion import auto_dt
from sweep.models.top.launch.parameters import SEED, START, replaced
from sweep.models.top.prepare import structures
from sweep.models.top.spec import make_spec
from sweep.models.top.theory import ball, thresholds, verdict


class TopModel(RigidModel):
    derived = DERIVED
    ratios = ball.RATIOS
    boundaries = ball.BOUNDARIES
    ratio = staticmethod(ball.ratio)
    auto_dt = staticmethod(auto_dt)
    replaced = staticmethod(replaced)
    perturbations = staticmethod(thresholds.perturbations)

    def __init__(self, laws: Laws) -> None:
        self.laws, self.spec = laws, make_spec(laws)

    def group(self, runs: Runs) -> Iterator[tuple[TopDynamics, Indices]]:
        return ((TopDynamics(structure), rows) for structure, rows in structures(runs, self.laws))

    def plausible(self, name: str, runs: Runs) -> Plausible:
        return checks.plausible(name, runs) or super().plausible(name, runs)

    def check_launch(self, runs: Runs, dt: float | None, precision: Precision) -> list[str]:
        return checks.check_launch(runs)

    def idle_beside(self, numbers: Collection[str]) -> dict[str, str]:
        given = [it for it in ("patch_radius", "contact_modulus") if it in numbers]
        return {"floor": given[0]} if given else {}

    def first_fault(self, runs: Runs) -> tuple[int, str] | None:
        return first_fault(runs, self.laws)

    def trial(self, runs: Runs, dt: float) -> Trial:
        time = TRIAL_STEPS * dt
        runs = runs.with_values({it.name: np.nan for it in (SEED, *START)})
        # The coefficient varies over the whole range of slips, if those laws are compiled in.
        slip = 0.1 + runs.of_subject(lambda body: body.reach) / time
        curve = {"static_friction": 0.6, "stribeck_speed": slip, "viscous_friction": 0.05 / slip}
        runs = runs.with_values(curve)
        sliding = {  # and spinning, at every tilt
            **dict.fromkeys(["rpm_x", "rpm_y", "drop"], 0.0),
            "tilt": np.linspace(5, 175, len(runs)),
            "rpm": 60 / time,
            "push": 0.1,
            "gravity": 1 / time,
            "friction": 0.3,
            "restitution": 0.5,
        }
        bouncing = sliding | {"drop": 0.045 * time}  # which lands at 0.3 m/s
        # Nearly weightless and tumbling: a third flip, a third rise, and a third hold neither.
        tossed = {
            **dict.fromkeys(["rpm", "rpm_x", "push", "phase"], 0.0),
            "gravity": 1e-6,
            "tilt": 90.0,
            "rpm_y": 60 * np.array([0.2, -0.2, 0.9]) / time,
            "drop": 0.999 * runs.of_subject(lambda body: body.reach),  # clear, yet not in flight
            "flip_angle": 100.0,
            "flip_hold": 0.6 * time,
        }
        return Trial(time, [runs.with_values(each) for each in (sliding, bouncing, tossed)])

    def comes_to_rest(self, runs: Runs) -> bool:
        is_slowed = np.isnan(runs["patch_radius"]) & (runs["friction"] * runs["gravity"] > 0)
        return bool((is_slowed & (runs["slope"] == 0)).all())

    def describe(self, subject: Body) -> list[str]:
        return [*verdict.expectations(subject), *checks.classic_advice(subject)]

    def expects_event(self, subject: Body) -> bool:
        return verdict.resembles_tippe_top(subject)

    def advice(self, subject: Body, sought: bool = False) -> list[str]:
        return [*verdict.why_no_flip(subject, sought), *checks.classic_advice(subject)]

    def objection(self, runs: Runs, along: str, event: str | None) -> str:
        return thresholds.objection(runs, along, event)

    def assumptions(self, runs: Runs) -> list[str]:
        return checks.guessed_materials(runs)

    def caveats(self, summary: Columns, subject_of: Callable[[int], Body]) -> list[str]:
        return checks.false_rests(summary, subject_of)

    def theory(self, runs: Runs, along: str, event: str) -> Theory:
        return thresholds.theory(runs, along, event, self.laws)

    def differentiable(
        self,
        run: Runs,
        numbers: Mapping[str, float | None],
        names: Sequence[str],
        friction: CustomLaw | None = None,
    ) -> DifferentiableTop:
        laws = with_coefficient(self.laws, *friction) if friction else self.laws
        return DifferentiableTop(run, numbers, names, laws)

    def derive(self, runs: Runs, steps: Floats, samples: Columns, names: Sequence[str]) -> Columns:
        return derive(runs, steps, samples, names, self.laws)

    def drawing(self, run: Runs, dt: float) -> RigidDrawing:
        [(dynamics, _)] = self.group(run)
        terrain = Terrain(run["floor_radius"][0], np.radians(run["slope"][0]))
        step = max(dt, auto_dt(run)[0])  # a finer step would look the same
        return RigidDrawing(run, dynamics, step, terrain)


MODEL = TopModel(LAWS)
