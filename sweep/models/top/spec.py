"""The parameters of `model: top`, and the columns that it has beyond any rigid body's."""

from dataclasses import replace

from sweep.models.rigid.spec import CRITERIA, LAUNCH, RIGID
from sweep.models.spec import PLAUSIBLE_GRAVITY, Column, Event, Parameter, Spec
from sweep.models.top import friction
from sweep.models.top.experiment import OWN_TO_A_LAUNCH, TopExperiment
from sweep.models.top.launch.parameters import SEED, START, launch_rpm

PATCH_RADIUS, CONTACT_MODULUS, FLOOR = friction.Contensou.parameters

# In the order of the stored columns. A friction law's parameters that aren't here follow them.
_ORDERED = (
    *LAUNCH,
    Parameter("restitution", 0.5, "", "rebound speed over impact speed", 0, 1),
    Parameter("drop", 0, "m", "height above the floor at which it is let go", 0),
    Parameter("spin_axis", "vertical", "", "what the spin is about", choices=("vertical", "body")),
    PATCH_RADIUS,
    *friction.Regularized.parameters,
    *friction.Rolling.parameters,
    Parameter("air_drag", 0, "1/s", "decay rate of spin", 0),
    Parameter("push", 0, "m/s", "launch speed along x"),
    Parameter("rpm_x", 0, "rpm", "further launch spin about the body's x axis"),
    Parameter("rpm_y", 0, "rpm", "further launch spin about the body's y axis"),
    Parameter(
        "gravity", 9.81, "m/s^2", "acceleration of free fall", 0, plausible=PLAUSIBLE_GRAVITY
    ),
    *CRITERIA,
    Parameter("phase", 0, "deg", "turn about its own axis, before it is tilted"),
    Parameter(
        "release",
        "free",
        "",
        "whether its centre starts still, or moving so that it rolls",
        choices=("free", "rolling"),
    ),
    Parameter(
        "air_density", 1.2, "kg/m^3", "for drag on its surface; 0 is a vacuum", 0, 20, legacy=0
    ),
    CONTACT_MODULUS,
    *friction.Contour.parameters,
    Parameter("floor_radius", 0, "m", "of a bowl with its bottom at the origin; 0 is flat", 0),
    Parameter("slope", 0, "deg", "by which the floor falls toward +x", -80, 80),
    FLOOR,
)

SUMMARY = (
    *RIGID.summary,
    Column("reversed", "", "whether its turn about the vertical peaked and came back", "bool"),
    Column("reversal_time", "s", "when its turn peaked"),
    Column("face", "", "the flat face that it came to rest on", "int"),
)


def make_spec(laws: friction.Laws) -> Spec:
    further = [each for law in laws for each in law.parameters if each not in _ORDERED]
    return replace(
        RIGID,
        name="top",
        parameters=(*_ORDERED, *further, SEED, *START),
        summary=SUMMARY,
        events=(*RIGID.events, Event("reversed", "reversal_time", "reverse")),
        categories=("face",),
        decays=("final_rpm", launch_rpm),
        error_column="energy_gain",
        converges=True,
        launch=OWN_TO_A_LAUNCH,
        experiment=TopExperiment(),
    )
