"""Fit sweep and MuJoCo to measured tosses of a cube, and score them on unseen ones.

python -m validation.cube TOSSES.parquet

Each engine is fitted to every other toss and scored on the rest, and then the other way round. It
takes about 15 minutes, half of them MuJoCo's, which needs the extra `benchmark`.
"""

import sys
from importlib.util import find_spec
from itertools import combinations_with_replacement

import numpy as np
from scipy.optimize import minimize
from scipy.stats import qmc

from validation.cube import impacts
from validation.cube.engines import in_mujoco, in_sweep
from validation.cube.tosses import MASS, RATE, WIDTH, errors, read_tosses, resting_width

PUBLISHED = {"friction": 0.18, "restitution": 0.125, "inertia": 8.1e-4, "edge_radius": 0}
TARGETS = np.array([13.5, 16.5])  # the best published errors, by which the two are weighted
BOUNDS = {
    "friction": (0.14, 0.22),
    "restitution": (0, 0.4),
    "edge_radius": (0.0005, 0.008),
    "inertia": (MASS * WIDTH**2 / 6, MASS * WIDTH**2 * 5 / 18),  # a solid cube, and a thin shell
    "time_constant": (0.002, 0.02),
    "damping_ratio": (0.2, 1),
}
BOX_SIZES = (1, 0.5, 0.3)  # of the bounds
FIRST_IMPACT = 0.2  # seconds, by which nearly every toss has landed
HALVES = (slice(0, None, 2), slice(1, None, 2))


def fit(engine, tosses, unknown, **fixed):
    """The response surface method: fit a quadratic to the cost in a box, and shrink the box.

    Tosses are chaotic, so the cost is rough, and a local search would stop in any of its pits.
    """
    low, high = np.transpose([BOUNDS[name] for name in unknown])
    fixed["width"] = resting_width(tosses)

    def values(shares):
        return fixed | dict(zip(unknown, (low + (high - low) * shares).tolist(), strict=True))

    def cost(shares):
        return (errors(engine(tosses, **values(shares)), tosses).mean(axis=1) / TARGETS).sum()

    def terms(shares):
        return [a * b for a, b in combinations_with_replacement([1, *shares], 2)]

    best, sequence = np.full(len(unknown), 0.5), qmc.Halton(len(unknown), rng=0)
    for size in BOX_SIZES:
        corner = np.clip(best - size / 2, 0, 1 - size)
        points = corner + size * sequence.random(2 * len(terms(best)))
        weights = np.linalg.lstsq(list(map(terms, points)), list(map(cost, points)))[0]
        box = list(zip(corner, corner + size, strict=True))
        best = minimize(lambda it, weights=weights: terms(it) @ weights, best, bounds=box).x
    return values(best)


def score(label, engine, tosses, fits, **changes):
    """Print the errors of each half under the fit to the other half."""
    found = [
        errors(engine(tosses[half], **values | changes), tosses[half])
        for half, values in zip(HALVES, fits[::-1], strict=True)
    ]
    (position, rotation), halves = np.hstack(found), np.mean(found[0], 1).round(1).tolist()
    print(
        f"{label:46} {position.mean():5.1f} ± {position.std():4.1f}%  "
        f"{rotation.mean():5.1f} ± {rotation.std():4.1f}°, median {np.median(rotation):4.1f}°  "
        f"halves: {halves} {np.mean(found[1], 1).round(1).tolist()}",
        flush=True,
    )
    return np.array([position.mean(), rotation.mean()])


def cross_validate(label, engine, tosses, unknown, **fixed):
    fits = [fit(engine, tosses[half], unknown, **fixed) for half in HALVES]
    means = score(label, engine, tosses, fits)
    for values in fits:
        print("    " + " ".join(f"{name}={value:.4g}" for name, value in values.items()))
    return fits, means


def explain_impacts(tosses):
    """Print what the first impacts show. Gives the centre of mass's offsets, and the inertia."""
    first = impacts.first_impacts(tosses)
    print(f"\nGravity in flight is {impacts.flight_gravity(tosses):.2f} m/s^2.")
    print(f"The change of spin in {len(first.spin)} first impacts of one corner, as an rms misfit:")
    centred, *_ = impacts.balance(first, [0])
    misfit, inertia, offsets, in_body = impacts.balance(first, np.arange(1, 101) * 1e-4)
    distinct, counts = np.unique(in_body + 0.0, axis=0, return_counts=True)
    print(f"  {centred:.2f} rad/s with the centre of mass in the middle")
    print(
        f"  {misfit:.2f} rad/s with an inertia of {inertia:.3g} kg m^2, and the centre of mass at"
    )
    for offset, count in zip(distinct, counts, strict=True):
        print(f"    {(1000 * offset).round(1)} mm in {count}")
    for law in (impacts.against_final_slip, impacts.following_the_slip):
        friction, restitution, error = impacts.fit_law(law, first, inertia, offsets)
        print(f"  {error:.2f} rad/s with friction {law.__name__.replace('_', ' ')}", end="")
        print(f": friction={friction:.3f} restitution={restitution:.3f}")
    return distinct[counts > 0.05 * counts.sum()], inertia


def with_best_offset(tosses, offsets, **values):
    """Each toss with the centre of mass that suits its first impact. This is no prediction."""
    tried = np.array([in_sweep(tosses, offset=offset, **values) for offset in offsets])
    early = round(FIRST_IMPACT * RATE)
    best = np.argmin([errors(each[:, :early], tosses[:, :early])[1] for each in tried], axis=0)
    return tried[best, np.arange(len(tosses))]


def main(path):
    tosses = read_tosses(path)
    print(f"{len(tosses)} tosses. The mean and the standard deviation of their errors:")
    score("sweep, as published", in_sweep, tosses, [PUBLISHED | {"width": WIDTH}] * 2)
    contact, body = ["friction", "restitution"], ["inertia", "edge_radius"]
    published = {name: PUBLISHED[name] for name in body}
    cross_validate("sweep, contact fitted", in_sweep, tosses, contact, **published)
    fits, means = cross_validate("sweep, contact and body fitted", in_sweep, tosses, contact + body)
    if find_spec("mujoco"):
        unknown = ["friction", "time_constant", "damping_ratio", *body]
        cross_validate("MuJoCo, contact and body fitted", in_mujoco, tosses, unknown)

    offsets, inertia = explain_impacts(tosses)
    print("\nsweep's fit, with one thing changed:")
    score("a tenth of the step", in_sweep, tosses, fits, dt=1e-4)
    score("sharp edges", in_sweep, tosses, fits, edge_radius=0)
    score("the published inertia", in_sweep, tosses, fits, inertia=PUBLISHED["inertia"])
    label = "the centre of mass of each first impact"
    score(label, with_best_offset, tosses, fits, offsets=offsets, inertia=inertia)
    return int((means >= TARGETS).any())


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
