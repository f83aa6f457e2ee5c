"""Each engine's tosses, from the first measured row of each and with no correction after it."""

import numpy as np
import pandas as pd

from validation.cube.tosses import MASS, POSITION, RATE, SPIN, STATE, VELOCITY, rotations
from validation.drive import simulate_config

MUJOCO_STEPS = 10  # to a row


def in_sweep(tosses, width, inertia, radius=0, offset=(0, 0, 0), dt="auto", **parameters):
    """`radius` rounds the edges, and `offset` moves the centre of mass from the tracked centre."""
    half = width / 2 - radius
    core = {"box": {"width": 2 * half, "depth": 2 * half, "length": 2 * half, "bottom": -half}}
    corners = [{"radius": radius, "x": half, "y": half, "z": z, "copies": 4} for z in (-half, half)]
    body = {
        "shapes": [core, *({"sphere": each} for each in corners if radius)],
        "material": "acrylic",
        "mass": MASS,
        "inertia": {"axial": inertia, "transverse": inertia},
        "center_of_mass": dict(zip("xyz", map(float, offset), strict=True)),
    }
    start = tosses[:, 0].copy()
    arm = rotations(start) @ offset
    start[:, POSITION] += arm
    start[:, VELOCITY] += np.cross(start[:, SPIN], arm)
    config = {
        "body": body,
        "duration": 1,
        "sample_rate": RATE,
        "dt": dt,
        "parameters": parameters,
        "cases": pd.DataFrame(start, columns=[f"start.{name}" for name in STATE]),
    }
    paths = simulate_config(config)[1]
    states = np.array([path[STATE].to_numpy()[: tosses.shape[1]] for path in paths])
    states[..., POSITION] -= rotations(states) @ offset
    return states


def in_mujoco(tosses, width, inertia, friction, time_constant, damping_ratio):
    import mujoco
    from mujoco import rollout

    model = mujoco.MjModel.from_xml_string(f"""
    <mujoco>
      <option timestep="{1 / (RATE * MUJOCO_STEPS)}" cone="elliptic"/>
      <default><geom friction="{friction}" solref="{time_constant} {damping_ratio}"/></default>
      <worldbody>
        <geom type="plane" size="0 0 1"/>
        <body>
          <freejoint/>
          <inertial pos="0 0 0" mass="{MASS}" diaginertia="{inertia} {inertia} {inertia}"/>
          <geom type="box" size="{width / 2} {width / 2} {width / 2}"/>
        </body>
      </worldbody>
    </mujoco>""")
    first = tosses[:, 0]
    start = np.column_stack([np.zeros(len(first)), first])  # MuJoCo's state begins with the time
    start[:, -3:] = np.einsum("nij,ni->nj", rotations(first), first[:, SPIN])  # in the body's frame
    steps = MUJOCO_STEPS * (tosses.shape[1] - 1)
    states, _ = rollout.rollout(model, mujoco.MjData(model), start, nstep=steps)
    return np.hstack([first[:, None], states[:, MUJOCO_STEPS - 1 :: MUJOCO_STEPS, 1:]])
