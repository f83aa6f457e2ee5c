"""The dimensioned section shows the lengths that were typed."""

import pytest

from sweep.bodies.design import BodyDesign
from sweep.studies.body.plot import plot_body

BALL = {"sphere": {"radius": 0.016}}


@pytest.mark.parametrize(
    ("shapes", "width", "height"),
    [
        ([{"spheroid": {"radius": 0.0213, "length": 0.0577}}], "42.6", "57.7"),
        ([BALL, {"sphere": {"radius": 0.002, "x": 0.005, "density": 8000}}], "32", "32"),
        ([BALL, {"sphere": {"radius": 0.005, "x": 0.015}}], "36", "32"),
    ],
)
def test_the_overall_dimensions_are_exact(shapes, width, height):
    side = plot_body(BodyDesign("top", {"density": 1000, "shapes": shapes})).axes[0]
    assert [each.get_text() for each in side.texts if each.get_text()][:2] == [width, height]
