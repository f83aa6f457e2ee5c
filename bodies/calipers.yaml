# A form to fill in for a real tippe top, with calipers and a scale. The numbers here are an
# example, not a measurement: replace each with your own. Bare numbers are metres and kilograms, and
# you may write 15.5 mm or 6.6 g.
# Heights count from the centre of the ball, which is one radius above the table.
description: An example to copy, for a tippe top measured with calipers and a scale.

# Weigh it. A kitchen scale is too coarse for one top, so weigh ten, or use one that shows 0.01 g.
# The density follows from the mass, on the assumption that the top is all of one material.
mass: 0.0066
# It sets how far the tip flattens on the table. `sweep body --materials` lists the choices.
material: wood

shapes:
  # Half the widest diameter.
  - sphere: {name: ball, radius: 0.0155, z: 0}
  # The ball is cut off at its rim. bottom: the height from the table to the rim, less the radius.
  - cylinder: {name: cut, radius: 0.02, bottom: 0.0105, length: 0.01, density: 0}
  # The hollow around the stem. radius: half the width inside the rim.
  # bottom: the cut's bottom, less the depth that the calipers' rod reaches.
  - cylinder: {name: hollow, radius: 0.0095, bottom: -0.003, length: 0.02, density: 0}
  # length: from the floor of the hollow to where the stem's end starts to curve.
  - cylinder: {name: stem, radius: 0.0035, bottom: hollow.bottom, length: 0.02}
  # The rounded end. Leave this line out for a flat one.
  - sphere: {name: tip, radius: 0.0035, z: stem.top}

# Optional, and better than the computed values if you can measure them:
# center_of_mass: -0.0024                        # where it balances, lying across a knife's edge
# inertia: {axial: 7.0e-7, transverse: 6.9e-7}   # from its periods as a torsion pendulum

# Small errors matter: the --sensitivity option of `sweep threshold` shows how much.
launch: {rpm: 2200, tilt: 5}
