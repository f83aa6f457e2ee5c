"""The tolerances, iteration counts and margins of the top's numerical method.

They are the same for every run. The thresholds that define events are in `rigid/events.py`.
"""

import numpy as np

# The automatic time step.
MAX_TURN = 0.35  # radians of precession in a step, up to which `from_rotation_vector` is accurate
MAX_SWING = 0.03  # of √(size / g), the time in which a body topples
MAX_ROCK = 0.04  # of √(height / g), the time in which a low body rocks
# Seconds. There are few, so that many runs share one and are stepped together.
AUTO_STEPS = np.outer(10.0 ** -np.arange(3, 9), [1, 0.8, 0.5, 0.25, 0.125]).ravel().round(14)

# What is compiled in.
MAX_IMBALANCE = 1e-12  # less is rounding, and the body is stepped as axisymmetric
# The distance between two contacts that bear a body, over its radius of gyration about them. Under
# this range they are facets of one curve, and over it Gauss-Seidel converges without help.
NARROW_STANCE = (0.04, 0.9)
WIDE_END = 0.2  # the radius of a flat end over its depth: a body may settle onto a wider one

# The launch.
WARM_START_KICKS = 4  # trial kicks for the first warm start, or a body on a slope would slip
BOWL_ITERATIONS = 5  # fixed-point iterations for the height at which a body touches a bowl

# Contact geometry.
FLAT_TILT = 2e-3  # radians. At a smaller tilt, the azimuth of the axis turns too fast to follow
CORNER_HYSTERESIS = 0.4  # of g·dt², which is as far as a corner can tip in a step
BOWL_NEWTON_STEPS = 2  # toward a contact in a bowl. One is exact for a ball or a corner
MAX_NORMAL_SINE = 0.9  # keeps a Newton step from turning a contact's normal to the horizontal
# Lower bounds on 1 − (radius of the surface / radius of the bowl), which is 0 if they conform.
MIN_NEWTON_CLEARANCE = 0.1  # bounds the length of a Newton step
MIN_CLEARANCE = 1e-3  # keeps the relative radii of curvature finite

# Gaps and impacts.
PUSH_OUT_SPEED = 0.01  # m/s. Penetration that needs more is removed by lifting the body
GAP_LEVELLING = 0.1  # of a difference between loaded gaps, closed in a step. More makes it jitter
CURVATURE_BIAS = 1 / 3  # of the last drift's gap error, undone in advance: cancels a dt³ loss
IMPACT_SPEED = 0.03  # m/s. A slower landing doesn't bounce, so that bouncing comes to an end
MIN_DRIFT = 0.25  # of a step. Over less, closing a gap would amplify its rounding

# Friction.
# Of a correction to the warm start, the share that acts by the middle of the kick. A half is the
# trapezoidal rule, under which a sticking contact rings for ever. This much damps that fastest.
MIDPOINT_WEIGHT = 9 / 16
MIN_RADIUS_RATIO = 3e-3  # of a contact's radii of curvature. Under it, it is an edge for Hertz
MAX_CREEP = 10.0  # of the slip at which friction fades. Beyond it the force is within 0.5% of μN
NEGLIGIBLE_SPEED = 1e-12  # m/s. A slip or impulse that counts as 0. It keeps λ² finite in float32
SLOWEST_SLIP = 1e-6  # m/s. The least `stribeck_speed`, as float32 can't tell less from rest
# A further slip at which a contact counts as stuck, over what static friction stops in a step.
STATIC_MARGINS = (0.2, 1.5)  # as a rule, and while static friction is slowing it
LONE_SHARE = 0.9  # of the load. A contact that bears more sticks or slides by itself
IMPACT_STAGES = 8  # in which the slip is followed through an impact, if the coefficient varies
JAMMING_FLOOR = 1e-3  # a lower bound on 1 − μ·coupling, which is 0 where friction jams (Painlevé)

# The constraint solver.
ITERATIONS = 2  # of Gauss-Seidel. One is cheaper, but shifts some thresholds
MAX_AITKEN_ROUNDS = 2  # each settles one axis of rocking, and there are two
MAX_EXTRAPOLATION = 300.0  # iterations. A coin 24 times as wide as it is thick needs that many
ACTIVE_MARGIN = 5  # a safety factor on the speed that one contact gives another, for friction

# Ending a run early.
POSE_ROUNDING = 16  # units in the last place. A top at rest still trembles by a few
SPEED_ROUNDING = 256  # likewise, of √(g·height)
ENERGY_MARGIN = 1.05  # a step can add a little energy, and sink a little into the floor
MAX_ENERGY_GAIN = 1.01  # a run that has ever gained more may do so again, and has no bound

# The slip and the normal force of a stored sample, in `derived.py`.
CHATTER_SPEED = 0.03  # m/s. A point that is pressed hard to the floor may be sampled this fast
GAP_ROUNDING = 1e-6  # of the body's reach: what float32 may leave of a gap
FORCE_SUBSTEPS = 32  # per step, so that the force is that of one instant
FORCE_MARKS = (12, 18, 24)  # substeps at which velocity is read. Before them the solver settles
FORCE_NOISE = 1e-6  # of the weight: less is rounding
PROJECTION_WEIGHT = 0.01  # of rotation against translation, in moving a sample onto the floor
