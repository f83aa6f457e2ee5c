"""Each engine's tosses, from the first measured row of each and with no correction after it."""

import numpy as np
import pandas as pd

from validation.cube.tosses import CORNERS, MASS, POSITION, RATE, SPIN, STATE, VELOCITY, rotations
from validation.drive import simulate_config

MUJOCO_STEPS = 10  # to a row


def in_sweep(tosses, width, inertia, edge_radius, offset=(0, 0, 0), dt="auto", **parameters):
    """`offset` is that of the centre of mass from the tracked centre, in the body's frame."""
    sides = dict.fromkeys(["width", "depth", "length"], width)
    body = {
        "shapes": [{"box": {**sides, "bottom": -width / 2, "edge_radius": edge_radius}}],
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


def in_mujoco(tosses, width, inertia, edge_radius, friction, time_constant, damping_ratio):
    """The cube is a sphere at each corner, which meets a plane as a rounded box does."""
    import mujoco
    from mujoco import rollout

    centers = (" ".join(map(str, each)) for each in CORNERS * (width / 2 - edge_radius))
    spheres = "".join(f'<geom size="{edge_radius}" pos="{center}"/>' for center in centers)
    model = mujoco.MjModel.from_xml_string(f"""
    <mujoco>
      <option timestep="{1 / (RATE * MUJOCO_STEPS)}" cone="elliptic"/>
      <default><geom friction="{friction}" solref="{time_constant} {damping_ratio}"/></default>
      <worldbody>
        <geom type="plane" size="0 0 1"/>
        <body>
          <freejoint/>
          <inertial pos="0 0 0" mass="{MASS}" diaginertia="{inertia} {inertia} {inertia}"/>
          {spheres}
        </body>
      </worldbody>
    </mujoco>""")
    first = tosses[:, 0]
    start = np.column_stack([np.zeros(len(first)), first])  # MuJoCo's state begins with the time
    start[:, -3:] = np.einsum("nij,ni->nj", rotations(first), first[:, SPIN])  # in the body's frame
    steps = MUJOCO_STEPS * (tosses.shape[1] - 1)
    states, _ = rollout.rollout(model, mujoco.MjData(model), start, nstep=steps)
    return np.hstack([first[:, None], states[:, MUJOCO_STEPS - 1 :: MUJOCO_STEPS, 1:]])
