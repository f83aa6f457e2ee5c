"""What a friction law is, and `Friction`, which combines the laws for the step.

A law gives a bound on friction, and must be dissipative. `constraint.py` finds the impulse that
would stop the motion and projects it onto that bound, so sticking is exact.
"""

from collections.abc import Callable, Collection, Mapping
from typing import ClassVar, NamedTuple

import numpy as np

from sweep.models.backend import Backend, Columns, Scalar
from sweep.models.runs import Runs
from sweep.models.spec import Parameter, in_column
from sweep.models.top import numerics
from sweep.models.vectors import TINY, ZERO, Symmetric, Vec3


class ContactMotion(NamedTuple):
    """What a law sees of a contact: its predicted motion at the kick, in the contact's frame."""

    slip: Vec3
    spin: Scalar  # about the normal
    radii: Symmetric  # of curvature. ZERO at a corner, or if no law `needs_curvature`
    impulse: Vec3  # the warm start, per unit mass. It is 0 in flight and after an impact
    mass: Scalar
    dt: Scalar

    def slip_speed(self, xp: Backend) -> Scalar:
        return xp.sqrt(self.slip.squared + TINY**2)

    @property
    def normal_force(self) -> Scalar:
        return self.impulse.z * self.mass / self.dt


class Sliding(NamedTuple):
    """A contact's friction in one step. With both at ZERO it is Coulomb's law at a point."""

    creep: Scalar = ZERO  # a speed: the force is μN·min(1, slip / creep)
    pivot_arm: Scalar = ZERO  # a length: the torque against pivoting is at most μN·pivot_arm


class Regularization(NamedTuple):
    """How a law makes the force fall below μN at slow slip."""

    speed: Scalar  # the slip speed under which the force fades
    apply: Callable[[Scalar, Sliding], Sliding]  # takes the slip speed and the earlier laws' result
    pivot_slip: Scalar = ZERO  # the mean speed at which a patch slides while its centre doesn't


# A contact's radii of curvature, and its normal impulse per unit mass.
Load = tuple[Symmetric, Scalar]


class _Constants(NamedTuple):  # a base class, as a NamedTuple can't declare class variables
    constants: Mapping[str, Scalar]


class FrictionLaw(_Constants):
    """A term of friction: a `coefficient`, a `regularization`, a `rolling_torque` or several.

    An instance is a pytree of its per-run `constants`, while its class is part of the program.
    A law may only take energy away, since a search stops a run that has too little left to flip.
    The normal force that it sees is the warm start's, which is 0 in flight, in an impact and in the
    kick after one. A user's function gets the body's weight on Earth there.
    """

    parameters: ClassVar[tuple[Parameter, ...]] = ()  # each belongs to one law
    resolved: ClassVar[tuple[str, ...]] = ()  # further columns that `prepare` gets, in use or not
    varies: ClassVar[bool] = False  # its `coefficient` depends on the slip or on the force
    resists_pivoting: ClassVar[bool] = False  # its `regularization` gives a `pivot_arm`
    resists_rolling: ClassVar[bool] = False  # it has a `rolling_torque`

    @classmethod
    def switches(cls, runs: Runs) -> Columns:
        """Which runs use each parameter. The law is compiled in for runs that use any."""
        return {each.name: cls.column(runs, each.name) != 0 for each in cls.parameters}

    @classmethod
    def column(cls, runs: Runs, name: str) -> Scalar:
        """A column of the runs, or the default of an optional parameter that they don't state."""
        if name in runs.parameters:
            return runs[name]
        [default] = (each.default_value for each in cls.parameters if each.name == name)
        return np.full(len(runs), in_column(default))

    @classmethod
    def prepare(cls, used: Mapping[str, Scalar], mass: Scalar, dt: float) -> Mapping[str, Scalar]:
        """The per-run constants, from the values of the parameters in use, which may be traced."""
        return used

    @property
    def needs_curvature(self) -> bool:
        return False

    def coefficient(self, xp: Backend, contact: ContactMotion, so_far: Scalar) -> Scalar:
        """The coefficient of friction μ at a contact, given that of the earlier laws."""
        return so_far

    def regularization(self, xp: Backend, contact: ContactMotion) -> Regularization | None:
        """How the force falls below μN at slow slip, or None if it doesn't."""
        return None

    def rolling_torque(self, xp: Backend, axis: Vec3, loads: list[Load], so_far: Vec3) -> Vec3:
        """`so_far` plus this law's bound on the angular impulse against rolling about `axis`."""
        return so_far


Laws = tuple[type[FrictionLaw], ...]


class Friction(NamedTuple):
    """The laws that are compiled in, combined for the step."""

    laws: tuple[FrictionLaw, ...]

    @classmethod
    def prepare(
        cls, laws: Laws, terms: Collection[str], runs: Runs, mass: Scalar, dt: float
    ) -> "Friction":
        """Instantiate the laws that have a parameter among `terms`, the ones in use."""
        prepared = []
        for law in laws:
            if names := [it.name for it in law.parameters if it.name in terms]:
                used = {name: law.column(runs, name) for name in (*names, *law.resolved)}
                prepared.append(law(law.prepare(used, mass, dt)))
        return cls(tuple(prepared))

    def constant(self, name: str) -> Scalar:
        """A per-run constant of any law, or ZERO if that law isn't compiled in."""
        return next((law.constants[name] for law in self.laws if name in law.constants), ZERO)

    @property
    def varies(self) -> bool:
        return any(law.varies for law in self.laws)

    def regularizations(self, xp: Backend, contact: ContactMotion) -> list[Regularization]:
        return [found for law in self.laws if (found := law.regularization(xp, contact))]

    def coefficient(self, xp: Backend, contact: ContactMotion) -> Scalar:
        coefficient = ZERO
        for law in self.laws:
            coefficient = law.coefficient(xp, contact, coefficient)
        return coefficient

    def sliding(
        self,
        xp: Backend,
        contact: ContactMotion,
        coefficient: Scalar,
        impact: Scalar,
        rocks: bool,
    ) -> Sliding:
        """The laws' regularizations, linearised about the predicted slip.

        If a body `rocks`, the friction that it needs changes from step to step. The slip that the
        last step's impulse predicts is then mostly an error of that prediction. So it is capped at
        the slip for which the laws would give the last step's friction force. The creep is capped
        too, or a contact that once slid would yield to that error, and a die would creep downhill.
        """
        if not (regularizations := self.regularizations(xp, contact)):
            return Sliding()
        rocks |= self.varies  # a slip that is only an error would cost it its static friction
        speed, width = contact.slip_speed(xp), sum((it.speed for it in regularizations), ZERO)
        if rocks:
            used = xp.sqrt(contact.impulse.horizontal.squared)
            spare = xp.where(impact, 0, coefficient * contact.impulse.z - used)
            cap = width * xp.sqrt(used / xp.maximum(spare, TINY))
            cap = xp.where(spare > 0, cap + numerics.NEGLIGIBLE_SPEED, 1 / TINY)
            speed = xp.minimum(speed, cap)
        sliding = Sliding(creep=speed)
        for each in regularizations:
            sliding = each.apply(speed, sliding)
        # An impact changes the slip too much for its earlier value to stand in for it.
        creep = xp.where(impact, sliding.creep - speed, sliding.creep)
        if rocks:
            creep = xp.minimum(creep, numerics.MAX_CREEP * width)
        return sliding._replace(creep=creep)

    def rolling_torque(self, xp: Backend, axis: Vec3, loads: list[Load]) -> Vec3:
        torque = Vec3()
        for law in self.laws:
            torque = law.rolling_torque(xp, axis, loads, torque)
        return torque
