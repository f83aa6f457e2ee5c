"""The parameters, columns and outcomes that every model of a rigid body has."""

from operator import itemgetter

from sweep.bodies import files
from sweep.bodies.design import BodyDesign
from sweep.models.spec import PLAUSIBLE_FRICTION, Column, Event, Outcome, Parameter, Spec

FRICTION = Parameter(
    "friction",
    0.5,
    "",
    "Coulomb coefficient",
    0,
    plausible=PLAUSIBLE_FRICTION,
    default_is_typical=True,
)
LAUNCH = (
    Parameter("rpm", 750, "rpm", "launch spin; positive is anticlockwise from above"),
    Parameter("tilt", 5, "deg", "angle between the axis and the vertical", 0, 180),
    FRICTION,
)
CRITERIA = (
    Parameter("flip_angle", 150, "deg", "tilt that a flip has to pass", 0, 180),
    Parameter("flip_hold", 0.25, "s", "time for which a flip has to last", 0),
)

SUMMARY = (
    Column("outcome", "", "what became of the run", "text"),
    Column("flipped", "", "whether spin raised it past flip_angle and held it", "bool"),
    Column("flip_time", "s", "when the held flip began"),
    Column("rose", "", "whether spin raised it onto its lower end and held it", "bool"),
    Column("rise_time", "s", "when the held rise began"),
    Column("max_tilt", "deg", "the greatest tilt at any step"),
    Column("final_tilt", "deg", "tilt at the end"),
    Column("final_rpm", "rpm", "spin about the vertical at the end"),
    Column("energy_gain", "", "the largest rise in energy, over the launch energy"),
    Column("inverted_time", "s", "how long it stood on its upper end"),
    Column("fell", "", "whether it stood on one of its ends, and left it for good", "bool"),
    Column("fall_time", "s", "when it toppled for the last time"),
    Column("stopped", "", "whether it came to rest", "bool"),
    Column("stop_time", "s", "when it came to rest"),
)

TILT_NAMES = ("tilt", "tilt_angle", "theta", "θ", "ϑ")
TRAJECTORY = (
    *(Column(axis, "m", f"centre of mass, {axis}") for axis in "xyz"),
    *(Column(f"q{part}", "", f"orientation quaternion, {part}") for part in "wxyz"),
    *(Column(f"v{axis}", "m/s", f"velocity, {axis}") for axis in "xyz"),
    *(Column(f"w{axis}", "rad/s", f"angular velocity, world {axis}") for axis in "xyz"),
    Column("tilt_deg", "deg", "angle between the axis and the vertical", aliases=TILT_NAMES),
    Column("energy", "J", "kinetic and potential energy, counted from the floor"),
)

OUTCOMES = (
    Outcome("flipped", "#", "spin stood it upside down"),
    Outcome("rose", "^", "spin stood it upright"),
    Outcome("upright", ".", "ended upright"),
    Outcome("inverted", "v", "ended upside down, with no flip to count"),
    Outcome("fallen", "-", "ended on its side"),
    Outcome("wobbling", "~", "still swinging on and off an end"),
    Outcome("airborne", "o", "ended in the air"),
    Outcome("undecided", "?", "still on its way when time ran out", "undecided"),
    Outcome("diverged", "!", "its numbers stopped being finite", "failed"),
)

RIGID = Spec(
    name="rigid",
    noun="top",
    subject="body",
    design=BodyDesign,
    design_unit=BodyDesign.unit,
    design_files=files,
    parameters=(*LAUNCH, *CRITERIA),
    summary=SUMMARY,
    trajectory=lambda designs: TRAJECTORY,
    outcomes=OUTCOMES,
    events=(
        Event("flipped", "flip_time", "flip", criteria=("flip_angle", "flip_hold")),
        Event("rose", "rise_time", "rise"),
    ),
    terminal_events=(
        Event("fell", "fall_time", "fall", "stayed up", "never stood, or came to rest standing"),
        Event("stopped", "stop_time", "stop", "kept moving", "never came to rest"),
    ),
    durations=("inverted_time", "fall_time", "stop_time"),
    decays=("final_rpm", itemgetter("rpm")),
    along="rpm",
    error_column=None,
    precision="float32",
    converges=False,
    revision=3,
)
