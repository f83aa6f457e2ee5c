"""Runs restarted from every row of their own trajectories, in float64: how far they stray in 0.4 s.

python -m validation.restarts
"""

import numpy as np
from scipy.spatial.transform import Rotation

from sweep.models.rigid.kinematics import ORIENTATION, STATE
from validation.drive import IDEAL, simulate

RATE, SPAN, TOLERANCE = 50, 0.4, 0.1  # rows a second, seconds and degrees
LAUNCH = ("rpm", "tilt", "drop", "push")
ACORN = {
    "material": "wood",
    "shapes": [
        {"egg": {"radius": 0.012, "below": 0.016, "above": 0.008}},
        {"cylinder": {"radius": 0.002, "bottom": 0, "length": 0.025}},
    ],
}
RUNS = {
    "tippe": ("tippe", 12, {"rpm": 2200}),
    "tippe, friction 0.3": ("tippe", 4, {"rpm": 2500, "friction": 0.3}),
    "tippe, too slow to flip": ("tippe", 4, {"rpm": 1000}),
    "tippe on a slope": ("tippe", 4, {"rpm": 2200, "slope": 3}),
    "leine-glocker": ("leine-glocker", 6, {"rpm": 1719, "friction": 0.3, "restitution": 0} | IDEAL),
    "egg": ("egg", 4, {"rpm": 1500, "tilt": 90}),
    "peg-top, dropped": ("peg-top", 4, {"rpm": 2000, "tilt": 10, "drop": 0.01}),
    "an acorn in a bowl": (ACORN, 4, {"rpm": 3000, "push": 0.1, "floor_radius": 0.1}),
    "coin": ("coin", 4, {"rpm": 900, "tilt": 80}),
    "dreidel": ("dreidel", 8, {"rpm": 5000, "friction": 0.3}),
    "rattleback": ("rattleback", 4, {"rpm": -60}),
}


def restart_errors(body, duration, parameters, dt="auto", same_step=True):
    """For each row, the greatest errors in tilt and in attitude after a restart, in degrees."""
    runs, [path] = simulate(body, duration, RATE, dt, "float64", **parameters)
    rows = round(SPAN * RATE)
    cases = path[list(STATE)][:-rows].add_prefix("start.").drop_duplicates()
    others = {name: each for name, each in parameters.items() if name not in LAUNCH}
    step = float(runs.dt[0]) if same_step else "auto"
    _, restarts = simulate(body, SPAN, RATE, step, "float64", cases.to_dict("records"), **others)

    def attitudes(table):
        return Rotation.from_quat(table[list(ORIENTATION)].to_numpy(copy=True), scalar_first=True)

    errors = []
    for row, restart in zip(cases.index, restarts, strict=True):
        original = path[row : row + rows + 1].reset_index(drop=True)
        turn = (attitudes(restart) * attitudes(original).inv()).magnitude()
        errors.append(((restart.tilt_deg - original.tilt_deg).abs().max(), np.degrees(turn.max())))
    return np.transpose(errors), float(runs.dt[0])


def main():
    print(f"The median and the worst error, and the rows that are over {TOLERANCE}°")
    for name, run in RUNS.items():
        errors, dt = restart_errors(*run)
        found = {"its own step": errors}
        found["dt=auto"] = restart_errors(*run, same_step=False)[0]
        found["both at a quarter of the step"] = restart_errors(*run, dt=dt / 4)[0]
        print(f"{name}: {errors.shape[1]} rows")
        for label, (tilt, attitude) in found.items():
            parts = (
                f"{measure} {np.median(it):.4f}° {it.max():7.3f}° {(it > TOLERANCE).sum():3}"
                for measure, it in (("tilt", tilt), ("attitude", attitude))
            )
            print(f"  {label:30}", *parts, sep="   ", flush=True)


if __name__ == "__main__":
    main()
