"""What of a run decides its compiled program. Its numbers don't, so a sweep rarely needs two."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sweep.bodies.body import Body
from sweep.models.rigid.events import TILTS
from sweep.models.runs import Runs

OPTIONAL_TERMS = (
    *("patch_radius", "slip_speed", "rolling_friction", "contour_friction", "contact_modulus"),
    *("air_drag", "air_density", "floor_radius", "slope"),
)
NO_IMBALANCE = 1e-12
SMOOTH, NARROW = 0.04, 0.9  # the width of a stance, over the radius of gyration about it
WIDE = 0.2  # the radius of a flat end over its depth: a body may settle onto a wider one


class SupportShape(NamedTuple):
    pieces: int
    off_axis: bool
    elliptic: bool


class SlotShape(NamedTuple):
    corners: int
    ellipsoids: int
    spline: bool


class Structure(NamedTuple):
    supports: tuple[SupportShape, ...]  # of a round body
    slots: tuple[SlotShape, ...]  # of any other
    lopsided: bool
    narrow: bool  # a round body can rest on two contacts that are close together
    side_contacts: bool = False  # on a round body's flat ends
    terms: tuple[str, ...] = ()  # the optional ones that aren't zero

    @property
    def shares_load(self) -> bool:
        """Whether the plain passes may be too slow to share the load between its contacts."""
        return self.narrow or self.side_contacts or len(self.slots) > 1


def structures(runs: Runs) -> Iterator[tuple[Structure, NDArray[np.intp]]]:
    """Each of the runs' structures, with the rows that have it."""
    of_bodies = [_of_body(body) for body in runs.subjects]
    distinct = list(dict.fromkeys(of_bodies))
    traits = np.array([distinct.index(each) for each in of_bodies])[runs.subject_index]
    sides = _need_side_contacts(runs)
    for switch in (sides, *(runs[name] != 0 for name in OPTIONAL_TERMS)):
        traits = 2 * traits + switch
    for trait in np.unique(traits):
        rows = np.flatnonzero(traits == trait)
        terms = tuple(name for name in OPTIONAL_TERMS if runs[name][rows[0]])
        own = of_bodies[runs.subject_index[rows[0]]]
        yield own._replace(side_contacts=bool(sides[rows[0]]), terms=terms), rows


def is_lopsided(body: Body) -> bool:
    return not body.is_round or body.imbalance > NO_IMBALANCE


def _of_body(body: Body) -> Structure:
    supports = tuple(
        SupportShape(
            pieces=1 if len(support) == 1 else -(-len(support) // 4) * 4,
            off_axis=any(arc.radial != 0 for arc in support),
            elliptic=any(arc.radial_semi_axis != arc.axial_semi_axis for arc in support),
        )
        for support in body.supports
    )
    slots = tuple(
        SlotShape(len(it.corners), len(it.ellipsoids), it.spline is not None)
        for it in (body.hull.slots if body.hull else ())
    )
    return Structure(
        supports, slots, is_lopsided(body), len(supports) > 1 and _has_narrow_stance(body)
    )


def _has_narrow_stance(body: Body) -> bool:
    """On its side, as a coin has. A flywheel has one too, but comes to rest on its tip and rim."""
    if not all(radius > abs(height) for radius, height in body.rims):
        return False
    tilts = np.radians(TILTS)
    heights = body.heights(tilts)
    levers = np.diff(heights) / tilts[1]
    before, after, height = levers[:-2], levers[2:], heights[1:-2]
    gyration = np.sqrt(body.inertia_transverse / body.mass + height**2)
    stance = (after - before) / gyration
    return bool(((before < 0) & (after > 0) & (stance > SMOOTH) & (stance < NARROW)).any())


def _need_side_contacts(runs: Runs) -> NDArray[np.bool_]:
    """They triple the cost of a step, so they are for runs that may come to lie on a flat end.

    A balanced body settles onto a level floor without them.
    """
    radii, heights = runs.of_subject(lambda body: body.rims if body.is_round else [(0, 1)] * 2).T
    lying = abs(runs["tilt"] - [[0], [180]]) <= abs(runs["slope"])
    uneven = runs.of_subject(is_lopsided) | (runs["slope"] != 0) | (runs["floor_radius"] != 0)
    return np.any(
        (radii > 0) & (runs["gravity"] > 0) & (lying | (uneven & (radii > WIDE * abs(heights)))),
        axis=0,
    )
