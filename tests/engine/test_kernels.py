"""The kernels agree, and one that doesn't, or that won't compile, falls back to a slower one."""

from functools import partial

import jax
import numpy as np
import pytest

from sweep.config import load_sweep
from sweep.engine import Hardware, cache, jax_backend, machine, pytrees
from sweep.engine.blocks import Simulation
from sweep.engine.kernels import interface, kernel_named, trial, xla
from sweep.engine.kernels.fused import cpu
from sweep.engine.kernels.fused.tracer import Trace
from sweep.errors import SweepError
from sweep.models.top import dynamics
from sweep.models.top import step as top_step
from sweep.report.observer import Observer
from sweep.studies import one_run
from tests.engine.jobs import SMALL, job_of, whole
from validation.drive import simulate

pytestmark = pytest.mark.usefixtures("trials")


def verify(job):
    return trial.verify(job, kernel_named("fused"), "cpu")


def run(job, kernel, device="auto"):
    said = []
    here = machine.Machine(Hardware(device, kernel), said.append)
    return whole(here.run(job)), here.description, said


def assert_alike(found, expected):
    assert found.summary.outcome.equals(expected.summary.outcome)
    assert expected.summary.flipped.any()
    times = [each.summary.flip_time.to_numpy() for each in (found, expected)]
    assert times[0] == pytest.approx(times[1], abs=0.003, nan_ok=True)
    errors = (found.samples.tilt_deg - expected.samples.tilt_deg).abs()
    assert errors[expected.samples.t < 0.8].max() < 0.05


@pytest.mark.parametrize("kernel", ["xla", "fused"])
def test_each_kernel_matches_the_plain_loop(kernel):
    job = job_of("tippe", SMALL)
    (plain, plainly, _), (found, description, _) = run(job, "loop"), run(job, kernel)
    assert "loop" in plainly
    assert "loop" not in description
    assert ("xla" in description) == (kernel == "xla")
    assert_alike(found, plain)


@pytest.mark.parametrize("kernel", ["xla", "fused"])
def test_the_program_for_a_gpu_matches_the_plain_loop(kernel):
    job = job_of("tippe", [*SMALL, "sample_rate=37"])
    found = whole(Simulation(job, kernel_named(kernel), "gpu").run())
    assert_alike(found, run(job, "loop")[0])


@pytest.mark.parametrize("steps_per_launch", [1, 3, 10])
@pytest.mark.parametrize(("first", "stop"), [(0, 0), (0, 1), (3, 10), (5, 46)])
def test_a_reduction_takes_each_step_once_and_in_order(steps_per_launch, first, stop):
    def step(factor, state, index):
        return (state * factor + index) % 1009

    factors = np.arange(2, 18, dtype=np.int32)
    expected = np.ones(16, np.int32)
    for index in range(first, stop):
        expected = step(factors, expected, index)
    repeat = jax.jit(xla.fori_loop, static_argnums=(0, 5))
    found = repeat(step, factors, np.ones(16, np.int32), *np.int32([first, stop]), steps_per_launch)
    assert np.array_equal(found, expected)


def test_a_step_that_is_too_long_for_a_reduction_is_left_to_the_plain_loop():
    def supports(config, overrides):
        job = job_of(config, overrides)
        prepared = job.dynamics.prepare(job.runs, job.key.dt, 1)
        return xla.KERNEL.supports(
            interface.Signature.of(job.dynamics, prepared, "float32", "cpu", None)
        )

    assert supports("tippe", SMALL)
    assert not supports("dreidel", [])
    assert not supports("tippe", [*SMALL, "static_friction=0.6"])  # with its impacts unrolled


def test_a_loop_inside_a_step_is_unrolled_in_a_reduction():
    xp = xla._backend(partial(xla.fori_loop, steps_per_launch=1))

    def step(factor, state, _):
        return xp.fori_loop(
            lambda factor, state, index: state * factor + index, factor, state, 0, 2
        )

    factors = np.arange(16, dtype=np.int32)
    found = jax.jit(partial(xp.fori_loop, step))(factors, np.ones(16, np.int32), *np.int32([0, 2]))
    assert np.array_equal(found, factors**2 * (factors**2 + 1) + 1)


@pytest.mark.parametrize(
    "overrides",
    [
        {"body": "tippe", "drop": [0, 0.005]},
        {"body": "egg", "rpm": 20_000},
        {"body": "dreidel"},  # its bounces amplify rounding
        {"body": "tippe", "rpm": [9000, 1e22], "dt": 0.02},  # they diverge
    ],
)
def test_a_correct_kernel_passes_its_trial(overrides):
    one = {"rpm": 2000, "tilt": 5, "friction": 0.3, "restitution": 0.5}
    assert verify(job_of("tippe", one | overrides)) is None


def lose_every_flip(detector, index):
    return detector._replace(flip=detector.flip._replace(since=index + 2))


def lose_every_rise(detector, index):
    return detector._replace(rise=detector.rise._replace(since=index + 2))


def count_any_flip_as_held(detector, index):
    return detector._replace(flip=detector.flip._replace(since=0 * detector.flip.since))


@pytest.mark.usefixtures("uncached")
@pytest.mark.parametrize("fault", [lose_every_flip, lose_every_rise, count_any_flip_as_held])
def test_a_kernel_that_gets_only_events_wrong_fails_its_trial(monkeypatch, fault):
    step = dynamics.step

    def faulty(xp, constants, run, index):
        run = step(xp, constants, run, index)
        is_traced = xp.where is not np.where
        return run._replace(detector=fault(run.detector, index)) if is_traced else run

    monkeypatch.setattr(dynamics, "step", faulty)
    assert "in outcome" in verify(job_of("tippe", [*SMALL, "body=egg"]))  # it can rise, too


@pytest.mark.usefixtures("uncached")
@pytest.mark.parametrize("name", ["friction", "fall", "restitution"])
def test_a_kernel_with_a_force_that_is_a_tenth_off_fails_its_trial(monkeypatch, name):
    kick = top_step.kick

    def faulty(xp, top, state):
        factor = 1 if xp.where is np.where else 1.1
        scaled = pytrees.tree_map(lambda it: it * factor, getattr(top, name))
        return kick(xp, top._replace(**{name: scaled}), state)

    monkeypatch.setattr(top_step, "kick", faulty)
    assert "disagrees" in verify(job_of("tippe", [*SMALL, "drop=0.2"]))


@pytest.mark.parametrize(
    ("config", "overrides"),
    [("ring", ["precision=float32", "restitution=0", "friction=0.5", "radius=0"]), ("classic", [])],
    ids=["ball", "classic"],
)
def test_the_other_models_meet_their_walls_and_floor_in_a_trial(
    monkeypatch, request, config, overrides
):
    job = job_of(config, overrides)
    assert verify(job) is None

    monkeypatch.setattr(Trace, "while_loop", lambda self, cond, step, state: state)
    request.getfixturevalue("uncached")
    assert "disagrees" in verify(job)


@pytest.fixture
def machine_with(monkeypatch):
    """A machine whose kernels all run the plain loop, with these faults."""
    with_twins, expected = trial._with_twins, {}

    def once(job):  # each trial is of the same runs
        return expected.get(job.key) or expected.setdefault(job.key, with_twins(job))

    monkeypatch.setattr(trial, "_with_twins", once)

    def make(asked="auto", **faults):
        def load(kernel, signature, width):
            plain = interface.Kernel.load(kernel_named("loop"), signature, width)
            fault = faults.get(kernel.name, lambda *results: results)
            return lambda *arguments: fault(*plain(*arguments))

        for kernel in map(type, map(kernel_named, ("fused", "xla"))):
            monkeypatch.setattr(kernel, "load", load)
            monkeypatch.setattr(kernel, "block_widths", type(kernel_named("loop")).block_widths)
            monkeypatch.setattr(kernel, "compiler_id", interface.Kernel.compiler_id)
        monkeypatch.setattr(trial, "_passed", set())
        said = []
        return machine.Machine(Hardware("cpu", asked), said.append), said

    return make


def refuse(state, samples):
    raise RuntimeError("no such instruction\nand a long dump")


def stray(state, samples):
    return state, samples._replace(values=samples.values + 0.01)


@pytest.mark.parametrize(("fault", "why"), [(refuse, "no such instruction)"), (stray, "disagrees")])
def test_auto_says_why_it_falls_back_from_a_faulty_kernel(machine_with, fault, why):
    job = job_of("tippe", SMALL)
    expected = run(job, "loop", "cpu")[0]
    for faults in ({}, {"fused": fault}, {"fused": fault, "xla": fault}):
        here, said = machine_with(**faults)
        for _ in range(2):
            assert whole(here.run(job)).samples.equals(expected.samples)
        assert [why in each for each in said] == [True] * len(faults)
        assert (
            here.description.partition("(")[2] == ["", "xla kernel)", "loop kernel)"][len(faults)]
        )
    with pytest.raises(SweepError, match="--kernel xla"):
        machine_with("fused", fused=fault)[0].run(job)


@pytest.mark.filterwarnings("error:Using a slower kernel")
def test_no_caller_falls_back_in_silence(monkeypatch):
    monkeypatch.setattr(machine, "verify_once", lambda *_: "it is broken")
    with pytest.raises(AssertionError, match="it is broken"):
        simulate("tippe", 0.01)
    config = load_sweep({"body": "tippe"})
    with pytest.raises(UserWarning, match="it is broken"):
        one_run.simulate(config, config.points.rows().assign(dt=1e-3), Hardware(), Observer())


def test_a_kernel_that_fails_to_compile_after_its_trial_is_replaced(machine_with, monkeypatch):
    def reject(*arguments):
        raise interface.CompileError("too wide")

    job, (here, said) = job_of("tippe", SMALL), machine_with()
    expected = whole(here.run(job))
    monkeypatch.setattr(type(kernel_named("fused")), "load", reject)
    assert whole(here.run(job)).samples.equals(expected.samples)
    assert ["too wide" in each for each in said] == [True]
    assert here.description.endswith("(xla kernel)")


def test_when_neither_compiler_takes_its_kernel_the_plain_loop_is_left(monkeypatch, request):
    def reject(*arguments):
        raise NotImplementedError("not in this version")

    job, loop = job_of("tippe", SMALL), kernel_named("loop")
    run(job, "loop", "cpu")
    plain = {key: it for key, it in cache._built.items() if key[0] == loop}
    request.getfixturevalue("uncached")
    cache._built.update(plain)  # it is slow to compile
    monkeypatch.setattr(cpu, "object_code", reject)
    monkeypatch.setattr(xla.lax, "reduce", reject)
    found, description, said = run(job, "auto", "cpu")
    assert found.summary.flipped.tolist() == [False, False, False, True]
    assert "loop" in description
    assert ["not in this version" in each for each in said] == [True, True]
    streamed = machine.stream_run(load_sweep("tippe", SMALL))
    assert next(streamed)["tilt_deg"][0] == pytest.approx(5)


def test_an_option_that_xla_has_dropped_is_left_out(monkeypatch):
    monkeypatch.setitem(jax_backend.CPU_OPTIONS, "xla_cpu_of_another_age", 1)
    accepted = jax_backend.compiler_options.__wrapped__(jax.local_devices(backend="cpu")[0])
    assert "xla_cpu_of_another_age" not in accepted
    assert jax_backend.DISABLED_PASSES in accepted
