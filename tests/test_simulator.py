"""`sweep.simulator` under JAX's transformations, and JAX's arrays as values."""

import gc
import math
import re
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.optimize import brentq

import sweep
from sweep.config import load_sweep
from sweep.engine.differentiable.scalar_call import Packed, scalar_call
from validation import derivatives
from validation.derivatives import STATE, example
from validation.drive import simulate

CONFIG = {"body": "leine-glocker", "parameters": {"rpm": 1800, "friction": 0.3}}


@pytest.fixture
def float64():
    with jax.enable_x64():
        yield


@pytest.fixture(autouse=True, scope="module")
def rare_garbage_collection():
    """Tracing makes millions of objects, and the collector would spend seconds scanning them."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)
    yield
    gc.set_threshold(*usual)


def numbers_in(text):
    return [float(each) for each in re.findall(r"[-+]?\d+\.?\d*", text)]


def test_gradients_at_ordinary_and_singular_places(float64):
    """For Cohen's sphere on a real table, with its centre of mass on the axis."""
    usual = {"start.z": 0.02, "start.qw": 1, "start.wz": 100, "air_density": 1.2, "friction": 0.3}
    usual |= {"body.center_of_mass": -0.005, "body.inertia.axial": 4e-6}
    names = [*usual, "body.center_of_mass.x", *(f"start.{it}" for it in STATE[4:-1])]
    sizes = {"start.z": 1e-10, "air_density": 1e-9, "body.inertia.axial": 1e-13}
    steps = np.array([sizes.get(it, 1e-10 if "center" in it else 1e-7) for it in names])
    trajectory = sweep.simulator({"body": "cohen", "dt": 1e-4}, [0.01])

    @jax.jit
    @partial(jax.grad, has_aux=True)
    def gradient(values, weights):
        found = trajectory(dict(zip(names, values, strict=True)))
        state = jnp.concatenate([found[it] for it in STATE])
        return state @ weights, state

    def final(values):
        return np.array(gradient(values, np.zeros(13))[1])

    def compare(changes, tolerance, lowered=("body.center_of_mass",)):
        """Differences are one-sided: to the side on which the body leaves the floor."""
        at = np.array([(usual | changes).get(it, 0) for it in names], float)
        found, value = np.array([gradient(at, it)[0] for it in np.eye(13)]), final(at)
        for n, (name, step) in enumerate(zip(names, steps, strict=True)):
            step *= -1 if name in lowered else 1
            step *= 1e5 if name == "air_density" and at[n] else 1
            expected = (final(at + np.eye(len(at))[n] * step) - value) / step
            slack = tolerance * abs(expected).max() + 3e-13 / abs(step)
            assert found[:, n] == pytest.approx(expected, abs=slack), (name, changes)
        return dict(zip(names, found[-1], strict=True))

    tilted = {"start.qw": 0.96, "start.qy": 0.28, "start.z": 0.0209, "start.vy": 0.1}
    compare(tilted, 1e-3)  # with a landing
    compare(tilted | {"friction": 0}, 1e-3)
    compare({"start.qw": 0, "start.qx": 1, "start.z": 0.03}, 0.02, lowered=())
    spin_slopes = compare({"air_density": 0}, 0.02)  # upright, on the floor, and with no slip
    # The law of the spinning rotor gauge: a sphere's torque is 2π/3 · ρ·c·R⁴·ω in a thin gas.
    torque = 2 * np.pi / 3 * 463 * 0.025**4 * 100
    assert spin_slopes["air_density"] == pytest.approx(-torque / 4e-6 * 0.01, rel=0.01)


def test_under_vmap_it_gives_what_a_sweep_does_and_nan_for_what_is_impossible(float64):
    """With the built-in coefficient written out as a law of its own."""

    def built_in(slip_speed, normal_force, parameters):
        return parameters["friction"] + parameters["viscous_friction"] * slip_speed

    times, fixed = [0.15, 0, 0.1234, 0.1], {"viscous_friction": 0.1, "start.vy": 0.02}
    given = {
        "body.mass": [0.006, 0.007, 0.006, 0.006],
        "body.center_of_mass": [-0.003, -0.001, -0.003, -0.003],
        "friction": [0.3, 0.5, -1, 0.3],
        "air_density": [0, 20, 0, 0],
        "start.z": [0.013, 0.014, 0.013, 0.01],
    }
    trajectory = sweep.simulator(CONFIG | {"dt": 2e-4}, times, fixed, friction=built_in)
    found = jax.jit(jax.vmap(trajectory))({k: jnp.array(v, float) for k, v in given.items()})
    cases = [{name: values[n] for name, values in given.items()} for n in range(2)]
    parameters = CONFIG["parameters"] | fixed
    _, paths = simulate("leine-glocker", 0.15, 5000, 2e-4, "float64", cases, **parameters)
    assert found.keys() >= set(paths[0])
    for index, path in enumerate(paths):
        expected = path.iloc[np.round(np.multiply(times, 5000)).astype(int)]
        for name in ("tilt_deg", "y", "z", "wz", "energy"):
            assert np.asarray(found[name][index]) == pytest.approx(expected[name], rel=1e-5)
    assert np.isnan(found["tilt_deg"][2:]).all()


def test_the_example_of_a_friction_law_has_its_closed_form(float64):
    """The slip u falls at 7/2 of the ball's deceleration, g·μ/(1 + u/film)."""
    names, printed, shown = example("A friction law")

    def speed(film):
        slip = brentq(lambda u: 2 - u + (4 - u * u) / (2 * film) - 3.5 * 9.81 * 0.3 * 0.1, 0, 2)
        return 2 - (2 - slip) / 3.5

    expected = [speed(1), (speed(1.001) - speed(0.999)) / 0.002]
    assert [names["value"], names["slopes"]["film_speed"]] == pytest.approx(expected, abs=2e-5)
    assert numbers_in(printed) == pytest.approx(numbers_in(shown), abs=2e-4)


def test_the_example_of_growth_rates_has_the_linearised_ones_and_the_closed_forms(float64):
    names, printed, shown = example("The stability")
    assert numbers_in(printed) == pytest.approx(numbers_in(shown), abs=0.002)
    for up in (1, 0):
        critical = derivatives.quoted_spin(up)
        spins = (critical - 1, critical + 1, 100, 1500)
        rates = [names["growth_rate"](it, up) for it in spins]
        assert np.sign(rates[:2]).tolist() == ([-1, 1] if up else [1, -1])
        assert rates == pytest.approx(
            [derivatives.linearised_rate(it, up) for it in spins], abs=0.01
        )


def test_a_scalar_call_is_its_function_under_each_transformation(float64):
    """With tables, arrays, complex numbers, traced closures and a primitive that the loop lacks."""
    table = np.array([[3.0, 5, 7], [2, 1, 4]])

    def function(weights, x, y, row):
        column = jnp.floor(abs(x)).astype(int) % 3
        entry = jnp.asarray(table)[row[None], column[None]][0] + jnp.asarray(table[0])[column]
        wave = jnp.sin(weights * y).sum() * jax.lax.complex(x, y).imag
        return jnp.where(x > y, entry * x**2, jnp.arcsinh(y) / x) + wave

    def called(weights, x, y, row):
        [found] = scalar_call(lambda it: (function(weights, *it, row),), Packed.of((x, y)))
        return found.vector[0]

    points = np.random.default_rng(0).normal(0, 2, (4, 8))
    given = points[:2].T, *points[2:], np.arange(8) % 2
    found, expected = (
        jax.jit(jax.vmap(jax.value_and_grad(it, (0, 1, 2))))(*given) for it in (called, function)
    )
    for one, other in zip(*map(jax.tree.leaves, (found, expected)), strict=True):
        assert np.asarray(one) == pytest.approx(np.asarray(other), rel=1e-12)


def test_only_a_cpu_gets_the_interpreter():
    """`disable_jit` runs what the other platforms get."""

    def product(x, y):
        return scalar_call(lambda it: (it[0] * it[1] ** 2,), Packed.of((x, y)))[0].vector[0]

    slopes, x = jax.jit(jax.vmap(jax.grad(product, 1), (0, None))), np.arange(3.0)
    for platform in ("cpu", "cuda", "tpu"):
        code = slopes.trace(x, 5.0).lower(lowering_platforms=(platform,)).as_text()
        assert ("stablehlo.while" in code) == (platform == "cpu")
    with jax.disable_jit():
        assert slopes(x, 5.0).tolist() == [0, 10, 20]


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"frction": 0.3}, "did you mean friction"),
        ({"friction": -1}, "friction must be 0 or more"),
        ({"friction": [0.3, 0.4]}, "use jax.vmap"),
        ({"body.ball.radius": 0.02}, "changes the body's geometry"),
        ({"body.inertia.axial": 1e-5}, "no body has this inertia"),
        ({"body.inertia.axial": 7, "body.inertia.transverse": 8}, "so much inertia"),
        ({"rpm": 20_000}, "need a finer step"),
        ({"orientation": 3}, "is a seed"),
        ({"start.qw": 1, "start.qz": 0}, "Give start.qx, start.qy too"),
        ({f"start.q{it}": 0 for it in "wxyz"}, "no unit quaternion"),
        ({"start.wz": 100, "rpm": 900}, "rpm has no effect, as start.wz"),
        ({"body.center_of_mass": -3}, "outside the body"),
        ({"body.center_of_mass": 0, "body.center_of_mass.z": 0}, "one number"),
    ],
)
def test_what_it_cannot_run_is_named(values, cause):
    with pytest.raises(sweep.InputError, match=cause):
        sweep.simulator(CONFIG, [0.5])(values)


@pytest.mark.parametrize(
    ("law", "values", "cause"),
    [
        (lambda u, n, p: p["wear"], {"wear": 0.3, "rmp": 1}, "did you mean rpm"),
        (jax.jit(lambda u, n, p: p.get("wear", 0.3)), {"waer": 0.3}, "doesn't use it"),
        (lambda u, n, p: p["wear"], {"waer": 0.3}, "reads 'wear', which has no value"),
        (lambda u, n, p: math.exp(-u), {}, "JAX can trace"),
        (lambda u, n, p: (u, n), {}, "one real number"),
        (lambda u: u, {}, "three arguments"),
        (0.3, {}, "A number goes in the overrides"),
    ],
)
def test_what_is_wrong_with_a_friction_law_is_named(law, values, cause):
    with pytest.raises(sweep.InputError, match=cause):
        sweep.simulator(CONFIG, [0.5], friction=law)(values)


def test_an_axis_has_to_be_given_and_only_a_top_has_a_simulator():
    with pytest.raises(sweep.InputError, match="several values of tilt, friction and restitution"):
        sweep.simulator("tippe", [1])({"rpm": 2000})
    with pytest.raises(sweep.InputError, match="Model ball has no simulator"):
        sweep.simulator("ring", [1])


def test_jax_arrays_are_values():
    given = {
        "rpm": jnp.linspace(1000, 2000, 3),
        "friction": jnp.float32(0.3),
        "duration": jnp.int32(2),
    }
    plain = {"rpm": [1000, 1500, 2000], "friction": 0.3, "duration": 2}
    one, other = (load_sweep("tippe", each) for each in (given, plain))
    assert (one.points, one.settings) == (other.points, other.settings)
    with pytest.raises(sweep.InputError, match=r"use sweep\.simulator"):
        jax.grad(lambda it: sweep.run("tippe", {"friction": it}))(0.3)
