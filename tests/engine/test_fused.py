"""The generated kernel computes what NumPy does, with the same bits for any vector of runs."""

import re
import sys
from dataclasses import dataclass, replace
from unittest.mock import patch

import jax
import numpy as np
import pandas as pd
import pytest
import trimesh
from jax.extend.mlir import ir

from sweep.engine import Hardware, cache, machine
from sweep.engine.blocks import Simulation
from sweep.engine.kernels import kernel_named
from sweep.engine.kernels.fused import cpu, gpu, program
from sweep.engine.kernels.fused.ir import Vector
from sweep.engine.kernels.fused.program import trace_program
from sweep.engine.kernels.interface import Signature
from sweep.engine.kernels.trial import under_numpy
from sweep.engine.pytrees import without_tables
from sweep.models.backend import NUMPY, Backend, Table
from sweep.models.model import Instant
from sweep.models.top import constraint
from sweep.models.vectors import select_lazily
from tests.engine.jobs import job_of, whole

FUSED = kernel_named("fused")
EVERY_LOSS = {
    "slip_speed": 0.1,
    "rolling_friction": 1e-4,
    "contour_friction": 0.01,
    "air_drag": 0.1,
    "air_density": 1.2,
    "contact_modulus": 1e9,
}
LAUNCHES = {"rpm": [0, 700, 1500], "tilt": [3, 40, 100, 170], "drop": [0, 0.003], "dt": 0.0005}
CORE_IN_A_SHELL = {  # an impulse at one corner throws the others a hundred times as fast
    "shapes": [
        {
            "box": {
                "width": 0.06,
                "depth": 0.04,
                "length": 0.02,
                "bottom": -0.01,
                "density": "0.5 kg/m^3",
            }
        },
        {"sphere": {"radius": 0.004, "z": 0, "density": 19_000}},
    ]
}


def tops(**overrides):
    fixed = {"friction": 0.4, "restitution": 0.5, "duration": 0.06, "sample_rate": 70}
    return job_of("tippe", LAUNCHES | fixed | overrides)


def run(job, platform="cpu"):
    return whole(Simulation(job, FUSED, platform).run())


@dataclass(frozen=True)
class Formula:
    """Dynamics that stand still, and show a function of their constants."""

    function: object
    elementwise = True

    def advance(self, xp, constants, state, begin, end):
        return state

    def observe(self, xp, constants, state, at):
        return {"value": self.function(xp, *constants)}


def evaluate(function, *arguments, precision="float64"):
    constants, tables = without_tables(arguments)
    signature = Signature.of(Formula(function), (arguments, constants), precision, "cpu", None)
    packed = signature.constants.pack(constants)
    times = Instant(np.int32([0, 1]), *np.zeros((2, 2), precision))
    with patch.object(cache, "folder", lambda: None):  # a function's repr is no key for the disk
        return FUSED.load(signature, 0)(packed, packed, times, tables)[1].values[0, 0]


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("name", ["arctan2", "cbrt", "exp", "sin", "cos", "rsqrt", "floor"])
def test_elementary_functions_are_good_to_a_few_units_in_the_last_place(name, precision):
    random, count = np.random.default_rng(1), 4096
    sizes = 10 ** random.uniform(-36, 36, count)
    arguments = {
        "arctan2": random.normal(size=(2, count)) * random.choice([0, 1e-9, 1, 1], (2, count))
        + 0.0,
        "cbrt": [sizes],
        "exp": [random.uniform(-0.98, 0.98, count) ** 3 * np.log(float(np.finfo(precision).max))],
        "rsqrt": [sizes],
    }.get(name, [random.uniform(-1, 1, count) * 10 ** random.uniform(-5, 3, count)])
    arguments = [each.astype(precision).astype(float) for each in arguments]
    found = evaluate(lambda xp, *own: getattr(xp, name)(*own), *arguments, precision=precision)
    epsilon = float(np.finfo(precision).eps)
    slack = epsilon if name in ("sin", "cos") else 0  # near a root, the angle itself is rounded
    assert found == pytest.approx(getattr(NUMPY, name)(*arguments), rel=4 * epsilon, abs=slack)


@pytest.mark.parametrize("precision", ["float32", "float64"])
def test_the_exponential_saturates_and_keeps_nan(precision):
    arguments = np.resize([-np.inf, -1e30, -800, 0, 800, 1e30, np.inf, np.nan], 32)
    found = evaluate(lambda xp, value: xp.exp(value), arguments, precision=precision)
    np.testing.assert_array_equal(found[:8], [0, 0, 0, 1, np.inf, np.inf, np.inf, np.nan])


def test_each_run_leaves_a_loop_at_its_own_iteration():
    def collatz_steps(xp, start):
        def following(state):
            number, count = state
            return xp.where(
                xp.floor(number / 2) * 2 == number, number / 2, 3 * number + 1
            ), count + 1

        return xp.while_loop(lambda state: state[0] > 1, following, (start, 0))[1]

    found = evaluate(collatz_steps, np.arange(1.0, 33))
    assert found[[0, 1, 2, 5, 6, 26]].tolist() == [0, 1, 7, 8, 16, 111]


def test_a_branch_gives_each_run_its_own_side_whoever_else_takes_it():
    def nested(xp, value):
        def inner():
            return select_lazily(xp, value > 2, lambda: xp.sqrt(value), value * 3)

        return select_lazily(xp, value > 0, inner, 7)

    values = np.concatenate([np.repeat([-1.0, 1, 4], 64), np.resize([-1.0, 1, 4], 64)])
    expected = np.select([values > 2, values > 0], [2, 3], 7)
    assert np.array_equal(evaluate(nested, values), expected)


def test_a_look_up_stays_inside_its_table():
    places = np.resize([0, 3, 4, 5, -1, 1e30, -np.inf, np.nan], 64)
    table = Table(np.arange(10.0, 15))
    found = evaluate(
        lambda xp, it, table: xp.look_up(table.values, it.astype("int32")), places, table
    )
    assert found[:5].tolist() == [10, 13, 14, 14, 10]
    assert np.isin(found, table.values).all()


def test_the_calling_thread_keeps_its_subnormal_numbers():
    evaluate(lambda xp, value: value * value, np.full(64, 1e-160))
    assert sys.float_info.min / len("four") * 4 == sys.float_info.min


@pytest.mark.parametrize(
    "overrides",
    [
        EVERY_LOSS,
        {"body": "egg", "slope": 5},
        {"body": "coin", "floor_radius": 0.2},
        {"body": "tippe-drawn"},
        {"body": "dreidel", **EVERY_LOSS},
        {"body": "mesh"},
    ],
    ids=lambda overrides: overrides.get("body", "tippe"),
)
def test_in_float64_every_kind_of_top_moves_as_under_numpy(tmp_path, overrides):
    if overrides.get("body") == "mesh":
        stone = trimesh.creation.icosphere(3).apply_scale([20, 14, 9])
        stone.vertices[:, 2] *= 1 + stone.vertices[:, 0] / 80
        stone.export(tmp_path / "stone.stl")
        overrides = {"body": str(tmp_path / "stone.stl")}
    job = tops(precision="float64", **overrides)
    assert bool(Simulation(job, FUSED, "cpu").signature.tables) == (
        overrides.get("body", "").endswith(".stl")
    )
    (samples, summary), found = under_numpy(job), run(job)
    for name, values in samples.items():
        # A body that lies on four points may shift its load between them by rounding.
        assert np.quantile(abs(found.samples[name] - values), 0.9) <= 1e-8 * abs(values).max(), name
    assert found.summary.outcome.tolist() == summary["outcome"].tolist()


@pytest.mark.parametrize("body", ["tippe", "dreidel", CORE_IN_A_SHELL], ids=["toy", "die", "core"])
def test_contacts_that_are_left_out_would_have_had_no_impulse(monkeypatch, body):
    job = tops(body=body, drop=[0, 0.002], push=[0, 1], friction=1.2, duration=0.03)
    skipping, left_out, iteration = under_numpy(job)[0], [], constraint._gauss_seidel
    eager = replace(NUMPY, skippable=Backend.skippable)

    def over_all(xp, geometry, constraints, last):
        left_out.extend(1 - own.active.mean() for own in constraints)
        every = [own._replace(active=True) if xp is eager else own for own in constraints]
        return iteration(xp, geometry, every, last)

    monkeypatch.setattr(constraint, "_gauss_seidel", over_all)
    for name, values in under_numpy(job, eager)[0].items():
        assert np.array_equal(values, skipping[name]), name
    assert np.mean(left_out) > 0.1


@pytest.mark.parametrize("vector", [Vector(4, 3, "int32"), Vector(16, 2, "bool")])
@pytest.mark.usefixtures("uncached")
def test_any_vector_gives_the_bits_of_a_cards_one_lane(monkeypatch, vector):
    """The second is the IR for AVX-512, which LLVM splits if the registers are narrower."""
    monkeypatch.setattr(cpu.Processor, "vector", lambda self, precision: vector)
    job = tops(duration=0.5, **EVERY_LOSS)
    for ours, theirs in zip(run(job)[:2], run(job, "gpu")[:2], strict=True):
        pd.testing.assert_frame_equal(ours, theirs, check_exact=True)


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize(
    ("processor", "instruction"),
    [
        (("x86_64-unknown-linux-gnu", "x86-64-v4", "+avx512f"), r"vfmadd\w+p[sd]\s.*%zmm"),
        (("x86_64-unknown-linux-gnu", *cpu.ISA_LIMITS["AVX2"]), r"vfmadd\w+p[sd]\s.*%ymm"),
        (("aarch64-unknown-linux-gnu", "generic", "+neon"), r"fmla\s+v\d+\.(4s|2d)"),
        (("arm64-apple-darwin", "apple-m1", ""), r"fmla\.(4s|2d)"),
    ],
    ids=["AVX-512", "AVX2", "ARM", "Apple"],
)
def test_it_compiles_to_vector_instructions_with_no_library(processor, instruction, precision):
    job, processor = tops(precision=precision, contact_modulus=1e9), cpu.Processor(*processor)
    traced = trace_program(Simulation(job, FUSED, "cpu").signature)
    text = cpu.module_text(traced, processor, processor.vector(precision))
    with cpu.parsed(text, processor) as (module, target):
        assembly = target.emit_assembly(module)
    assert len(re.findall(instruction, assembly)) > 200
    assert set(re.findall(r"\t(?:callq|bl)\t_?(\w+)", assembly)) == {"vector"}


def test_xlas_limit_on_the_instruction_set_holds_for_it(monkeypatch):
    if "+avx2" not in cpu.llvm.get_host_cpu_features().flatten():
        pytest.skip("this processor has no AVX2")
    for name, lanes in (("AVX2", 8), ("SSE4_2", 4)):
        monkeypatch.setenv("XLA_FLAGS", f"--xla_cpu_max_isa={name}")
        assert cpu.this_processor.__wrapped__().vector("float32").lanes == lanes


def test_for_a_card_a_whole_block_is_one_launch_of_ptx():
    class Card:
        platform, compute_capability = "gpu", "7.5"

    signature = Simulation(tops(), FUSED, "cpu").signature
    function = gpu.block_function(signature._replace(platform="gpu", device=Card))
    arguments = [
        {dtype: np.zeros((rows, 256), dtype) for dtype, rows in layout.rows.items()}
        for layout in (signature.constants, signature.state)
    ]
    times = Instant(np.zeros(33, "int32"), *np.zeros((2, 33), "float32"))
    lowered = jax.jit(function).trace(*arguments, times, np.int32(32), ())
    text = lowered.lower(lowering_platforms=("cuda",)).as_text()
    assert text.count("custom_call @") == 1
    assert "stablehlo.while" not in text
    with ir.Context():
        written = ir.StringAttr(ir.Attribute.parse(re.search(r'config = (".*?")[,}]', text)[1]))
        config = ir.DictAttr(ir.Attribute.parse(written.value))
        ptx, blocks = ir.StringAttr(config["kernel_data"]).value, ir.IntegerAttr(config["grid_x"])
        assert blocks.value * gpu.THREADS == 256
    assert ptx == gpu.ptx(trace_program(signature))
    assert ".target sm_75" in ptx
    assert ptx.count("fma.rn") > 200
    assert not re.search(r"approx|\.local|call", ptx)
    for capability, target in {"7.5": "PTX", "12.0": "PTX", "7.0": None, "gfx942": None}.items():
        Card.compute_capability = capability
        assert gpu.target(Card) == target


def test_it_is_a_jax_function_under_jit_and_vmap():
    simulation = Simulation(tops(), FUSED, "cpu")
    [block], function = simulation.blocks, gpu.run_function(simulation.signature)
    times = Instant(np.int32([0, 40, 90]), *np.zeros((2, 3), "float32"))
    expected = block.program(block.constants, block.state, times, ())[1].values
    rows = jax.tree.map(lambda it: it.T[:6], (block.constants, block.state))

    def samples(constants, state, times=times):
        [values] = function(constants, state, times, np.int32(2), ())[1].values()
        return values

    with jax.default_device(jax.local_devices(backend="cpu")[0]):
        one = jax.tree.map(lambda it: it[5], rows)
        assert np.array_equal(jax.jit(samples)(*one), expected[..., 5])
        assert np.array_equal(jax.jit(jax.vmap(samples, out_axes=-1))(*rows), expected[..., :6])
        grid = jax.tree.map(lambda it: it.reshape(2, 3, -1), rows)
        assert np.array_equal(jax.vmap(jax.vmap(samples))(*grid)[1, 2], expected[..., 5])
        own_times = jax.tree.map(lambda it: np.stack([it * 0, it]), times)
        found = jax.vmap(samples, (None, None, 0))(*one, own_times)
        assert np.array_equal(found[1], expected[..., 5])


@pytest.mark.usefixtures("uncached")
def test_arrays_that_are_too_large_to_unroll_take_the_plain_loop(monkeypatch):
    job, said = job_of("square", ["duration=1", "sample_rate=0"]), []
    job = job._replace(runs=job.runs.take(np.arange(4)))
    monkeypatch.setattr(program, "MAX_UNROLLED", 500)
    here = machine.Machine(Hardware("cpu"), said.append)
    assert len(whole(here.run(job)).summary) == 4
    assert here.description.endswith("(loop kernel)")
    assert not said
