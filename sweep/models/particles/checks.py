"""Launches that can't succeed, and those that are likely to mislead."""

import os
from contextlib import suppress

import numpy as np

from sweep.errors import InputError
from sweep.inputs.units import AIR_DENSITY, LIKELY_DENSITY
from sweep.models.particles.census import near_pairs
from sweep.models.particles.launch import kinship
from sweep.models.particles.placing import Particles
from sweep.models.particles.scales import HEAVY, INDIVIDUALS, Case, scales
from sweep.models.particles.state import KIN, RESOLVED
from sweep.models.particles.system import Grains, System
from sweep.models.spec import Precision

BYTES_PER_PARTICLE = 2500  # at the peak of a run with contacts
DEEP = 0.1  # of the smaller diameter


def check_memory(system: System) -> None:
    with suppress(AttributeError, ValueError, OSError):  # not every system tells
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        if (needed := system.count * BYTES_PER_PARTICLE) > memory > 0:
            raise InputError(
                f"{system.count:,} particles need about {needed / 1e9:.0f} GB of memory, and this "
                f"machine has {memory / 1e9:.0f} GB. Lower the count."
            )


def check_launch(case: Case, dt: float | None, precision: Precision) -> list[str]:
    particles = case.particles
    _refuse_outside(case)
    _refuse_coincident(case)
    _refuse_overlaps(case)
    found, warnings = scales(case), _about_densities(case)
    if dt and dt > found.stable_dt:
        raise InputError(
            f"dt={dt:g} is too long for the stiffness or the speeds: over {found.stable_dt:.2g} s, "
            f"contacts are missed or gain energy. Use dt=auto, which is {found.dt:g} s."
        )
    points = (particles.radius == 0) & (particles.mass < HEAVY * particles.mass.sum())
    if (
        case.attracts
        and len(particles) > INDIVIDUALS
        and not case.softening
        and particles.mass[points].sum() > HEAVY * particles.mass.sum()
    ):
        spacing = found.size / len(particles) ** (1 / 3)
        warnings.append(
            "Point masses with no softening have close encounters that no fixed step can follow. "
            f"Try softening={spacing / 2:.2g}."
        )
    if precision == "float32" and _is_too_fine(particles, found.touches):
        warnings.append(
            "Some particles are too small, for their distance from the others, for float32 to "
            "resolve their contacts. Use precision=float64."
        )
    return warnings


def _about_densities(case: Case) -> list[str]:
    if case.gravitational_constant > 1e-9:  # in units of the user's own
        return []
    warnings = []
    for name, group in case.system.named.items():
        if not isinstance(group, Grains):
            continue
        if group.density and group.density < LIKELY_DENSITY[0]:
            cure = f"If you meant g/cm^3, write {group.density:g} g/cm^3"
            warnings.append(f"{name} has a density of {group.density:g} kg/m^3. {cure}.")
        elif group.mass and group.particle_mass < AIR_DENSITY * group.particle_volume:
            cure = "mass is that of the whole group, in kg, and particle_radius is in metres"
            warnings.append(f"the particles of {name} are lighter than air: {cure}.")
    return warnings


def _is_too_fine(particles: Particles, touches: bool) -> bool:
    distance = abs(particles.position - np.median(particles.position, 1, keepdims=True)).max(0)
    grain = np.maximum(particles.radius * touches, particles.bond_length)
    return bool(((grain > 0) & (grain < RESOLVED * distance)).any())


def _named(case: Case, *numbers: int) -> str:
    """Such as `particle 3 of moon and particle 7 of planet`, counted from 1 as a file's rows."""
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
    if len(outside := np.flatnonzero(beyond > -(1 - 2 * DEEP) * particles.radius)):
        place = ", ".join(f"{each:.4g}" for each in particles.position[:, outside[0]])
        raise InputError(
            f"{_named(case, outside[0])} starts at [{place}], in or beyond a wall. A box is "
            "centred on the origin. Move the group with `at`, or move the walls."
        )


def _refuse_coincident(case: Case) -> None:
    particles = case.particles
    order = np.lexsort(particles.position)
    same = np.flatnonzero(~np.diff(particles.position[:, order]).any(0))
    solid = (particles.radius[order[same]] > 0) & (particles.radius[order[same + 1]] > 0)
    if solid.any():
        pair = order[same[solid][0] :][:2]
        raise InputError(f"{_named(case, *pair)} start at one place. Move a group with `at`.")
    if len(same) and case.attracts and not case.softening:
        raise InputError(
            f"{_named(case, *order[same[0] :][:2])} start at one place, where their attraction is "
            "infinite. Move a group with `at`, or set a softening."
        )


def _refuse_overlaps(case: Case) -> None:
    particles, radius = case.particles, case.particles.radius
    kin = kinship(particles.bond_length, radius)
    pairs = near_pairs(particles.position, radius, 1 - 1e-6)
    one, other = pairs[:, abs(kin[pairs[0]] - kin[pairs[1]]) >= KIN]
    distance = np.linalg.norm(particles.position[:, one] - particles.position[:, other], axis=0)
    depth = (radius[one] + radius[other] - distance) / (2 * np.minimum(radius[one], radius[other]))
    if depth.max(initial=0) > DEEP:
        worst = depth.argmax()
        raise InputError(
            f"{_named(case, one[worst], other[worst])} overlap by {min(depth[worst], 1):.0%} of a "
            "diameter at the launch, and would be shot apart. Move a group with `at`, or make "
            "the particles smaller."
        )
