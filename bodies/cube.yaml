description: The acrylic cube of the ContactNets tosses (Pfrommer, Halm and Posa, 2020).
# Its size is as the cameras saw it, 2% under the published one. The inertia and the edges are fitted.
material: acrylic
mass: 0.37
inertia: {axial: 0.0011, transverse: 0.0011}
shapes:
  - box: {name: cube, width: 0.1025, depth: 0.1025, length: 0.1025, edge_radius: 0.0032}
launch: {orientation: 1, drop: 0.07, push: 1.1, rpm: 0, rpm_y: 40, friction: 0.178, restitution: 0.15}
