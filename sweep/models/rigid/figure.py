"""The figure of one run of a top."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from sweep.bodies.body import Body
from sweep.bodies.design import BodyDesign, mass_properties
from sweep.models.backend import Columns, Floats
from sweep.models.figure import Curve, Panel, Quantity, Series, Track
from sweep.models.model import Model
from sweep.models.rigid.derived import RATES, rates
from sweep.models.rigid.draw import RigidDrawing
from sweep.models.runs import Runs
from sweep.models.scene import LEVEL, Terrain
from sweep.models.spec import Design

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
