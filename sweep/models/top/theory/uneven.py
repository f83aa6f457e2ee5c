"""What can be said of a body that isn't a balanced solid of revolution."""

from typing import NamedTuple

import numpy as np

from sweep.bodies.body import Body
from sweep.models.backend import Floats
from sweep.models.top.theory.ball import polar_ball
from sweep.models.top.theory.details import length
from sweep.models.top.theory.outline import Outline

NUDGES = 0.01, 0.02  # radians. Over both, a smooth end shows the same curvature and a flat one not
DISTINCT = 0.2  # the least by which a rattleback's two radii differ, and its two frequencies
LEAST_SKEW = 0.1  # degrees
LEAST_GROWTH = 0.1  # of a wobble about the middle axis, in e-foldings for each radian of spin


class Rattleback(NamedTuple):
    radii: Floats  # of curvature, the greater first
    skew: float  # degrees, between those and the principal axes of inertia
    way: int  # the sense of spin that it soonest reverses: 1 is anticlockwise


def about_uneven(body: Body) -> list[str]:
    if stone := rattleback(body):
        return [
            f"It is a rattleback: spun {'anticlockwise' if stone.way > 0 else 'clockwise'} "
            f"(rpm {'>' if stone.way > 0 else '<'} 0) on a floor with enough grip and little loss, "
            "it rocks and reverses.",
            f"Its underside curves with radii of {' and '.join(map(length, stone.radii))}, along "
            f"axes that are turned by {stone.skew:.2g}° from those of its inertia.",
        ]
    cause = about_imbalance(body) if body.is_round else "It is not a solid of revolution."
    answer = [f"{cause.removesuffix('.')}, so the closed forms for tops don't apply."]
    if body.is_round and (ball := polar_ball(Outline.of(body))) and ball.top_class:
        answer.insert(0, "Only a simulation can tell whether it flips.")
    return [*answer, *_in_free_flight(body)]


def about_imbalance(body: Body) -> str:
    if offset := float(np.hypot(*body.center[:2])):
        return f"Its centre of mass is {length(offset, 2)} off its axis."
    if body.inertia[:2, 2].any():
        return "Its axis is not a principal axis of its inertia."
    return "Its transverse inertias differ."


def _in_free_flight(body: Body) -> list[str]:
    moments, axes = np.linalg.eigh(body.inertia)
    growth = np.sqrt(np.diff(moments).prod() / (moments[0] * moments[2]))
    if growth < LEAST_GROWTH or abs(axes[:, 1]).max() < 0.99:
        return []
    middle = ("x axis", "y axis", "own axis")[abs(axes[:, 1]).argmax()]
    return [
        f"In free flight, a spin about its {middle} is unstable, as that has the middle moment "
        "of inertia: it turns over again and again (the Dzhanibekov effect)."
    ]


def rattleback(body: Body) -> Rattleback | None:
    """The skew couples its two ways of rocking to its spin, and the faster decides the sense."""
    if body.is_round:
        return None
    (near, lever), (far, _) = (_bending(body, nudge) for nudge in NUDGES)
    radii, axes = (part[..., ::-1] for part in np.linalg.eigh(near))
    height = body.depths(np.array([[0, 0, -1.0]]))[0]
    smooth = abs(near - far).max() < DISTINCT / 2 * radii[0]
    rests = radii[1] > height and (abs(lever @ axes) < 0.1 * (radii - height)).all()
    if not (smooth and rests and radii[0] > (1 + DISTINCT) * radii[1]):
        return None
    axes[:, 1] *= np.linalg.det(axes)
    inertia = axes.T @ body.inertia[:2, :2] @ axes / body.mass
    along, across = np.sqrt((radii - height) / (np.diag(inertia)[::-1] + height**2))
    skew = np.degrees(np.arctan2(2 * abs(inertia[0, 1]), abs(inertia[0, 0] - inertia[1, 1])) / 2)
    if skew < LEAST_SKEW or abs(np.log(along / across)) < DISTINCT:
        return None
    if abs(inertia[0, 1]) < 1e-3 * inertia.trace() / 2:
        return None
    return Rattleback(radii, float(skew), int(np.sign(inertia[0, 1] * (along - across))))


def _bending(body: Body, nudge: float) -> tuple[Floats, Floats]:
    """Of the lower end: the tensor of its radii of curvature, and where it touches."""
    x, y = nudge * np.mgrid[-1:2, -1:2]
    ways = np.stack([x, y, -np.ones_like(x)], axis=-1).reshape(-1, 3)
    depth = body.depths(ways).reshape(3, 3)
    twist = (depth[2, 2] + depth[0, 0] - depth[0, 2] - depth[2, 0]) / 4
    xx, yy = np.diff(depth[:, 1], 2)[0], np.diff(depth[1], 2)[0]
    slopes = np.array([depth[2, 1] - depth[0, 1], depth[1, 2] - depth[1, 0]]) / (2 * nudge)
    return np.array([[xx, twist], [twist, yy]]) / nudge**2, slopes
