"""Launches from a stated state or a random attitude, and restarts from a trajectory's rows."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import chisquare, kstest

import sweep
from sweep.config import load_sweep
from sweep.errors import InputError
from sweep.models.rigid.kinematics import STATE
from sweep.models.top.launch.parameters import random_attitude
from tests.top.test_closed_forms import BALL, RADIUS, G
from validation.drive import simulate, simulate_ideal
from validation.restarts import RUNS, TOLERANCE, restart_errors
from validation.throws import CUBE


def start(**state):
    return {f"start.{name}": float(value) for name, value in state.items()}


def first_row(body, **parameters):
    return simulate(body, 0.02, 50, **parameters)[1][0].iloc[0]


@pytest.mark.parametrize("floor", [{}, {"slope": 20}, {"floor_radius": 0.3}])
def test_a_stated_state_is_the_first_row_and_then_falls_freely(floor):
    random = np.random.default_rng(0)
    states = np.column_stack(
        [
            random.uniform([-0.05, -0.05, 0.15], [0.05, 0.05, 0.25], (8, 3)),
            Rotation.random(8, rng=random).as_quat(),
            random.uniform(-0.3, 0.3, (8, 3)),
            random.uniform(-100, 100, (8, 3)),
        ]
    )
    cases = [start(**dict(zip(STATE, each, strict=True))) for each in states]
    _, paths = simulate(BALL, 0.1, 50, cases=cases, **floor)
    for state, path in zip(states, paths, strict=True):
        assert path[list(STATE)].iloc[0].tolist() == pytest.approx(state, rel=1e-5, abs=1e-5)
        landed = state[:3] + 0.1 * state[7:10] - [0, 0, G * 0.1**2 / 2]
        assert path[["x", "y", "z"]].iloc[-1].tolist() == pytest.approx(landed, abs=1e-6)


def test_each_coordinate_replaces_only_itself():
    launch = {"rpm": 900, "tilt": 30, "rpm_x": 50, "push": 0.1, "drop": 0.01}
    plain = first_row("tippe", **launch)[list(STATE)]
    for name in ("x", "y", "z", "vx", "vy", "vz", "wx", "wy", "wz"):
        found = first_row("tippe", **launch, **start(**{name: 0.05}))[list(STATE)]
        assert found.tolist() == pytest.approx([*{**plain, name: 0.05}.values()], abs=1e-4)


def test_the_spin_about_the_body_follows_a_stated_attitude():
    row = first_row("tippe", spin_axis="body", rpm=300, **start(qw=1, qx=1, qy=0, qz=0))
    assert [row.tilt_deg, row.wx, row.wy, row.wz] == pytest.approx(
        [90, 0, -10 * np.pi, 0], abs=1e-4
    )


def test_without_a_height_the_body_is_set_on_the_floor_where_it_is():
    x, y, slope, bowl = 0.12, -0.09, np.radians(20), 0.3
    on_slope = first_row(BALL, slope=20, drop=0.002, **start(x=x, y=y))
    height = RADIUS / np.cos(slope) - x * np.tan(slope) + 0.002
    assert [on_slope.x, on_slope.y, on_slope.z] == pytest.approx([x, y, height], abs=1e-7)
    in_bowl = first_row(BALL, floor_radius=bowl, **start(x=x, y=y))
    height = bowl - np.sqrt((bowl - RADIUS) ** 2 - x**2 - y**2)
    assert [in_bowl.x, in_bowl.y, in_bowl.z] == pytest.approx([x, y, height], abs=1e-7)


def test_a_measured_pose_is_lifted_onto_the_floor_and_doesnt_hop():
    depths = [1e-7, 8e-6, 1e-4, 9e-4]
    runs, paths = simulate(BALL, 0.1, 1000, rpm=0, **{"start.z": [RADIUS - it for it in depths]})
    for path in paths:
        assert path.z.tolist() == pytest.approx([RADIUS] * 101, abs=1e-7)
    assert (runs.energy_gain < 1e-5).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (start(z=RADIUS - 0.0015), r"1\.5 mm inside the floor"),
        (start(z=RADIUS, x=-0.1) | {"slope": 10}, "inside the floor"),
        (start(z=RADIUS, x=0.1) | {"floor_radius": 0.3}, "inside the floor"),
        (start(x=0.4) | {"floor_radius": 0.3}, "no floor under it"),
        (start(qw=1, qx=0), r"Give start\.qy, start\.qz too"),
        (start(qw=0, qx=0, qy=0, qz=0), "no rotation"),
        (start(z=40), "write 40mm"),
        (start(vx=850), "write 850mm/s"),
    ],
)
def test_a_state_that_cant_be_is_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        load_sweep({"body": BALL, "parameters": parameters})


def test_a_row_far_down_a_slope_is_a_launch():
    load_sweep({"body": BALL, "parameters": start(x=100, z=-50, vx=30) | {"slope": 30}})


@pytest.mark.parametrize("name", ["tippe, friction 0.3", "peg-top, dropped"])
def test_a_restart_from_any_row_follows_the_trajectory(name):
    body, _, parameters = RUNS[name]
    (tilt, attitude), _ = restart_errors(body, 2, parameters, same_step=False)
    assert len(tilt) == 81
    assert attitude.max() < TOLERANCE


def test_a_restart_of_a_body_that_rolls_without_slip_follows_too():
    rolling = {"rpm": 900, "tilt": 20, "air_density": 0, "patch_radius": 0}
    assert restart_errors("cohen", 1, rolling)[0].max() < TOLERANCE


def test_a_state_gets_the_step_and_the_labels_of_the_same_launch_by_hand():
    launches = [
        {"rpm": 2400, "tilt": 5},
        {"rpm": 2400, "tilt": 179.9},  # put on its stem, which is no flip
        {"rpm": 9000, "tilt": 60},
        {"rpm": 0, "tilt": 175, "drop": 1.4},  # it is upside down only in the air
    ]
    by_hand, paths = simulate_ideal("tippe", 1.5, 50, cases=launches, restitution=0)
    states = [start(**path[list(STATE)].iloc[0]) for path in paths]
    stated, _ = simulate_ideal("tippe", 1.5, cases=states, restitution=0)
    assert by_hand.flipped.tolist()[:2] == [True, False]
    for column in ("dt", "flipped", "fell"):
        assert stated[column].tolist() == by_hand[column].tolist()


def test_a_top_that_starts_on_its_way_down_has_not_fallen():
    cases = [{"rpm": 2000, **start(vz=-speed)} for speed in np.geomspace(1e-6, 1e-2, 64)]
    assert not simulate("tippe", 0.2, 50, cases=cases)[0]["fell"].any()


def test_runs_with_and_without_a_state_dont_affect_each_other():
    cases = [{"rpm": 2000}, {"rpm": 2000, "orientation": 3}, {"rpm": 2000, **start(z=0.03, wx=4)}]
    _, together = simulate("tippe", 0.2, 50, cases=cases)
    for case, path in zip(cases, together, strict=True):
        assert simulate("tippe", 0.2, 50, **case)[1][0].equals(path)


def test_consecutive_seeds_give_uniform_attitudes():
    turns = Rotation.from_quat(
        np.transpose(random_attitude(np.arange(20_000.0))), scalar_first=True
    )
    for each in (turns, turns[1:] * turns[:-1].inv()):  # the second shows their independence
        assert kstest(each.magnitude(), lambda it: (it - np.sin(it)) / np.pi).pvalue > 1e-3
        for element in each.as_matrix().reshape(-1, 9).T:
            assert kstest(element, "uniform", (-1, 2)).pvalue > 1e-3


def test_a_seed_means_the_published_sequence_of_splitmix64():
    haversine = random_attitude(np.zeros(1)).haversine
    assert haversine == pytest.approx([0xE220A8397B1DCDAF / 2**64], abs=1e-12)


def test_a_die_with_a_spin_and_a_push_is_fair(tmp_path):
    throw = {"orientation": "1:1500:1", "rpm": 0, "rpm_y": 600, "push": 0.2, "drop": 0.002}
    config = {"body": CUBE, "duration": 1.5, "sample_rate": 0, "parameters": throw}
    faces = sweep.run(config, out=tmp_path).runs().face.value_counts()
    assert len(faces) == 6
    assert faces.sum() > 1490
    assert chisquare(faces).pvalue > 1e-4
