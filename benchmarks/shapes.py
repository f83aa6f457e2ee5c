"""Bodies that aren't round, beside the same ones in MuJoCo on the same cores.

python -m benchmarks.shapes

The rattleback is an ellipsoid, and then a mesh of 5,120 triangles. MuJoCo takes its fastest setting
and its default step of 2 ms; sweep takes its automatic step. Each figure is the best of three.
"""

import tempfile
import time
from pathlib import Path

import mujoco
import numpy as np
import trimesh

from benchmarks import peers
from sweep.config import load_sweep
from sweep.engine import Hardware, open_engine
from validation.ellipsoids import FLOOR, RATTLEBACK, SPUN

RUNS = 4160


def in_sweep(engine, body):
    config = {"body": body, "duration": peers.DURATION, "sample_rate": 0}
    sweep = load_sweep(config, SPUN | FLOOR | {"restitution": 0})
    runs, times = sweep.runs(sweep.points.rows(np.zeros(RUNS, int))), []
    for _ in range(4):  # the first compiles
        started = time.perf_counter()
        summary = engine.simulate(sweep.settings, runs, sweep.steps(runs)).summary
        times.append(time.perf_counter() - started)
    return RUNS * peers.DURATION / min(times), summary["reversal_time"][0].as_py()


def in_mujoco(asset, geom, cores):
    model = mujoco.MjModel.from_xml_string(f"""
    <mujoco>
      <option timestep="0.002" integrator="implicitfast" cone="elliptic"/>
      <default><geom friction="0.8 0 0"/></default>
      <asset>{asset}</asset>
      <worldbody>
        <geom type="plane" size="0 0 1"/>
        <body>
          <freejoint/>
          <inertial pos="0 0 -0.01" mass="1" fullinertia="2e-4 16e-4 17e-4 0.2e-4 0 0"/>
          <geom {geom}/>
        </body>
      </worldbody>
    </mujoco>""")
    half, spin = np.radians(SPUN["tilt"]) / 2, SPUN["rpm"] * np.pi / 30
    height = np.hypot(0.02 * np.cos(2 * half), 0.2 * np.sin(2 * half))
    turning = [SPUN["rpm_x"] * np.pi / 30 - spin * np.sin(2 * half), 0, spin * np.cos(2 * half)]
    start = [0, 0, height, np.cos(half), 0, np.sin(half), 0, 0, 0, 0, *turning]
    speed, states = peers.time_rollout(model, start, cores)
    turn = np.unwrap(2 * np.arctan2(states[:, 7], states[:, 4]))
    return speed, states[turn.argmax(), 0] if turn.max() - turn[-1] > np.pi / 4 else None


def main():
    with tempfile.TemporaryDirectory() as folder, open_engine(Hardware("cpu")) as engine:
        [cores] = (each.processors for each in engine.machines().values())
        file = Path(folder, "rattleback.stl")
        trimesh.creation.icosphere(4).apply_scale(RATTLEBACK.semi_axes).export(file)
        mesh = {k: v for k, v in RATTLEBACK.design().items() if k != "shapes"}
        mesh |= {"mesh": str(file), "unit": "m", "center_of_mass": 0.01}
        cases = {
            "ellipsoid": (RATTLEBACK.design(), "", 'type="ellipsoid" size="0.2 0.03 0.02"'),
            "mesh": (mesh, f'<mesh name="stone" file="{file}"/>', 'type="mesh" mesh="stone"'),
        }
        print(f"Top-seconds a second on {cores} cores, and when it reverses (2.26 s is right)")
        for name, (body, asset, geom) in cases.items():
            ours, theirs = in_sweep(engine, body), in_mujoco(asset, geom, cores)
            print(
                f"{name:10} sweep {ours[0]:7,.0f} {ours[1]}   MuJoCo {theirs[0]:6,.0f} {theirs[1]}"
                f"   {ours[0] / theirs[0]:.0f} times",
                flush=True,
            )


if __name__ == "__main__":
    main()
