"""The parameters, columns and outcomes of `model: ball`."""

from collections.abc import Sequence

from sweep.models.ball.arena import MAX_LENGTH, MAX_SPEED, ArenaDesign
from sweep.models.spec import (
    PLAUSIBLE_FRICTION,
    PLAUSIBLE_GRAVITY,
    Column,
    Design,
    Event,
    Outcome,
    Parameter,
    Spec,
)

PARAMETERS = (
    Parameter("x", 0, "m", "launch position, to the right", -MAX_LENGTH, MAX_LENGTH),
    Parameter("y", 0, "m", "launch position, upward", -MAX_LENGTH, MAX_LENGTH),
    Parameter("speed", 1, "m/s", "launch speed", 0, MAX_SPEED),
    Parameter("angle", 0, "deg", "launch direction, anticlockwise from the x axis"),
    Parameter(
        "radius",
        0.05,
        "m",
        "radius of every ball; 0 is a point",
        0,
        MAX_LENGTH,
        default_is_typical=True,
    ),
    Parameter(
        "restitution",
        1,
        "",
        "share of the approach speed that an impact returns",
        0,
        1,
        default_is_typical=True,
    ),
    Parameter(
        "friction",
        0,
        "",
        "Coulomb coefficient between a ball and the wall",
        0,
        1e6,
        plausible=PLAUSIBLE_FRICTION,
    ),
    Parameter(
        "gravity",
        9.81,
        "m/s^2",
        "acceleration of free fall, toward -y",
        0,
        1e6,
        plausible=PLAUSIBLE_GRAVITY,
    ),
)

SUMMARY = (
    Column("outcome", "", "what became of the run", "text"),
    Column("escaped", "", "whether a ball left through the gap", "bool"),
    Column("escape_time", "s", "when the first ball left"),
    Column("bounces", "", "impacts on the wall and between balls", "int"),
    Column("energy_drift", "", "the largest relative change in energy that no impact explains"),
)

OUTCOMES = (
    Outcome("escaped", "#", "left through the gap"),
    Outcome("moving", ".", "still moving inside at the end"),
    Outcome("resting", "_", "came to rest"),
    Outcome("blocked", "x", "not launched: it is outside, or overlaps the wall or a ball"),
    Outcome("stalled", "!", "given up: jammed, or too fast to follow for so long", "failed"),
)

_BALL_COLUMNS = (
    ("x", "m", "centre, x"),
    ("y", "m", "centre, y"),
    ("vx", "m/s", "velocity, x"),
    ("vy", "m/s", "velocity, y"),
    ("w", "rad/s", "angular velocity, anticlockwise"),
    ("time_out", "s", "time since it escaped, over which its other columns stay as they were"),
)


def suffixes(balls: int) -> list[str]:
    """The suffix of each ball's columns, as in x, x2, x3."""
    return ["", *map(str, range(2, balls + 1))]


def trajectory(designs: Sequence[Design]) -> tuple[Column, ...]:
    balls = 1 + max((len(design.definition["balls"]) for design in designs), default=0)
    return (
        *(
            Column(name + suffix, unit, f"ball {suffix or 1}: {meaning}")
            for suffix in suffixes(balls)
            for name, unit, meaning in _BALL_COLUMNS
        ),
        Column("bounces", "", "impacts so far"),
        Column("energy", "J/kg", "kinetic and potential energy, from the wall's lowest point"),
    )


SPEC = Spec(
    name="ball",
    noun="ball",
    subject="arena",
    design=ArenaDesign,
    design_unit=ArenaDesign.unit,
    parameters=PARAMETERS,
    summary=SUMMARY,
    trajectory=trajectory,
    outcomes=OUTCOMES,
    events=(Event("escaped", "escape_time", "escape"),),
    launch=("x", "y", "speed", "angle"),
    along="speed",
    error_column="energy_drift",
    precision="float64",
    converges=False,
)
