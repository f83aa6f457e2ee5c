"""Static and viscous friction against closed forms and the reference: python -m validation.friction

It ends with a fit to a simulated video.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import sweep
from validation.drive import simulate
from validation.reference import bodies, motion
from validation.reference.launch import Launch

G = 9.81
CUBE = {
    "mass": 0.02,
    "shapes": [{"box": {"width": 0.03, "depth": 0.03, "length": 0.03, "bottom": 0}}],
}
CYLINDER = {"mass": 0.02, "shapes": [{"cylinder": {"radius": 0.015, "bottom": 0, "length": 0.025}}]}
BLOCKS = {"cube": CUBE, "coin": "coin", "cylinder": CYLINDER}
TOP = "leine-glocker"
PUSHES = 512


def curve(speed, friction, static_friction, stribeck_speed, viscous_friction):
    fall = np.exp(-((speed / stribeck_speed) ** 2))
    return friction + (static_friction - friction) * fall + viscous_friction * speed


def on_slope(tangent):
    """The parameters that lay a block flat on a slope."""
    return dict.fromkeys(["slope", "tilt"], float(np.degrees(np.arctan(tangent))))


def down_the_slope(case, path):
    """The distance that a body went, and its last speed."""
    down = np.array([np.cos(np.radians(case["slope"])), -np.sin(np.radians(case["slope"]))])
    first, last = path.iloc[0], path.iloc[-1]
    return down @ [last.x - first.x, last.z - first.z], down @ [last.vx, last.vz]


def reference_tilts(parameters, times):
    states = motion.solve(bodies.SOLIDS[TOP], Launch(**parameters, restitution=0), times)
    return np.degrees(motion.tilt_of(states))


def tilt_error(parameters, duration):
    """The worst error in the tilt of TOP, in degrees."""
    _, [path] = simulate(TOP, duration, 10, air_density=0, restitution=0, **parameters)
    return np.abs(path.tilt_deg - reference_tilts(parameters, path.t.to_numpy())).max()


def slides(body, cases):
    _, paths = simulate(body, 2, 0.5, cases=cases, rpm=0)
    return np.transpose([down_the_slope(*each) for each in zip(cases, paths, strict=True)])


def blocks():
    print("Blocks on a slope, with its tangent as a share of static_friction")
    random = np.random.default_rng(0)
    for name, body in BLOCKS.items():
        static, pushes = random.uniform(0.15, 0.7, PUSHES), random.uniform(0.05, 0.4, PUSHES)
        shares = 1 - 10 ** random.uniform(-2.5, -0.7, PUSHES)
        sliding, widths = static * random.uniform(0.05, 0.8, PUSHES), [0, 1e-4, 1e-3]
        laws = [
            {"friction": mu, "static_friction": most, "stribeck_speed": random.choice(widths)}
            | {"phase": random.uniform(0, 90)}
            for mu, most in zip(sliding, static, strict=True)
        ]

        def launched(shares, pushes, body=body, laws=laws, static=static):
            each = zip(laws, shares * static, pushes, strict=True)
            return slides(body, [law | on_slope(it) | {"push": push} for law, it, push in each])

        _, under = launched(0.998, 0 * pushes)
        _, over = launched(1.002, 0 * pushes)
        distance, speed = launched(shares, -pushes)
        tangents, stuck = shares * static, abs(speed) < 1e-3
        error = distance + pushes**2 * np.hypot(1, tangents) / (2 * G * (tangents + sliding))
        print(
            f"  {name:9} of {PUSHES}: {(abs(under) < 1e-3).sum()} stay at 0.998, "
            f"{(over > 0.01).sum()} slide at 1.002, {stuck.sum()} stick when pushed up at 0.8 to "
            f"0.997 (all up to {shares[~stuck].min(initial=0.997):.3f}), "
            f"within {1000 * abs(error[stuck]).max():.2f} mm"
        )


def tops():
    print(f"{TOP} for 1 s: the worst error in tilt, at a point and on a patch of 0.5 mm")
    for change in (
        {"static_friction": 0.5, "rpm": 700, "tilt": 40},
        {"static_friction": 0.6, "rpm": 300, "tilt": 60, "friction": 0.05},
        {"static_friction": 0.6, "stribeck_speed": 0.2},
        {"static_friction": 0.1, "stribeck_speed": 0.05},
        {"viscous_friction": 1},
        {"viscous_friction": 3, "friction": 0},
    ):
        launch = {"rpm": 1800, "tilt": 10, "friction": 0.3} | change
        errors = [tilt_error(launch | {"patch_radius": each}, 1) for each in (0, 0.0005)]
        print(f"  {errors[0]:.2f}° {errors[1]:.2f}°  {change}")


def fit(folder):
    print("A fit to a simulated video of 2 s, with noise of 0.5°")
    truth = {"static_friction": 0.5, "stribeck_speed": 0.15, "viscous_friction": 0.2}
    known = {"rpm": 900, "tilt": 15, "friction": 0.2, "patch_radius": 0}
    bounds = {
        "static_friction": [0.2, 0.9],
        "stribeck_speed": [0.01, 0.3],
        "viscous_friction": [0, 1],
    }
    times = np.arange(241) / 120
    tilts = reference_tilts(truth | known, times) + np.random.default_rng(0).normal(0, 0.5, 241)
    config = {"body": TOP, "parameters": bounds | known | {"air_density": 0, "restitution": 0}}
    data = pd.DataFrame({"t": times, "tilt (deg)": tilts})
    found = sweep.fit(config, data, delay=0, out=Path(folder, "fit"))
    table = found.table.set_index("name").assign(truth=pd.Series(truth))
    print(f"  {found.verdict}\n{table[['truth', 'best', 'lower', 'upper', 'status']]}")


def main():
    blocks()
    tops()
    with tempfile.TemporaryDirectory() as folder:
        fit(folder)


if __name__ == "__main__":
    main()
