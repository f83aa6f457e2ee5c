"""The automatic losses: what `patch_radius: auto` takes from the materials and the body."""

from dataclasses import replace

import numpy as np

from sweep.bodies.body import Body
from sweep.bodies.materials import MATERIALS, contact_modulus
from sweep.models.backend import NUMPY, Backend, Floats, Scalar
from sweep.models.rigid.kinematics import GRAVITY
from sweep.models.runs import Runs
from sweep.models.top import numerics

# Under `patch_radius: auto`. These are typical values; docs/reference/physics.md gives the reasons.
EDGE_RADIUS = 0.25e-3  # m. No point or edge is sharper
HYSTERESIS = 0.25  # the torque against rolling, over the load and over the patch's radius
SOFT_MODULUS = 2e9  # Pa. A stiffer pair of materials has less hysteresis, in proportion
ROUGHNESS_ARM = 1e-5  # m. The least torque against rolling, over the load


def resolve_auto(
    runs: Runs, xp: Backend = NUMPY, mass: Scalar = None, reach: Scalar = None
) -> Runs:
    """Fill in `contact_modulus` and the rolling losses, and add `least_radius`.

    Only `patch_radius` stays NaN for auto. A fixed patch has no automatic rolling loss, and a
    stated loss of either kind takes its place. But `rolling_friction` doesn't on a body with a wide
    flat end: under it alone, a rim would rattle without limit.
    """
    where, isnan = xp.numpy.where, xp.numpy.isnan
    hertzian, stated = isnan(runs["patch_radius"]), runs["contact_modulus"]
    pair_modulus, hardness = _pair_constants(runs)
    modulus = where(stated > 0, stated, pair_modulus)
    weight = GRAVITY * (runs.of_subject(lambda body: body.mass) if mass is None else mass)
    # A sharper tip sinks in until the mean pressure is the hardness, and then bears as this ball.
    dent = where(stated > 0, 0, 4 / 3 * pair_modulus * weight**0.5 / (np.pi * hardness) ** 1.5)
    rolling, contour = runs["rolling_friction"], runs["contour_friction"]
    is_automatic = hertzian & (isnan(rolling) | runs.of_subject(_has_wide_end))
    reach = runs.of_subject(lambda body: body.reach) if reach is None else reach
    automatic = _rolling_resistance(xp, weight, reach, modulus)
    resolved = {
        "contact_modulus": where(hertzian, modulus, stated),
        "least_radius": xp.numpy.maximum(dent, EDGE_RADIUS),
        "rolling_friction": where(isnan(rolling), 0, rolling),
        "contour_friction": where(isnan(contour), where(is_automatic, automatic, 0), contour),
    }
    return replace(runs, parameters={**runs.parameters, **resolved})


def _rolling_resistance(xp: Backend, weight: Scalar, radius: Scalar, modulus: Scalar) -> Scalar:
    """The force against a rolling ball, over its weight: from hysteresis, or else roughness."""
    patch = (3 * weight * radius / (4 * modulus)) ** (1 / 3)
    hysteresis = HYSTERESIS * xp.numpy.minimum(SOFT_MODULUS / modulus, 1)
    return xp.numpy.maximum(hysteresis * patch, ROUGHNESS_ARM) / radius


def _has_wide_end(body: Body) -> bool:
    return body.is_round and any(r > numerics.WIDE_END * abs(z) for r, z in body.rims)


def _pair_constants(runs: Runs) -> Floats:
    """The contact modulus of each run's tip on its floor, and the hardness of the softer one."""
    tips = [body.tip_material.material for body in runs.subjects]
    found, left = np.empty((len(runs), 2)), np.full(len(runs), True)
    while left.any():  # there are few floors, and sorting text is slow
        floor = MATERIALS[runs["floor"][left.argmax()]]
        pairs = [(contact_modulus(it, floor), min(it.hardness, floor.hardness)) for it in tips]
        rows = runs["floor"] == floor.name
        found[rows], left[rows] = np.array(pairs)[runs.subject_index[rows]], False
    return found.T
