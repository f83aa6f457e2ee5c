"""The kernels agree, and one that doesn't, or that won't compile, gives way to a plainer one."""

from contextlib import nullcontext

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from sweep.engine import Hardware, executables, machine, reduction
from sweep.engine.blocks import Simulation, Worker
from sweep.engine.program import build_program
from sweep.engine.trial import kernel_fault
from sweep.errors import SweepError
from sweep.models.top import dynamics
from tests.engine.jobs import SMALL, job_of, whole

EVERY_TERM = ["slip_speed=0.1", "rolling_friction=1e-4", "air_drag=0.1"]
pytestmark = pytest.mark.filterwarnings("ignore:The Pallas Triton backend is deprecated")


def cpu():
    return jax.local_devices(backend="cpu")[0]


def finish(job, kernel, device="auto"):
    said = []
    here = machine.Machine(Hardware(device, kernel), said.append)
    return whole(here.finish(job)), here.description, said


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
    (plain, plainly, _), (found, description, _) = finish(job, "loop"), finish(job, kernel)
    assert "loop" in plainly
    assert "loop" not in description
    assert ("fused" in description) == (kernel == "fused")
    assert_alike(found, plain)


def test_the_form_for_a_gpu_matches_the_plain_loop():
    job = job_of("tippe", [*SMALL, "sample_rate=37"])
    assert_alike(whole(Worker(cpu(), "gpu", "xla").finish(job)), finish(job, "loop")[0])


@pytest.mark.parametrize("steps_per_launch", [1, 3, 10])
@pytest.mark.parametrize(("first", "stop"), [(0, 0), (0, 1), (3, 10), (5, 46)])
def test_a_reduction_takes_each_step_once_and_in_order(steps_per_launch, first, stop):
    def step(factor, state, index):
        return (state * factor + index) % 1009

    factors = np.arange(2, 18, dtype=np.int32)
    expected = np.ones(16, np.int32)
    for index in range(first, stop):
        expected = step(factors, expected, index)
    repeat = jax.jit(reduction.fori_loop, static_argnums=(0, 5))
    found = repeat(step, factors, np.ones(16, np.int32), *np.int32([first, stop]), steps_per_launch)
    assert np.array_equal(found, expected)


def pretend_card():
    """From JAX 0.11, lowering for Triton asks which card it is for."""
    if jax.default_backend() == "gpu" or jax.__version_info__ < (0, 11):
        return nullcontext()
    card = jax.sharding.AbstractDevice("NVIDIA H100", num_cores=None, platform="cuda")
    return jax.sharding.use_abstract_mesh(jax.sharding.AbstractMesh((), (), abstract_device=card))


@pytest.mark.skipif(not machine.has_triton(), reason="this JAX has no Triton back end")
@pytest.mark.parametrize(
    ("body", "precision"), [("tippe", "float32"), ("egg", "float64"), ("dzhanibekov", "float32")]
)
def test_the_fused_kernel_lowers_for_cuda(body, precision):
    terms = EVERY_TERM if body != "tippe" else []
    job = job_of("tippe", [*SMALL, f"body={body}", f"precision={precision}", *terms])
    simulation = Simulation(Worker(cpu(), "gpu", "fused"), job)
    [block] = simulation.blocks
    with jax.enable_x64(precision == "float64"), pretend_card():
        traced = jax.jit(build_program(block.signature)).trace(
            *block.arguments(next(simulation.chunks()))
        )
        text = traced.lower(lowering_platforms=("cuda",)).as_text()
    assert text.count("custom_call @") == 1
    assert "triton" in text


@pytest.mark.parametrize("body", ["tippe", "egg", "coin", "dzhanibekov"])
def test_a_sound_kernel_passes_its_trial(body):
    job = job_of("tippe", [f"body={body}", "drop=0,0.005"])
    assert kernel_fault(Worker(cpu(), "cpu", "xla"), job) is None


def test_a_small_component_of_a_fast_spin_is_not_held_to_its_own_size():
    job = job_of("tippe", ["body=egg", "tilt=90", "rpm=2500", "drop=0"])
    assert kernel_fault(Worker(cpu(), "cpu", "xla"), job) is None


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
        return run._replace(detector=fault(run.detector, index)) if xp.where is jnp.where else run

    monkeypatch.setattr(dynamics, "step", faulty)
    assert "in outcome" in kernel_fault(Worker(cpu(), "cpu", "xla"), job_of("tippe", SMALL))


@pytest.fixture
def gpu_with(monkeypatch):
    """A machine that takes itself for a GPU's. Its kernels are the CPU's, with these faults."""

    def make(asked="auto", **faults):
        def load(signature, arguments):
            plain = executables.executable(
                signature._replace(platform="cpu", kernel="loop"), arguments
            )
            fault = faults.get(signature.kernel, lambda *results: results)
            return lambda *arguments: fault(*plain(*arguments))

        monkeypatch.setattr(machine, "has_triton", lambda: True)
        monkeypatch.setattr("sweep.engine.blocks.executable", load)
        monkeypatch.setattr("sweep.engine.widths.GPU_BATCH_MULTIPLIER", 1)
        monkeypatch.setattr(machine, "platform_of", lambda device: "gpu")
        said = []
        return machine.Machine(Hardware("cpu", asked), said.append), said

    return make


def refuse(state, samples):
    raise RuntimeError("no such instruction\nand a long dump")


def stray(state, samples):
    return state, type(samples)(samples.values + 0.01, samples.columns)


@pytest.mark.parametrize(("fault", "why"), [(refuse, "no such instruction)"), (stray, "disagrees")])
def test_auto_says_why_it_leaves_a_faulty_kernel(gpu_with, fault, why):
    job = job_of("tippe", SMALL)
    expected = finish(job, "loop", "cpu")[0]
    for faults in ({"fused": fault}, {"fused": fault, "xla": fault}):
        gpu, said = gpu_with(**faults)
        for _ in range(2):
            assert whole(gpu.finish(job)).samples.equals(expected.samples)
        assert [why in each for each in said] == [True] * len(faults)
    with pytest.raises(SweepError, match="--kernel xla"):
        gpu_with("fused", fused=fault)[0].finish(job)


def test_auto_takes_a_kernel_that_matches(gpu_with):
    gpu, said = gpu_with()
    gpu.finish(job_of("tippe", SMALL))
    assert "fused" in gpu.description
    assert not said


@pytest.mark.usefixtures("uncached")
def test_a_jax_that_rejects_the_reduction_gets_the_plain_loop(monkeypatch):
    def reject(*arguments):
        raise NotImplementedError("reducers must be commutative")

    monkeypatch.setattr(reduction.lax, "reduce", reject)
    job = job_of("tippe", SMALL)
    found, description, said = finish(job, "auto", "cpu")
    assert found.summary.flipped.tolist() == [False, False, False, True]
    assert "loop" in description
    assert ["must be commutative" in each for each in said] == [True]
    streamed = machine.Machine(Hardware("cpu"), print).stream(job)
    assert next(streamed)["tilt_deg"][0] == pytest.approx(5)


@pytest.mark.usefixtures("uncached")
def test_an_option_that_xla_has_dropped_is_left_out(monkeypatch):
    monkeypatch.setitem(executables.CPU_OPTIONS, "xla_cpu_of_another_age", 1)
    monkeypatch.setattr(executables, "accepted_options", executables.accepted_options.__wrapped__)
    assert "xla_cpu_of_another_age" not in executables.accepted_options(cpu())
    found, description, said = finish(job_of("tippe", SMALL), "auto", "cpu")
    assert found.summary.flipped.any()
    assert "loop" not in description
    assert not said
