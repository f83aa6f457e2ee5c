"""A box with an `edge_radius`, against closed forms."""

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.spatial.transform import Rotation

from sweep.bodies.design import BodyDesign
from sweep.bodies.hull.support import fibonacci_sphere
from sweep.errors import InputError

SIDES, RADIUS = np.array([0.02, 0.014, 0.01]), 0.003
BOX = dict(zip(("width", "depth", "length"), SIDES.tolist(), strict=True)) | {"edge_radius": RADIUS}


def body_of(*shapes, **keys):
    return BodyDesign("box", {"density": 1000, "shapes": list(shapes), **keys}).build({})


def moment(power, axis=0):
    """The integral of a coordinate's power over BOX. Each slice is a rounded rectangle."""
    a, b, c = np.roll(SIDES / 2 - RADIUS, -axis)

    def of_slice(x):
        radius = np.sqrt(max(RADIUS**2 - max(x - a, 0) ** 2, 0))
        return x**power * (4 * b * c + 4 * (b + c) * radius + np.pi * radius**2)

    return 2 * quad(of_slice, 0, a + RADIUS, points=[a], epsabs=0)[0]


def test_it_has_its_mass_properties_and_touches_with_true_spheres_wherever_it_is_put():
    body = body_of({"box": BOX | {"turn": 30, "x": 0.004}}, scale=2)
    turn, center = Rotation.from_euler("z", 30, degrees=True).as_matrix(), [0.008, 0, 0.01]
    squares = 1000 * 2**5 * np.array([moment(2, axis) for axis in range(3)])
    assert body.mass == pytest.approx(1000 * 2**3 * moment(0), rel=1e-6)
    assert body.center == pytest.approx(center, abs=1e-9)
    inertia = turn @ np.diag(squares.sum() - squares) @ turn.T
    assert body.inertia == pytest.approx(inertia, abs=1e-4 * inertia.max())

    down = fibonacci_sphere(500)
    depths = down @ center + 2 * (abs(down @ turn) @ (SIDES / 2 - RADIUS) + RADIUS)
    assert body.hull.depths(down) == pytest.approx(depths, abs=1e-9)
    assert sorted(face.height for face in body.faces) == pytest.approx(np.repeat(SIDES[::-1], 2))


def test_its_copies_cut_their_own_volume():
    block = {"width": 0.06, "depth": 0.06, "length": 0.02, "bottom": -0.015}
    pockets = BOX | {"x": 0.016, "copies": 2, "density": 0}  # each is half in the block
    body = body_of({"box": block}, {"box": pockets})
    assert 0.06 * 0.06 * 0.02 - body.mass / 1000 == pytest.approx(moment(0), rel=1e-5)


@pytest.mark.parametrize(
    ("shape", "ending"),
    [
        ({"box": BOX | {"edge_radius": 2}}, "did you mean 2mm"),
        ({"box": BOX | {"edge_radius": "6 mm"}}, r"0.006 m is over 0.005 m\.?$"),
        ({"torus": {"radius": "10 mm", "tube_radius": 2}}, "did you mean 2mm"),
    ],
)
def test_a_radius_that_has_no_room_is_refused_with_its_likely_unit(shape, ending):
    with pytest.raises(InputError, match=ending):
        body_of(shape)
