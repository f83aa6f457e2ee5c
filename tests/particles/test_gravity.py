"""Mutual gravity against closed forms, SciPy and the direct sum."""

import jax
import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.spatial.distance import cdist

from sweep.engine.solving import DeviceProcessor
from sweep.models import load_model
from sweep.models.particles import integration, placing
from sweep.models.particles.kernels.gravity import field
from sweep.models.particles.kernels.neighbours import hilbert_order
from sweep.models.particles.softening import MAX_BODIES
from sweep.models.particles.state import Bodies, Constants, State
from tests.particles.systems import config, from_table, one, places, simulate
from validation.long_runs import binary, check_binary

COUNT = 3000  # the tests share its programs


@pytest.fixture
def as_if_large(monkeypatch):
    """Stepped from the host, with the programs of the tree's own tests. Belts are traced whole."""
    monkeypatch.setattr(integration, "LARGE", COUNT)


@pytest.mark.parametrize(
    "orbit",
    [
        {"eccentricity": 0},
        {"eccentricity": 0.9},
        {"eccentricity": 0.017, "axis": 1.496e11, "masses": (2e30, 6e24), "constant": 6.674e-11},
    ],
)
def test_two_bodies_have_keplers_period(orbit):
    groups, period = binary(**orbit)
    described = config(groups, period, gravitational_constant=orbit.get("constant", 1))
    _, _, shots = simulate(described, [0, period])
    start, end = (np.diff(places(each), axis=0)[0] for _, each in shots.groupby("t"))
    speed = np.linalg.norm(np.diff(places(shots[:2], "v"), axis=0))
    assert np.linalg.norm(end - start) / speed < 1e-3 * period


def test_energy_does_not_drift_over_many_orbits():
    check_binary(200)


def test_five_bodies_follow_scipy(tmp_path):
    random = np.random.default_rng(5)
    position, velocity = random.normal(size=(3, 5)), 0.4 * random.normal(size=(3, 5))
    mass = random.uniform(0.1, 0.3, 5)

    def slope(t, y):
        return np.append(y[15:], direct_sum(y[:15].reshape(3, 5), mass, 0.2)[0])

    exact = solve_ivp(slope, (0, 4), np.append(position, velocity), rtol=1e-10, atol=1e-12)
    columns = dict(zip(["x", "y", "z", "vx", "vy", "vz"], [*position, *velocity], strict=True))
    described = config([from_table(tmp_path, **columns, mass=mass)], 4, softening=0.2)
    described["parameters"]["gravitational_constant"] = 1
    assert places(simulate(described, [4])[2]).T.ravel() == pytest.approx(
        exact.y[:15, -1], abs=2e-3
    )


@pytest.mark.usefixtures("as_if_large")
def test_a_cold_sphere_collapses_on_time():
    cloud = {"cloud": {"count": COUNT, "mass": 1, "radius": 1}}
    described = config([cloud], 1.2, gravitational_constant=1, softening=0.02)
    summary, samples, _ = simulate(described)
    radius = samples["half_mass_radius"] / samples["half_mass_radius"][0]
    falling = slice(radius.argmin(), None, -1)
    assert np.interp(0.5, radius.to_numpy()[falling], samples["t"].to_numpy()[falling]) == (
        pytest.approx(0.909, rel=0.015)
    )
    assert samples["t"][radius.argmin()] == pytest.approx(1.1107, rel=0.04)
    assert summary["energy_error"].item() < 0.01


@pytest.mark.usefixtures("as_if_large")
def test_a_plummer_sphere_is_in_equilibrium():
    mass, scale, constant = 2e41, 3e19, 6.674e-11  # a galaxy, whose energy no float32 holds
    crossing = np.sqrt(scale**3 / (constant * mass))
    sphere = {"plummer": {"count": COUNT, "mass": mass, "scale": scale}}
    described = config([sphere], 4 * crossing)
    summary, samples, _ = simulate(described | {"sample_rate": 5 / crossing})
    binding = -3 * np.pi * constant * mass**2 / (32 * scale)
    assert samples["gravitational_energy"][0] == pytest.approx(binding, rel=0.015)
    virial = 2 * samples["kinetic_energy"] / samples["gravitational_energy"]
    assert virial.to_numpy() == pytest.approx(-1, abs=0.06)
    assert samples["half_mass_radius"].to_numpy() == pytest.approx(1.305 * scale, rel=0.06)
    assert summary["outcome"].item() == "intact" and not summary["shed"].item()
    assert summary["max_kick"].item() < 0.01 and summary["energy_error"].item() < 1e-3


def direct_sum(position, mass, softening):
    squared = cdist(position.T, position.T, "sqeuclidean")
    inverse = (squared > 0) / np.sqrt(squared + softening**2 + (squared == 0))
    cubed = inverse * inverse * inverse
    return np.array([((it - it[:, None]) * cubed) @ mass for it in position]), -inverse @ mass


def awkward(kind):
    random = np.random.default_rng(1)
    position, mass = placing.plummer(COUNT, random)[0], np.ones(COUNT)
    if kind == "outliers":
        position[:, ::600] = 1e6 * placing.directions(5, random)
    elif kind == "two clusters":
        position[0, ::2] += 1000
    elif kind == "a sheet":
        position[2] = 0
    elif kind == "a black hole":
        mass = 10 ** random.uniform(-2, 1, COUNT)
        mass[7] = 1e4
    elif kind == "test particles":
        mass[(position[0] > 0) | (random.random(COUNT) < 0.7)] = 0
    elif kind == "beside the padding":
        position[:, 0] = 1e-15
    return position.astype(np.float32).astype(float), mass


def through_the_tree(position, mass, opening_angle, threads=1, groups=1):
    """The attraction and then the potential. Each is a program to compile, once it is asked for."""
    processor = DeviceProcessor(jax.devices()[0], "float32", False, threads)
    own = {"gm": mass, "softening_squared": 0 * mass}
    own |= {"rank": np.full(COUNT, MAX_BODIES, np.int32), "opening_angle": float(opening_angle)}
    own["bodies"] = Bodies(None, *np.zeros((3, 0, 1)))
    constants = Constants(**dict.fromkeys(Constants._fields) | own)
    constants, position = processor.put((constants, position))
    order = processor.jit(hilbert_order)(position)
    state = State(**dict.fromkeys(State._fields) | {"position": position, "order": order})
    return (np.asarray(field(processor, groups, constants, state, it)) for it in (0, 1))


@pytest.mark.parametrize(
    "kind",
    [
        "plain",
        "outliers",
        "two clusters",
        "a sheet",
        "a black hole",
        "test particles",
        "beside the padding",
    ],
)
def test_the_tree_gives_the_direct_sum(kind):
    position, mass = awkward(kind)
    pull, potential = direct_sum(position, mass, 0)
    for opening_angle, median, worst in ((0, 3e-6, 1e-3), (0.5, 2e-3, 0.15)):
        found, [depth] = through_the_tree(position, mass, opening_angle)
        errors = np.linalg.norm(found - pull, axis=0) / np.linalg.norm(pull, axis=0)
        assert np.median(errors) < median and errors.max() < worst
        assert depth == pytest.approx(potential, rel=10 * median)


def test_threads_and_gpu_batches_give_the_same_field():
    position, mass = awkward("outliers")
    alone, shared = (next(through_the_tree(position, mass, 0.5, *it)) for it in ((1, 1), (2, 3)))
    assert (np.linalg.norm(shared - alone, axis=0) < 1e-4 * np.linalg.norm(alone, axis=0)).all()


def test_the_hilbert_curve_goes_from_neighbour_to_neighbour():
    grid = np.indices([4] * 3).reshape(3, -1).astype(np.float32)
    path = grid[:, np.asarray(jax.jit(hilbert_order)(grid))]
    assert (abs(np.diff(path)).sum(0) == 1).all()


@pytest.mark.parametrize("dt", ["auto", 200])
def test_a_moon_of_a_planet_keeps_its_orbit_at_any_fine_step(dt):
    constant, earth, apart = 6.674e-11, 5.97e24, 3.84e8
    speed = np.sqrt(constant * (earth + 7.3e22) / apart)
    bodies = [(1.989e30, 0, 0), (earth, 1.496e11, 29780), (7.3e22, 1.496e11 + apart, 29780 + speed)]
    mass, x, v = np.array(bodies).T

    def slope(t, y):
        return np.append(y[9:], constant * direct_sum(y[:9].reshape(3, 3), mass, 0)[0])

    start = np.concatenate([x, 0 * x, 0 * x, 0 * v, v, 0 * v])
    exact = solve_ivp(slope, (0, 1e7), start, "DOP853", rtol=1e-12, atol=1e-6).y[:9, -1]
    groups = [one(mass=m, at=[x, 0, 0], velocity=[0, v, 0]) for m, x, v in bodies]
    moon = np.diff(places(simulate(config(groups, 1e7, settings={"dt": dt}), [1e7])[2])[1:], axis=0)
    assert moon[0] == pytest.approx(np.diff(exact.reshape(3, 3)[:, 1:])[:, 0], abs=0.01 * apart)


def test_a_grazing_comet_is_resolved_or_gets_a_caveat():
    groups = [one(mass=1), one(mass=1e-12, at=[-3, 0, 0], velocity=[0, -0.09, 0])]
    summary, _, shots = simulate(config(groups, 11.76, gravitational_constant=1), [11.76])
    assert shots["x"].iloc[1] == pytest.approx(-3, rel=0.05) and summary["max_kick"].item() < 0.01
    coarse = simulate(config(groups, 11.76, None, {"dt": 5e-3}, gravitational_constant=1))[0]
    columns = {name: coarse[name].to_numpy() for name in coarse}
    assert "close encounter" in load_model("particles").caveats(columns, None)[0]
