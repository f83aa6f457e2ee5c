# A cube is tossed onto a table. The contact is fitted to 440 measured tosses (docs/validation.md).
# These launches are made up. To run a table of your own, add cases=FILE.
body: ../bodies/cube.yaml
duration: 1.5
sample_rate: 148
parameters:
  friction: 0.178
  restitution: 0.15
cases:
  - start: {z: 0.14, qw: 0.85, qx: 0.35, qy: 0.35, qz: 0.18, vx: 1.1, wx: 1, wy: 4, wz: 0}
  - start: {z: 0.15, qw: 0.92, qx: 0.1, qy: -0.37, qz: 0.08, vx: 1.2, wx: -2, wy: 5, wz: 1}
  - start: {z: 0.13, qw: 0.6, qx: 0.7, qy: 0.2, qz: -0.33, vx: 0.9, wx: 3, wy: -3, wz: 0}
  - start: {z: 0.2, qw: 0.3, qx: -0.5, qy: 0.75, qz: 0.31, vx: 1, wx: 0, wy: 7, wz: -2}
  - start: {z: 0.11, qw: 1, qx: 0.03, qy: 0.05, qz: 0, vx: 1.3, wx: 0, wy: 0, wz: 3}
