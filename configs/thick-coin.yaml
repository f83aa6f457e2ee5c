# How thick is a fair three-sided coin? Faces 1 and 2 are heads and tails, and none is the edge.
body: ../bodies/thick-coin.yaml
duration: 8
sample_rate: 0
parameters:
  body.coin.length: [0.008, 0.01, 0.012, 0.014, 0.016]    # its diameter is 0.024
  orientation: 1:1024:1    # each is a random attitude
  drop: 0.15
  rpm: 100
  rpm_y: 100
  friction: 0.4
  restitution: 0.4
