"""A user's own coefficient of friction, for `sweep.simulator`."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from sweep.models.backend import Backend, Scalar
from sweep.models.rigid.kinematics import GRAVITY
from sweep.models.top.friction.interface import ContactMotion, Laws
from sweep.models.top.friction.laws import Coulomb

# From the slip speed in m/s, the normal force in N, and the parameters by name.
Coefficient = Callable[[Scalar, Scalar, Mapping[str, Scalar]], Scalar]


def with_coefficient(laws: Laws, function: Coefficient, names: Sequence[str]) -> Laws:
    """The laws, with `function` in place of the coefficient. It gets the runs' columns in `names`.

    A coefficient that is negative or not finite becomes NaN, and so does the run from then on.
    """

    class Custom(Coulomb):
        resolved = tuple(names)
        varies = True

        def coefficient(self, xp: Backend, contact: ContactMotion, so_far: Scalar) -> Scalar:
            # A contact that bore no load in the last kick has no force to go by.
            force = xp.where(contact.impulse.z > 0, contact.normal_force, contact.mass * GRAVITY)
            scalar = xp.numpy.squeeze  # the simulator has one run, in columns of length 1
            values = {name: scalar(each) for name, each in self.constants.items()}
            found = function(scalar(contact.slip_speed(xp)), scalar(force), values)
            return xp.where((found >= 0) & (found < np.inf), found, np.nan)

    return tuple(Custom if law is Coulomb else law for law in laws if not law.varies)
