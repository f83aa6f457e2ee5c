"""The figure of one run of a top."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sweep.bodies.body import Body
from sweep.bodies.design import BodyDesign, mass_properties
from sweep.models.backend import NUMPY, Columns, Floats
from sweep.models.figure import Curve, Panel, Quantity, Series, Track
from sweep.models.model import Dynamics, Instant, Model
from sweep.models.rigid.kinematics import RATES, RPM, rates
from sweep.models.runs import Runs
from sweep.models.scene import LEVEL, Drawing, Poses, Readout, SolidScene, Terrain, Timeline
from sweep.models.spec import Design
from sweep.models.vectors import Quaternion

# How a top is shown: its solid, its read-outs, and its motion between stored samples.
#
# A top turns most of a revolution from one sample to the next, so the way between them is
# integrated again, from every sample at once as one NumPy batch. What little each stretch misses
# the
# next sample by is spread along it, so that the motion passes through every stored state.

_ORIENTATION = ("qw", "qx", "qy", "qz")
_CREEP = 0.02  # of the body's reach a second: slower than this looks still


class Resumable(Dynamics, Protocol):
    def resume(self, runs: Runs, samples: Columns, dt: float) -> tuple[Any, Any]:
        """The constants and the state of runs that each start from a row of a trajectory."""


@dataclass(frozen=True, eq=False)
class RigidDrawing(Drawing):
    run: Runs  # just one
    dynamics: Resumable
    dt: float
    terrain: Terrain = LEVEL

    readouts = (
        Readout("{:z5.0f} rpm", lambda samples: samples["wz"] / RPM),
        Readout("tilt {:5.1f} deg", lambda samples: samples["tilt_deg"]),
    )
    timeline = Timeline("tilt", "tilt_deg", (0, 180))

    @property
    def body(self) -> Body:
        return self.run.subjects[0]

    @cached_property
    def scene(self) -> SolidScene:
        body, triangles = self.body, self.body.geometry.triangles
        origin = np.zeros(3) if triangles else body.center * [-1, -1, 0]
        triangles = triangles and triangles.moved(-body.center)
        poses = partial(_poses, origin)
        return SolidScene(body.section, poses, body.row_height, triangles, self.terrain)

    def still(self, samples: Columns) -> NDArray[np.bool_]:
        return _length(samples, "v") / self.body.reach + _length(samples, "w") < _CREEP

    def fill_in(self, samples: Columns) -> Columns:
        lengths = np.diff(samples["t"])
        if not (lengths > self.dt).any():
            return samples
        starts = {name: column[:-1] for name, column in samples.items()}
        steps, arrivals = self._integrate(starts, lengths)
        elapsed = self.dt * np.arange(len(steps))[:, None]
        stretches = {name: np.array([step[name] for step in steps]) for name in arrivals}
        goals = {name: samples[name][1:] for name in arrivals}
        filled = _bend(stretches, arrivals, goals, share=elapsed / lengths)
        filled["t"] = starts["t"] + elapsed

        inside = (elapsed < lengths * (1 - 1e-6)).T
        rows = {name: np.append(filled[name].T[inside], samples[name][-1]) for name in samples}
        return rows | _without_sign_jumps(_orientation(rows))

    def _integrate(self, starts: Columns, lengths: Floats) -> tuple[list[Columns], Columns]:
        """The columns at each whole step from `starts`, and where each arrives at its length."""
        copies = self.run.take(np.zeros(len(lengths), np.intp))
        constants, state = self.dynamics.resume(copies, starts, self.dt)
        last_steps = np.floor(np.round(lengths / self.dt, 6))

        def observe(step: int, later: Floats | float) -> Columns:
            return self.dynamics.observe(NUMPY, constants, state, self._instant(step, later))

        steps, arrivals = [starts], observe(0, lengths.clip(max=self.dt))
        for step in range(1, int(last_steps.max()) + 1):
            begin, end = self._instant(step - 1), self._instant(step)
            state = self.dynamics.advance(NUMPY, constants, state, begin, end)
            steps.append(observe(step, 0))
            if (arriving := last_steps == step).any():
                there = observe(step, (lengths - step * self.dt) * arriving)
                arrivals = {name: np.where(arriving, there[name], arrivals[name]) for name in there}
        return steps, arrivals

    def _instant(self, step: int, later: Floats | float = 0) -> Instant:
        return Instant(step, later, step * self.dt + later)


def _bend(stretches: Columns, arrivals: Columns, goals: Columns, share: Floats) -> Columns:
    """Stretches of shape (steps, intervals), moved by `share` of what they miss their goals by."""
    bent = {name: stretches[name] + share * (goals[name] - arrivals[name]) for name in goals}
    arrived = _orientation(arrivals)
    miss = _orientation(goals).after(arrived.inverse)
    shorter_way = np.copysign(share, miss.w)
    turn = Quaternion(1 - share + shorter_way * miss.w, *(miss.vector * shorter_way))
    orientation = turn.normalized(NUMPY).after(_orientation(stretches))
    return bent | dict(zip(_ORIENTATION, orientation, strict=True))


def _without_sign_jumps(orientation: Quaternion) -> Columns:
    """q and -q are the same pose, but the line from one to the other is no motion."""
    parts = np.array(orientation)
    turned = (parts[:, 1:] * parts[:, :-1]).sum(axis=0) < 0
    signs = np.cumprod(np.where([False, *turned], -1, 1))
    return dict(zip(_ORIENTATION, parts * signs, strict=True))


def _poses(origin: Floats, samples: Columns) -> Poses:
    """Of a frame whose origin lies at `origin` from the centre of mass."""
    orientation = _orientation(samples).normalized(NUMPY)
    axes = np.array([orientation.x_axis, orientation.y_axis, orientation.z_axis])
    position = np.column_stack([samples[axis] for axis in "xyz"])
    return Poses(position + axes.T @ origin, rotation=axes.T, turn_rate=_length(samples, "w"))


def _orientation(samples: Columns) -> Quaternion:
    return Quaternion(*(samples[name] for name in _ORIENTATION))


def _length(samples: Columns, vector: str) -> Floats:
    return np.linalg.norm([samples[vector + axis] for axis in "xyz"], axis=0)


MILLI = 1000
SETTLING = (1, 2)  # steps after a sample
MAX_FILLED = 500_000  # steps of a run; a longer one is plotted from its samples alone


class RigidModel(Model):
    derived = RATES

    @abstractmethod
    def drawing(self, run: Runs, dt: float) -> RigidDrawing: ...

    def build_ahead(self, design: Design, every: Iterable[Mapping[str, float]]) -> None:
        assert isinstance(design, BodyDesign)
        design.build_ahead(every)

    def computed(self, subject: Body, key: str) -> float:
        return mass_properties(subject).get(key, np.nan)

    def nearness(self, summary: Columns, event: str) -> Floats:
        return (summary["max_tilt"] if event == "flipped" else 180 - summary["final_tilt"]) / 180

    def outlasted(self, summary: Columns, column: str) -> NDArray[np.bool_]:
        moving, standing = (np.equal(summary[name], False) for name in ("stopped", "fell"))
        going_on = {
            "stop_time": moving,
            "fall_time": moving & standing & (summary["outcome"] != "fallen"),
            "inverted_time": moving & standing & (summary["inverted_time"] > 0),
        }
        return going_on.get(column, moving & False)

    def derive(self, runs: Runs, steps: Floats, samples: Columns, names: Sequence[str]) -> Columns:
        found = rates(samples)
        return {name: found[name] for name in names}

    def fill_in(self, run: Runs, dt: float, samples: Columns) -> Columns:
        """Without the first steps from each sample, in which a rolling contact slips a little."""
        filled = self._at_every_step(run, dt, samples)
        stored = np.searchsorted(filled["t"], samples["t"])
        keep = np.ones(len(filled["t"]), bool)
        keep[np.add.outer(stored, SETTLING).clip(max=len(keep) - 1)] = False
        keep[stored] = True
        return {name: column[keep] for name, column in filled.items()}

    def _at_every_step(self, run: Runs, dt: float, samples: Columns) -> Columns:
        drawing = self.drawing(run, dt)
        if samples["t"][-1] < MAX_FILLED * drawing.dt:  # a top wobbles faster than it is sampled
            with np.errstate(all="ignore"):  # a run that is about to diverge may overflow
                samples = drawing.fill_in(samples)
        return samples

    def figure(self, run: Runs, dt: float, samples: Columns) -> tuple[Panel, ...]:
        samples, terrain = self._at_every_step(run, dt, samples), self.drawing(run, dt).terrain
        panels = top_panels(samples, run["flip_angle"][0], terrain)
        turn = [] if run.subjects[0].is_round else [_turn(samples)]
        side_view = (
            [] if terrain == LEVEL else [_side_view(samples, terrain, run.subjects[0].reach)]
        )
        return (*panels[:2], *turn, *panels[2:], *side_view)


def _turn(samples: Columns) -> Series:
    turn = np.append(
        0, np.cumsum(np.diff(samples["t"]) * (samples["wz"][1:] + samples["wz"][:-1]) / 2)
    )
    return Series(
        Quantity("turn about the vertical", "turns"), (Curve(samples["t"], turn / (2 * np.pi)),)
    )


def _side_view(samples: Columns, terrain: Terrain, reach: float) -> Track:
    x = np.linspace(samples["x"].min() - 2 * reach, samples["x"].max() + 2 * reach, 201)
    floor = np.column_stack([x, terrain.height(x, 0 * x)])
    return Track(
        "The same from the side, over the floor at y = 0",
        Quantity("x", "mm"),
        Quantity("z", "mm"),
        samples["t"],
        (Curve(MILLI * samples["x"], MILLI * samples["z"]),),
        (MILLI * floor[np.isfinite(floor[:, 1])],),
    )


def top_panels(samples: Columns, flip_angle: float, terrain: Terrain = LEVEL) -> tuple[Panel, ...]:
    t, spins = samples["t"], rates(samples)

    height = samples["z"] - terrain.height(samples["x"], samples["y"])

    def curve(values: Floats, name: str = "") -> Curve:
        return Curve(t, values, name)

    return (
        Series(
            Quantity("tilt", "deg", (0, 45, 90, 135, 180)),
            (curve(samples["tilt_deg"]),),
            {"flip angle": flip_angle},
        ),
        Series(
            Quantity("spin", "rpm"),
            (
                curve(spins["spin_rpm"], "about the vertical"),
                curve(spins["axial_rpm"], "about its own axis"),
            ),
        ),
        Series(Quantity("height of centre of mass", "mm"), (curve(MILLI * height),)),
        Series(Quantity("energy", "mJ"), (curve(MILLI * samples["energy"]),)),
        Track(
            "Path of the centre of mass over the floor",
            Quantity("x", "mm"),
            Quantity("y", "mm"),
            t,
            (Curve(MILLI * samples["x"], MILLI * samples["y"]),),
        ),
    )
