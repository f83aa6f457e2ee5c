"""`model: particles`, as the engine sees it."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.models.backend import Columns, Floats
from sweep.models.figure import Curve, Panel, Quantity, Series
from sweep.models.model import Model
from sweep.models.particles import checks
from sweep.models.particles.launch import structure_of
from sweep.models.particles.measures import PARTS
from sweep.models.particles.scales import cases, scales
from sweep.models.particles.spec import SPEC
from sweep.models.particles.state import LARGE, Structure
from sweep.models.particles.system import Strand, System
from sweep.models.runs import Runs
from sweep.models.scene import CloudScene, Drawing, Readout, Timeline
from sweep.models.solver import Arrays, Integration, Launch, Processor, Solver
from sweep.models.spec import Precision

# What the replay and the figure of one run show.


class ParticleDrawing(Drawing):
    readouts = (
        Readout("kinetic energy {:.3g} J", lambda rows: rows["kinetic_energy"]),
        Readout("half-mass radius {:.3g} m", lambda rows: rows["half_mass_radius"]),
    )
    timeline = Timeline("kinetic", "kinetic_energy")

    def __init__(self, system: System, falls: bool) -> None:
        bonded = [
            np.arange(1, it.size + 1) % it.count > 0
            if isinstance(it, Strand)
            else np.zeros(it.size, bool)
            for it in system.named.values()
        ]
        walls = np.array(system.walls.bounds) if system.walls else None
        pinned = any(getattr(it, "fixed", "none") != "none" for it in system.named.values())
        upright = falls or pinned
        self._scene = CloudScene(walls, np.flatnonzero(np.hstack(bonded)), upright)

    @property
    def scene(self) -> CloudScene:
        return self._scene

    def fill_in(self, samples: Columns) -> Columns:
        return samples

    def still(self, samples: Columns) -> NDArray[np.bool_]:
        return samples["kinetic_energy"] == 0


def particle_panels(samples: Columns) -> tuple[Panel, ...]:
    t = samples["t"]
    parts = {name: samples[name] for name in (*PARTS, "dissipated_energy") if samples[name].any()}
    curves = [Curve(t, values, name.removesuffix("_energy")) for name, values in parts.items()]
    total = Curve(t, samples["energy"] + samples["dissipated_energy"], "sum")
    return (
        Series(Quantity("energy", "J"), (*curves, total)),
        Series(Quantity("half-mass radius", "m"), (Curve(t, samples["half_mass_radius"]),)),
    )


CPU_PAIRS, CPU_LANES = 256, 16  # what a core takes in about the time of one pair
GPU_PARTICLES, GPU_LANES = 65_536, 1024
MAX_CHECKED = 2_000_000  # particles, over the launches that are tried before a sweep starts
SOFT = 0.05  # an overlap that changes results
ROUGH = 0.05  # a kick, as on an orbit of 25 steps


@dataclass(frozen=True)
class ParticleSolver(Solver):
    structure: Structure
    substeps: int

    @property
    def is_large(self) -> bool:
        return self.structure.count >= LARGE

    def lanes(self, gpu: bool) -> int:
        count = self.structure.count
        lanes = (
            min(GPU_PARTICLES // count, GPU_LANES) if gpu else min(CPU_PAIRS // count**2, CPU_LANES)
        )
        return 1 if self.is_large else max(lanes, 1)

    def start(self, launch: Launch, processor: Processor, saved: Arrays | None) -> Integration:
        from sweep.models.particles.integration import ParticleIntegration

        lanes = self.lanes(processor.is_gpu)
        return ParticleIntegration(self.structure, self.substeps, lanes, launch, processor, saved)


class ParticleModel(Model):
    spec = SPEC

    def group(self, runs: Runs) -> Iterator[tuple[ParticleSolver, NDArray[np.intp]]]:
        rows = defaultdict[ParticleSolver, list[int]](list)
        for row, case in enumerate(cases(runs)):
            rows[ParticleSolver(structure_of(case), scales(case).substeps)].append(row)
        return ((solver, np.array(own)) for solver, own in rows.items())

    def auto_dt(self, runs: Runs) -> Floats:
        return np.array([scales(case).dt for case in cases(runs)])

    def check(self, subject: Any) -> None:
        checks.check_memory(subject)

    def check_launch(self, runs: Runs, dt: float | None, precision: Precision) -> list[str]:
        every = cases(runs)
        some = every[:: -(-sum(case.system.count for case in every) // MAX_CHECKED)]
        return [line for case in some for line in checks.check_launch(case, dt, precision)]

    def caveats(self, summary: Columns, subject_of: Callable[[int], Any]) -> list[str]:
        deepest, kick = (
            np.nanmax(summary[name].astype(float), initial=0)
            for name in ("max_overlap", "max_kick")
        )
        soft = (
            f"Spheres overlapped by up to {deepest:.0%} of a diameter, so these results are for "
            "soft grains. For hard ones, raise stiffness."
        )
        rough = (
            f"A close encounter was too quick for the step (max_kick is up to {kick:.2g}), so the "
            "paths of those in it are wrong. Lower dt, or raise softening."
        )
        return [soft] * bool(deepest > SOFT) + [rough] * bool(kick > ROUGH)

    def drawing(self, run: Runs, dt: float) -> ParticleDrawing:
        return ParticleDrawing(run.subjects[0], falls=bool(run["gravity"][0]))

    def figure(self, run: Runs, dt: float, samples: Columns) -> tuple[Panel, ...]:
        return particle_panels(samples)


MODEL = ParticleModel()
