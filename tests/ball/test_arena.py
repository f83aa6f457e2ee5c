import numpy as np
import pytest
from numpy.testing import assert_allclose

from sweep.config import load_sweep
from sweep.errors import InputError
from sweep.models.ball.arena import ArenaDesign
from tests.ball.arenas import RING, SQUARE, polygon
from validation.long_runs import HEART, bounce


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("radius: 1", "`shape` is missing"),
        ("shape: circle", "expected 'ring' or 'polygon', not 'circle'"),
        ("shape: ring, gaps: 10", "did you mean gap"),
        ("shape: ring, gap: 400", "360 or less"),
        ("shape: ring, sides: 4", "a ring has no sides"),
        ("shape: polygon", "needs its points, or a number of sides"),
        ("shape: polygon, sides: 4.5", "whole number"),
        ("shape: polygon, sides: 4, gap: 10", "a regular polygon has no gap"),
        ("shape: polygon, points: [[0, 0], [1, 1], [0, 0]]", "at least 3 different corners"),
        ("shape: polygon, points: [[0, 0], [1, 1], [2, 2]]", "crosses or touches itself"),
        ("shape: polygon, points: [[0, 0], [1, 1], [1, 0], [0, 1]]", "crosses or touches itself"),
        ("shape: polygon, points: [[0, 0], [0, 5, 1], [1, 0]]", "a corner is two numbers"),
        ("shape: ring, balls: [{x: 0}]", "`y` is missing"),
    ],
)
def test_a_faulty_arena_is_refused_at_its_line(tmp_path, written, message):
    (tmp_path / "c.yaml").write_text(f"model: ball\narena: {{{written}}}\n")
    with pytest.raises(InputError, match=f"c.yaml:2: .*{message}"):
        load_sweep(tmp_path / "c.yaml")


@pytest.mark.parametrize("arena", [RING, SQUARE, HEART, {"shape": "polygon", "sides": 5}])
def test_a_stored_definition_makes_the_same_arena(arena):
    design = ArenaDesign("a", arena)
    assert ArenaDesign("a", design.definition).build({}) == design.build({})
    for key, value in design.numbers().items():
        changed = design.build({key: value + 1}).model_dump(exclude_none=True)
        assert ArenaDesign("a", changed).numbers() == design.numbers() | {key: value + 1}


def test_every_way_to_write_a_square_gives_the_same_path():
    squares = [
        SQUARE,
        polygon([1, 1], [1, -1], [1, -1], [-1, -1], [-1, 1], [1, 1]),
        polygon([0, 1], [1, 0], [0, -1], [-1, 0]) | {"scale": 2**0.5, "rotation": 45},
        {"shape": "polygon", "sides": 4, "radius": 2**0.5},
    ]
    _, paths = bounce(squares, 3, 10, speed=5, angle=25)
    for name in "xy":
        assert_allclose(paths[name], np.tile(paths[name][0], (4, 1)), atol=1e-10)
