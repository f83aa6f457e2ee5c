"""A step of gravity for a Plummer sphere: beside REBOUND's tree, on two cores, and at a million.

python -m benchmarks.particles.gravity

sweep's opening angle is the widest that has no more median force error than REBOUND at 0.5. Its
steps include the sorting. Each time is the best of its rounds, which are taken in turns.
"""

import resource
import time

import numpy as np

from benchmarks.particles.stepping import Stepping, pin_to_cores
from sweep.models.particles.kernels.step import SORT_EVERY

COUNT, SOFTENING, PROBES, ROUNDS = 100_000, 0.01, 1000, 3
ANGLES = (1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3)


def plummer(count, opening_angle, threads=1):
    config = {
        "model": "particles",
        "system": {"groups": [{"plummer": {"count": count, "mass": 1, "scale": 1}}]},
        "parameters": {"gravitational_constant": 1, "softening": SOFTENING},
    }
    return Stepping(config, {"opening_angle": opening_angle}, threads)


def force_errors(position, found):
    """The median and the 99th percentile, against the direct sum in float64."""
    errors = []
    for probe in np.linspace(0, position.shape[1] - 1, PROBES).astype(int):
        offsets = position - position[:, [probe]]
        exact = (offsets / ((offsets**2).sum(0) + SOFTENING**2) ** 1.5).mean(1)
        errors.append(np.linalg.norm(found[:, probe] - exact) / np.linalg.norm(exact))
    return np.percentile(errors, [50, 99])


def rebound_tree(position):
    """A function that times one of its steps, and its accelerations."""
    import rebound

    simulation = rebound.Simulation()
    simulation.root_size, simulation.gravity, simulation.integrator = 100, "tree", "leapfrog"
    simulation.opening_angle2, simulation.softening, simulation.dt = 0.25, SOFTENING, 1e-9
    for x, y, z in position.T:
        simulation.add(m=1 / COUNT, x=x, y=y, z=z)

    def step():
        started = time.perf_counter()
        simulation.steps(1)
        return time.perf_counter() - started

    step()
    rows = np.array([(*each.xyz, each.ax, each.ay, each.az) for each in simulation.particles]).T
    print(f"REBOUND {rebound.__version__}")
    return step, force_errors(rows[:3], rows[3:])


def main():
    pin_to_cores(2)
    position = plummer(COUNT, 0.5).frame.particles.position
    theirs, their_errors = rebound_tree(position)
    print(f"  force error at 0.5: {their_errors[0]:.3%} median, {their_errors[1]:.2%} at 99%")
    for angle in ANGLES:
        one = plummer(COUNT, angle)
        errors = force_errors(position, one.acceleration())
        if errors[0] <= their_errors[0]:
            break
    print(f"sweep at {angle}: {errors[0]:.3%} median, {errors[1]:.2%} at 99%")
    two, million = plummer(COUNT, angle, threads=2), plummer(10 * COUNT, angle, threads=2)
    timers = {
        "REBOUND, one core": (1, theirs),
        "sweep, one core": (1, lambda: one.step(SORT_EVERY)),
        "sweep, two cores": (2, lambda: two.step(SORT_EVERY)),
        "a million, two cores": (2, lambda: million.step(SORT_EVERY)),
    }
    best = dict.fromkeys(timers, np.inf)
    for _ in range(ROUNDS):
        for name, (cores, timer) in timers.items():
            pin_to_cores(cores)
            best[name] = min(best[name], timer())
    for name, seconds in best.items():
        print(f"  {name:22}{seconds:7.3f} s a step")
    peer, alone, shared, large = best.values()
    print(f"sweep is {peer / alone:.1f} times as fast as REBOUND")
    print(f"two cores are {alone / shared:.2f} times as fast as one")
    print(f"a million take {large / shared:.1f} times as long")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB")


if __name__ == "__main__":
    main()
