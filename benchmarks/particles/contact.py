"""Particle-steps a second on one core, for a settled pile, beside LAMMPS if `lmp` is on the PATH.

python -m benchmarks.particles.contact [GRAINS]

Both take the same grains, walls, spring, dashpot, step and skin. LAMMPS runs `gran/hooke` with no
friction, in float64, and integrates no rotation. Each figure is the best of rounds taken in turns.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.particles.stepping import Stepping, pin_to_cores
from sweep.models.particles.state import SKIN

PARTICLE_STEPS, ROUNDS = 30_000_000, 3
SCRIPT = """\
units si
atom_style sphere
boundary f f f
newton off
comm_modify vel yes
read_data pile.data
pair_style gran/hooke {stiffness} 0 {damping} 0 0 0
pair_coeff * *
neighbor {skin} bin
neigh_modify delay 0 every 1 check yes
timestep {dt}
fix move all nve
fix fall all gravity 9.81 vector 0 0 -1
{walls}
run 200
run {steps}
"""


def lammps_input(folder, pile, steps):
    [measurement], case = pile.driver.measure(pile.state), pile.frame.case
    radius, mass = pile.frame.particles.radius[0], pile.frame.particles.mass[0]
    sides = list(zip("xyz", *case.system.walls.bounds, strict=True))
    numbers, density = 1 + np.arange(case.system.count), mass / (4 / 3 * np.pi * radius**3)
    with (folder / "pile.data").open("w") as file:
        file.write(f"pile\n\n{len(numbers)} atoms\n1 atom types\n")
        file.writelines(f"{low} {high} {x}lo {x}hi\n" for x, low, high in sides)
        file.write("\nAtoms\n\n")
        atoms = np.column_stack([numbers, *measurement.position])
        np.savetxt(file, atoms, f"%d 1 {2 * radius} {density} %.9g %.9g %.9g")
        file.write("\nVelocities\n\n")
        np.savetxt(file, np.column_stack([numbers, *measurement.velocity]), "%d %g %g %g 0 0 0")
    stiffness = pile.scales.stiffness
    damping = 2 * case.damping_ratio * np.sqrt(2 * stiffness / mass)
    walls = "\n".join(
        f"fix {x} all wall/gran hooke {stiffness} 0 {damping} 0 0 0 {x}plane {low} {high}"
        for x, low, high in sides
    )
    values = {"skin": SKIN * 2 * radius, "dt": pile.scales.dt, "steps": steps, "walls": walls}
    (folder / "in.pile").write_text(SCRIPT.format(stiffness=stiffness, damping=damping, **values))


def lammps_seconds(folder):
    done = subprocess.run(["lmp", "-in", "in.pile"], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stdout[-1000:])
    return float(re.findall(r"Loop time of (\S+)", done.stdout)[-1])


def main(grains="10000"):
    count = int(grains)
    radius = 0.01 * (10_000 / count) ** (1 / 3) * 0.999
    # Softer than the bundled pile, so that it settles in fewer steps.
    own = {"system.grains.count": count, "system.grains.particle_radius": radius}
    pile = Stepping("pile", own | {"stiffness": 2e6 * radius, "restitution": 0.1})
    substeps = pile.scales.substeps
    pile.step(int(0.6 / pile.scales.dt / substeps))
    pin_to_cores(1)
    steps = PARTICLE_STEPS // count // substeps
    with tempfile.TemporaryDirectory() as name:
        timers = {"sweep": lambda: pile.step(steps) * steps}
        if shutil.which("lmp"):
            lammps_input(Path(name), pile, steps * substeps)
            timers["LAMMPS"] = lambda: lammps_seconds(name)
        rounds = np.array([[timer() for timer in timers.values()] for _ in range(ROUNDS)])
    touching = sum(np.count_nonzero(each.overlaps) for each in pile.state.contacts.lists) / count
    print(f"{count:,} grains, each touching {touching:.1f} others")
    for name, seconds in zip(timers, rounds.min(0), strict=True):
        print(f"  {name:8}{count * steps * substeps / seconds / 1e6:5.1f} million a second")


if __name__ == "__main__":
    main(*sys.argv[1:])
