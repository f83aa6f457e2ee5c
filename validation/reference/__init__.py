"""An independent solver for tops, in float64, and the references that it gives.

It imports nothing of sweep and is of another method: forces under an adaptive integrator, with
every landing and lift-off located as an event. The tests hold it to closed forms, and its bodies to
those that sweep builds.

The normal forces keep one or two contacts closed. Friction has Contensou's closed forms,
`slip_speed` and `rolling_friction`, and sticking is the limit of a slow creep. An impact has
Newton's restitution, with friction against the slip after it, iterated to convergence. Landings
under 0.03 m/s don't bounce, and an impact that would create energy is an error.

Each case of references.json has its `body`, `duration` and `parameters` as sweep takes them. Its
`values` are solved to a relative tolerance of 1e-11 with a creep of 1e-7 m/s, and `coarse` to 1e-9
with 1e-6 m/s. The greatest tilt of Cohen's sphere is linear in that creep: 5.785° and 5.773°,
toward 5.771°. The cases `small patch`, `flat stem` and `bounce` are hard for a fixed step.
"""
