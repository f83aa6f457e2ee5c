"""Why a top doesn't flip, and which drawings do under `classic` what they won't under `top`.

The original's inertia never turns with the body. That matters little if the inertia is about the
same around every axis, or if the body has no rounded underside to roll over on. So a drawing is
pointed out when it has both. This is a rule of thumb: only a run can tell.
"""

import numpy as np

from sweep.bodies.body import Body
from sweep.models.top.theory import verdict_on

NEARLY_EVEN = (0.75, 1.4)  # transverse over axial inertia
ROUNDED = 0.033  # of the radius: the root mean square distance of the underside from a ball


def why_no_flip(body: Body, sought: bool) -> list[str]:
    """Nothing unless its shape gives ground, since the launch may just have been too slow."""
    verdict = verdict_on(body)
    # One that suggests its own launch, as a coin does, knows what it is for.
    if not verdict.finds_fault or (verdict.kind == "no tippe top" and body.launch and not sought):
        return []
    # Whoever only looks at a peg top or a vase has no use for this cure.
    cure = ["To flip, it needs a round underside with the centre of mass below its centre."]
    return [" ".join(verdict.about(body.name) + cure * (verdict.kind == "no tippe top"))]


def classic_advice(body: Body) -> list[str]:
    ratio = body.inertia_transverse / body.inertia_axial
    if not body.marks or NEARLY_EVEN[0] <= ratio <= NEARLY_EVEN[1]:
        return []
    radius, offset, misfit = _underside(body)
    if misfit > ROUNDED * radius:
        return []
    feat = "flip" if offset > 0 else "stand up"
    return [
        f"The transverse moment of inertia of {body.name} is {ratio:.2f} times the axial one. "
        f"Such a drawing can fail to {feat} under true dynamics and still {feat} in the "
        "IOCCC original, whose inertia never turns with the body. For that, try model=classic."
    ]


def _underside(body: Body) -> tuple[float, float, float]:
    """The best ball's radius, its centre's height over the centre of mass, and the misfit."""
    tilts = np.radians(np.arange(91))
    corners = np.array([(arc.radial, -arc.height) for support in body.supports for arc in support])
    heights = (corners @ [np.sin(tilts), np.cos(tilts)]).max(axis=0)
    offset, radius = np.polyfit(-np.cos(tilts), heights, 1)
    return radius, offset, np.std(heights + offset * np.cos(tilts))
