"""The examples of docs/researchers.md, run as they are printed, against theory and plain runs.

python -m validation.derivatives
"""

import contextlib
import io
import re
import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import brentq

import sweep
from validation.drive import IDEAL, simulate
from validation.reference import bodies, motion
from validation.reference.launch import Launch

PAGE = Path(__file__).parents[1] / "docs" / "researchers.md"
STATE = ["x", "y", "z", "qw", "qx", "qy", "qz", "vx", "vy", "vz", "wx", "wy", "wz"]
GRAVITY, RPM = 9.81, np.pi / 30
# Leine and Glocker's top, per unit mass. Its ball and its stem each have a radius, and a centre
# some way along the axis from the centre of mass.
TRANSVERSE, AXIAL, BALL, STEM = 8e-7 / 0.006, 7e-7 / 0.006, (0.015, 0.003), (0.005, 0.016)
VISCOSITY = 0.3 * GRAVITY / 0.05  # the force over a slow slip, under smoothed friction


def example(heading):
    """Run the code under a heading. Gives its names, what it printed, and what the page shows."""
    section = PAGE.read_text(encoding="utf-8").partition(f"## {heading}")[2]
    code, shown = re.search(r"```py\n(.*?)```\s*```text\n(.*?)```", section, re.S).groups()
    names = {"jax": jax, "jnp": jnp, "np": np, "sweep": sweep}
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(compile(code, PAGE.name, "exec"), names)
    return names, printed.getvalue(), shown


def linearised_rate(rpm, up):
    """The greatest growth rate of that top, from Newton's and Euler's equations.

    Horizontal vectors are complex numbers: the axis n, the velocity v and the angular velocity w.
    Each quantity below is a row of its coefficients on those three.
    """
    (n, v, w), spin, sign = np.eye(3), rpm * RPM, 1 if up else -1
    radius, offset = BALL if up else STEM
    arm = offset * sign - radius  # the height of the contact over the centre of mass
    force = -VISCOSITY * (v - 1j * arm * w + 1j * spin * offset * n)
    turning = 1j * (spin * n - sign * w)
    torque = 1j * (arm * force - offset * GRAVITY * n)
    speeding = (torque - (AXIAL - TRANSVERSE) * spin * sign * turning) / TRANSVERSE
    return np.linalg.eigvals([turning, force, speeding]).real.max()


def quoted_spin(up):
    """The closed form for the rpm at which the stability changes, as the reports give it."""
    clause = "upright is unstable above" if up else "on its stem while it spins at over"
    return int(re.search(rf"{clause} (\d+)", " ".join(sweep.body("leine-glocker").theory))[1])


def divergence_rates(offset, pairs=16):
    """The rates at which pairs of plain runs part, that start 10⁻¹² rad/s from each other."""
    spins = [2 + 0.001 * pair + apart for pair in range(pairs) for apart in (0, 1e-12)]
    start = {"start.qw": 1, "start.qx": 0, "start.qy": 0, "start.qz": 0, "start.wz": 21}
    start |= {"start.wx": spins, "body.center_of_mass.y": offset}
    ice = {"friction": 0, "patch_radius": 0, "air_density": 0}
    _, paths = simulate("egg", 15, 5, 0.001, "float64", **start, **ice)
    rates = []
    for one, other in zip(paths[::2], paths[1::2], strict=True):
        distance = np.linalg.norm((one - other)[["wx", "wy", "wz"]], axis=1)
        linear = (np.maximum.accumulate(distance) < 0.1) & (one["t"] > 2)
        rates.append(np.polyfit(one["t"][linear], np.log(distance[linear]), 1)[0])
    return np.array(rates)


def finite_differences(function, at, steps):
    """The Jacobian of a function of a vector, by central differences."""
    columns = (function(at + it) - function(at - it) for it in np.diag(steps))
    return np.column_stack(list(columns)) / (2 * np.asarray(steps)[None])


def report_differences(dt):
    names = [f"start.{it}" for it in STATE[3:]] + ["body.center_of_mass", "air_density"]
    trajectory = sweep.simulator({"body": "tippe", "dt": dt}, [0.05])

    def final(values):
        found = trajectory(dict(zip(names, values, strict=True)))
        return jnp.concatenate([found[it] for it in STATE])

    final, *modes = map(jax.jit, (final, jax.jacfwd(final), jax.jacrev(final)))
    attitudes = {"tilted": (0.96, 0, 0.28, 0), "upright": (1, 0, 0, 0), "inverted": (0, 1, 0, 0)}
    for label, attitude in attitudes.items():
        at = np.array([*attitude, 0, 0, 0, 0, 0, 200, -0.002, 1.2])
        expected = finite_differences(final, at, [1e-7] * 7 + [1e-5] * 3 + [1e-8, 1e-3])
        scale = abs(expected).max(axis=0, keepdims=True) + 1e-3
        errors = [(abs(mode(at) - expected) / scale).max() for mode in modes]
        print(f"dt {dt:g}, {label}: off by {errors[0]:.1e} forward, {errors[1]:.1e} in reverse")


def report_against_reference():
    """The slope of the tilt by the friction, half a second into a flip."""
    trajectory = sweep.simulator({"body": "leine-glocker", "dt": 1e-4}, [0.5], IDEAL)
    slope = jax.grad(lambda it: trajectory({"friction": it, "rpm": 1800})["tilt_deg"][0])(0.3)
    solid = bodies.SOLIDS["leine-glocker"]
    less, more = (
        motion.tilt_of(motion.solve(solid, Launch(1800, friction=it), [0.5]))[0]
        for it in (0.2999, 0.3001)
    )
    expected = np.degrees(more - less) / 0.0002
    print(f"Tilt by friction: {slope:.3f}°, and {expected:.3f}° by the independent solver")


def report_times(body, overrides):
    trajectory = sweep.simulator({"body": body, "dt": 0.0005}, [0.5], overrides)

    def tilt(friction):
        return trajectory({"friction": friction})["tilt_deg"][0]

    cases = {
        "function": (jax.jit(tilt), 0.3),
        "gradient": (jax.jit(jax.grad(tilt)), 0.3),
        "1,000 runs": (jax.jit(jax.vmap(tilt)), np.linspace(0.2, 0.5, 1000)),
    }
    for label, (function, friction) in cases.items():
        marks = [time.process_time()]
        for _ in range(2):
            function(friction).block_until_ready()
            marks.append(time.process_time())
        first, second = np.diff(marks)
        print(f"{body}, {label}: {first:.1f} s at first, then {second:.3f} s for 1,000 steps")


def main():
    print(example("A friction law")[1])
    names, printed, _ = example("The stability")
    print(printed)
    for up in (1, 0):
        found = brentq(names["growth_rate"], 100.0, 1000.0, args=(up,), xtol=1e-3)
        spins = np.geomspace(100, 2000, 30).tolist()
        errors = [abs(names["growth_rate"](it, up) - linearised_rate(it, up)) for it in spins]
        print(f"up={up}: the sign changes at {found:.2f} rpm, in theory at {quoted_spin(up)}")
        print(f"  from 100 to 2000 rpm, the rate is off the linearised one by {max(errors):.4f}/s")
    names, printed, _ = example("A Lyapunov exponent")
    print(printed)
    print(f"Balanced, over 200 s: {names['lyapunov'](0.0, 200):.3f}/s")
    exponents = [names["lyapunov"](0.003 + 1e-7 * n) for n in range(16)]
    for label, rates in (("exponents", exponents), ("pairs of runs", divergence_rates(0.003))):
        print(f"Lopsided, 16 {label}: {np.mean(rates):.2f} ± {np.std(rates):.2f}/s")
    for dt in (0.0005, 0.0001):
        report_differences(dt)
    report_against_reference()
    report_times("tippe", {})
    report_times("dreidel", {"floor_radius": 0.2})


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    main()
