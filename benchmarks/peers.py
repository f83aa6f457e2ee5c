"""Leine and Glocker's top in MuJoCo, on all cores through `rollout`, and in MJX."""

import time

import numpy as np

DURATION = 8.0
TORSION = 0.3 * 3 * np.pi / 16 * 0.0005  # the patch's torque over the normal force


def mujoco_model(integrator, dt):
    import mujoco

    return mujoco.MjModel.from_xml_string(f"""
    <mujoco>
      <option timestep="{dt}" integrator="{integrator}" cone="elliptic"/>
      <default><geom condim="4" friction="0.3 {TORSION} 0"/></default>
      <worldbody>
        <geom type="plane" size="0 0 1"/>
        <body>
          <freejoint/>
          <inertial pos="0 0 0" mass="0.006" diaginertia="8e-7 8e-7 7e-7"/>
          <geom type="sphere" size="0.015" pos="0 0 0.003"/>
          <geom type="sphere" size="0.005" pos="0 0 0.016"/>
        </body>
      </worldbody>
    </mujoco>""")


def launch():
    """Position and velocity, with the spin in the body's frame as MuJoCo has it."""
    position = [0, 0, 0.015 - 0.003 * np.cos(0.1), np.cos(0.05), 0, np.sin(0.05), 0]
    return np.array(position), np.array([0, 0, 0, 0, 0, 180.0])


def tilt_of(quaternions):
    w, x, y, z = quaternions.T
    return 2 * np.arctan2(np.hypot(x, y), np.hypot(w, z))


def time_mujoco(integrator, dt, cores):
    """Top-seconds a second, and the times and tilts of one run."""
    speed, states = time_rollout(mujoco_model(integrator, dt), np.concatenate(launch()), cores)
    return speed, states[:, 0], tilt_of(states[:, 4:8])


def time_rollout(model, start, cores):
    """Top-seconds a second, and the time, position and velocity at each step of one run."""
    import mujoco
    from mujoco import rollout

    data, dt = [mujoco.MjData(model) for _ in range(cores)], model.opt.timestep
    starts = np.tile([0, *start], (24 * cores, 1))
    best = np.inf
    with rollout.Rollout(nthread=cores) as pool:
        for _ in range(3):
            started = time.perf_counter()
            states, _ = pool.rollout(model, data, starts, nstep=round(DURATION / dt))
            best = min(best, time.perf_counter() - started)
    return len(starts) * DURATION / best, states[0]


def time_mjx(integrator, dt, runs, duration=0.5):
    """Top-seconds a second and seconds of compilation, on JAX's default device."""
    import jax
    from mujoco import mjx

    model = mjx.put_model(mujoco_model(integrator, dt))
    position, velocity = launch()
    one = mjx.make_data(model).replace(
        qpos=jax.numpy.asarray(position), qvel=jax.numpy.asarray(velocity)
    )
    many = jax.vmap(lambda _: one)(np.arange(runs))

    def simulate(data):
        return jax.lax.fori_loop(
            0, round(duration / dt), lambda _, data: mjx.step(model, data), data
        ).qpos

    started = time.perf_counter()
    program = jax.jit(jax.vmap(simulate)).lower(many).compile()
    compiled = time.perf_counter()
    program(many).block_until_ready()
    return runs * duration / (time.perf_counter() - compiled), compiled - started
