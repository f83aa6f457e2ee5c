"""`model: particles` as a `Model`: its solver, its pictures, and the checks of a launch."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sweep.environment import memory
from sweep.errors import InputError
from sweep.inputs.units import AIR_DENSITY
from sweep.models.backend import Columns, Floats
from sweep.models.figure import Curve, Panel, Quantity, Series
from sweep.models.model import Model
from sweep.models.particles.diagnostics import ENERGIES
from sweep.models.particles.remnants import near_pairs
from sweep.models.particles.scales import HEAVY, Case, Structure, cases, scales
from sweep.models.particles.spec import SPEC
from sweep.models.particles.state import EXCLUDED, LARGE, exclusion_ids
from sweep.models.particles.system import Grains, Strand, System
from sweep.models.runs import Runs
from sweep.models.scene import CloudScene, Drawing, Readout, Timeline
from sweep.models.solver import Arrays, Integration, Launch, Processor, Solver
from sweep.models.spec import Precision

# Limits on a batch of small runs. A core steps that many pairs in about the time of one.
CPU_PAIRS, CPU_LANES = 256, 16
CPU_ATTRACTING_PAIRS = 16  # with more, XLA doesn't compile the loop of steps as one kernel
GPU_PARTICLES, GPU_LANES = 65_536, 1024  # enough to fill a GPU
BYTES_PER_PARTICLE = 2500  # at the peak of a run with contacts
MAX_CHECKED = 2_000_000  # particles, over the launches that are checked before a sweep starts
MAX_LAUNCH_OVERLAP = 0.1  # of the smaller diameter: more would shoot the spheres apart
SOFT_OVERLAP = 0.05  # a `max_overlap` that changes results
LARGE_KICK = 0.05  # the `max_kick` of an orbit of only 25 steps


@dataclass(frozen=True)
class ParticleSolver(Solver):
    structure: Structure
    substeps: int
    needs_float64: bool

    @property
    def is_large(self) -> bool:
        return self.structure.count >= LARGE

    def lanes(self, gpu: bool) -> int:
        if self.is_large:
            return 1
        if gpu:
            return min(GPU_PARTICLES // self.structure.count, GPU_LANES)
        pairs = CPU_ATTRACTING_PAIRS if self.structure.attracts else CPU_PAIRS
        return max(min(pairs // self.structure.count**2, CPU_LANES), 1)

    def precision(self, asked: Precision) -> Precision:
        return "float64" if self.needs_float64 else asked

    def start(self, launch: Launch, processor: Processor, saved: Arrays | None) -> Integration:
        from sweep.models.particles.integration import ParticleIntegration

        lanes = self.lanes(processor.is_gpu)
        launch = replace(launch, precision=self.precision(launch.precision))
        return ParticleIntegration(self.substeps, lanes, launch, processor, saved)


@dataclass(frozen=True)
class ParticleDrawing(Drawing):
    system: System
    falls: bool  # whether there is uniform gravity
    all_have_mass: bool

    readouts = (
        Readout("kinetic energy {:.3g} J", lambda rows: rows["kinetic_energy"]),
        Readout("half-mass radius {:.3g} m", lambda rows: rows["half_mass_radius"]),
    )
    timeline = Timeline("kinetic", "kinetic_energy")

    @cached_property
    def scene(self) -> CloudScene:
        groups, walls = self.system.named.values(), self.system.walls
        # The last bead of a strand has no bond, and any other particle is a strand of one.
        bonded = [
            np.arange(1, it.size + 1) % (it.count if isinstance(it, Strand) else 1) for it in groups
        ]
        upright = self.falls or any(getattr(it, "fixed", "none") != "none" for it in groups)
        bounds = np.array(walls.bounds) if walls else None
        return CloudScene(bounds, np.flatnonzero(np.hstack(bonded)), upright)

    def resample(self, samples: Columns) -> Columns:
        return samples

    def still(self, samples: Columns) -> NDArray[np.bool_]:
        return (samples["kinetic_energy"] == 0) & self.all_have_mass


class ParticleModel(Model):
    spec = SPEC

    def group(self, runs: Runs) -> Iterator[tuple[ParticleSolver, NDArray[np.intp]]]:
        rows = defaultdict[ParticleSolver, list[int]](list)
        for row, case in enumerate(cases(runs)):
            found = scales(case)
            rows[ParticleSolver(found.structure, found.substeps, found.needs_float64)].append(row)
        return ((solver, np.array(each)) for solver, each in rows.items())

    def auto_dt(self, runs: Runs) -> Floats:
        return np.array([scales(case).dt for case in cases(runs)])

    def check(self, subject: Any) -> None:
        if (needed := subject.count * BYTES_PER_PARTICLE) > memory():
            raise InputError(
                f"{subject.count:,} particles need about {needed / 1e9:,.1f} GB of memory, and "
                f"{memory() / 1e9:,.1f} GB can be used here. Lower the count."
            )

    def is_in_si_units(self, parameters: Columns) -> bool:
        """Only nature's G, or a uniform gravity in its place, ties a system to SI."""
        constant = parameters["gravitational_constant"].max()
        return bool(constant <= MAX_SI_CONSTANT and (constant or parameters["gravity"].any()))

    def check_launch(self, runs: Runs, dt: float | None, precision: Precision) -> list[str]:
        return [line for case in _sample(runs) for line in _check_launch(case, dt)]

    def assumptions(self, runs: Runs) -> list[str]:
        lengths, lines = defaultdict[str, list[float]](list), []
        for case in (some := _sample(runs)):
            particles = case.particles
            for index in np.unique(particles.group[particles.softening > 0]):
                if case.softening is None:
                    length = particles.softening[particles.group == index].max()
                    lengths[case.system.names[index]].append(length)
        if lengths:
            spans = (dict.fromkeys(f"{f(it):.2g}" for f in (min, max)) for it in lengths.values())
            each = (
                f"{' to '.join(it)} m in {name}" for name, it in zip(lengths, spans, strict=True)
            )
            lines.append(
                "Many point masses are taken for a smooth distribution, with a softening of "
                f"{', '.join(each)}."
            )
        if any(scales(case).needs_float64 for case in some):
            lines.append("Runs whose particles are too fine for float32 are in float64.")
        return lines

    def caveats(self, summary: Columns, subject_of: Callable[[int], Any]) -> list[str]:
        lines = []
        if (deepest := np.nanmax(summary["max_overlap"].astype(float), initial=0)) > SOFT_OVERLAP:
            lines.append(
                f"Spheres overlapped by up to {deepest:.0%} of a diameter, so these results are "
                "for soft grains. For hard ones, raise stiffness."
            )
        if (kick := np.nanmax(summary["max_kick"].astype(float), initial=0)) > LARGE_KICK:
            lines.append(
                f"A close encounter was too quick for the step (max_kick is up to {kick:.2g}), so "
                "the paths of those in it are wrong. Lower dt. If points collide, give them a "
                "radius or a softening."
            )
        return lines

    def drawing(self, run: Runs, dt: float) -> ParticleDrawing:
        [case] = cases(run)
        return ParticleDrawing(case.system, bool(case.gravity), bool(case.particles.mass.all()))

    def figure(self, run: Runs, dt: float, samples: Columns) -> tuple[Panel, ...]:
        t = samples["t"]
        names = [name for name in (*ENERGIES, "dissipated_energy") if samples[name].any()]
        curves = [Curve(t, samples[name], name.removesuffix("_energy")) for name in names]
        total = Curve(t, samples["energy"] + samples["dissipated_energy"], "sum")
        return (
            Series(Quantity("energy", "J"), (*curves, total)),
            Series(Quantity("half-mass radius", "m"), (Curve(t, samples["half_mass_radius"]),)),
        )


MAX_SI_CONSTANT = 1e-9  # a greater gravitational_constant shows other units than SI
MODEL = ParticleModel()


def _sample(runs: Runs) -> list[Case]:
    """All the runs, or as many as have `MAX_CHECKED` particles, spread evenly."""
    every = cases(runs)
    return every[:: -(-sum(case.system.count for case in every) // MAX_CHECKED)]


def _check_launch(case: Case, dt: float | None) -> list[str]:
    """Refuse a launch that can't succeed, and give warnings about one that may mislead."""
    particles = case.particles
    _refuse_outside(case)
    _refuse_coincident(case)
    _refuse_overlaps(case)
    found, warnings = scales(case), _density_warnings(case)
    if dt and dt > found.stable_dt:
        raise InputError(
            f"dt={dt:g} is too long for the stiffness or the speeds: over {found.stable_dt:.2g} s, "
            f"contacts are missed or gain energy. Use dt=auto, which is {found.dt:g} s."
        )
    points = particles.in_bulk & (particles.radius == 0) & ~particles.is_bead
    is_heavy = particles.mass[points].sum() > HEAVY * particles.mass.sum()
    if is_heavy and case.attracts and case.softening == 0:
        warnings.append(
            "So many point masses with softening=0 have close encounters that the step doesn't "
            "follow. Try softening=auto."
        )
    return warnings


def _density_warnings(case: Case) -> list[str]:
    if case.gravitational_constant > MAX_SI_CONSTANT:
        return []
    return [
        f"the particles of {name} are lighter than air; its mass is that of the whole group."
        for name, group in case.system.named.items()
        if isinstance(group, Grains)
        and group.mass
        and group.particle_mass < AIR_DENSITY * group.particle_volume
    ]


def _named(case: Case, *numbers: int) -> str:
    """Particles in words, counted from 1: `particle 3 of moon and particle 7 of planet`."""
    groups = case.particles.group
    places = (
        (each - groups.searchsorted(groups[each]) + 1, case.system.names[groups[each]])
        for each in numbers
    )
    return " and ".join(f"particle {number} of {name}" for number, name in places)


def _refuse_outside(case: Case) -> None:
    if case.system.walls is None:
        return
    particles, (low, high) = case.particles, np.array(case.system.walls.bounds)[..., None]
    beyond = np.maximum(low - particles.position, particles.position - high).max(0)
    if len(outside := np.flatnonzero(beyond > -(1 - 2 * MAX_LAUNCH_OVERLAP) * particles.radius)):
        place = ", ".join(f"{each:.4g}" for each in particles.position[:, outside[0]])
        raise InputError(
            f"{_named(case, outside[0])} starts at [{place}], in or beyond a wall. A box is "
            "centred on the origin. Move the group with `at`, or move the walls."
        )


def _refuse_coincident(case: Case) -> None:
    particles = case.particles
    order = np.lexsort(particles.position)
    same = np.flatnonzero(~np.diff(particles.position[:, order]).any(0))
    pairs = order[np.array([same, same + 1])]
    pairs = pairs[:, particles.mass[pairs].any(0)]
    if len(solid := pairs.T[particles.radius[pairs].all(0)]):
        raise InputError(f"{_named(case, *solid[0])} start at one place. Move a group with `at`.")
    if len(singular := pairs.T[~particles.softening[pairs].any(0)]) and case.attracts:
        raise InputError(
            f"{_named(case, *singular[0])} start at one place, where their attraction is "
            "infinite. Move a group with `at`, or set a softening."
        )


def _refuse_overlaps(case: Case) -> None:
    particles, radius = case.particles, case.particles.radius
    ids = exclusion_ids(particles.bond_length, radius)
    pairs = near_pairs(particles.position, radius, 1 - 1e-6)
    pairs = pairs[:, particles.mass[pairs].any(0)]
    one, other = pairs[:, abs(ids[pairs[0]] - ids[pairs[1]]) >= EXCLUDED]
    distance = np.linalg.norm(particles.position[:, one] - particles.position[:, other], axis=0)
    depth = (radius[one] + radius[other] - distance) / (2 * np.minimum(radius[one], radius[other]))
    if depth.max(initial=0) > MAX_LAUNCH_OVERLAP:
        worst = depth.argmax()
        raise InputError(
            f"{_named(case, one[worst], other[worst])} overlap by {min(depth[worst], 1):.0%} of a "
            "diameter at the launch, and would be shot apart. Move a group with `at`, or make "
            "the particles smaller."
        )
