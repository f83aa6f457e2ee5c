"""The self-test (trial) of a kernel, which must match NumPy on short runs before it is used.

Some motions amplify rounding errors. So NumPy also simulates a twin of each run, which is perturbed
at every step, and the kernel may differ from NumPy by a few times as much as the twins do.
"""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from sweep.engine import cache
from sweep.engine.blocks import Simulation
from sweep.engine.hardware import Platform
from sweep.engine.jobs import Job, instant
from sweep.engine.kernels.interface import Kernel, Signature
from sweep.engine.pytrees import tree_map
from sweep.models import load_model
from sweep.models.backend import NUMPY, Backend, Columns
from sweep.models.runs import Runs

RUNS = 32  # in each group of runs that `Model.trial` makes
SAMPLES = 4  # of each run, after the first
TOLERANCE = 1e-3  # of the largest value with the same unit, as a small wx has the error of wz
MIN_AGREEMENT = 0.9  # the fraction of values that must agree: a bounce may come a step later
PERTURBATION = 4 * float(np.finfo(np.float32).eps)  # relative, of a twin's state at each step
TWIN_FACTOR = 5  # the kernel may differ from NumPy by this many times as much as the twins

_passed: set[tuple[Kernel, Signature]] = set()


def verify_once(kernel: Kernel, signature: Signature, job: Job) -> str | None:
    """`verify`, unless the kernel has passed in this process or its pass is cached on disk."""
    compiler = kernel.compiler_id(signature)
    key = "passed", kernel.name, signature._replace(device=None), compiler
    if (kernel, signature) in _passed or (compiler and cache.read(key)):
        return None
    if failure := verify(job, kernel, signature.platform, signature.device):
        return failure
    _passed.add((kernel, signature))
    if compiler:
        cache.write(key, b"passed")
    return None


def verify(job: Job, kernel: Kernel, platform: Platform, device: Any = None) -> str | None:
    """Try a kernel on the model's trial runs for a job. Return why it fails, or None."""
    some = job.runs.take(np.linspace(0, len(job.runs) - 1, RUNS).astype(np.intp))
    duration, groups = load_model(job.settings.model).trial(some, job.key.dt)
    settings = replace(job.settings, duration=duration, sample_rate=SAMPLES / duration)
    names = groups[0].parameters  # with any optional ones that the trial states
    parameters = {name: np.concatenate([it[name] for it in groups]) for name in names}
    runs = Runs(parameters, some.subjects, np.tile(some.subject_index, len(groups)))
    trial = Job(settings, job.key, runs)
    [(summary, samples, _)] = Simulation(trial, kernel, platform, device).run()
    found = {name: it[name].to_numpy() for it in (samples, summary) for name in it.schema.names}
    name = _first_difference(trial, found)
    return f"it disagrees with NumPy in {name}" if name else None


def under_numpy(job: Job, xp: Backend = NUMPY) -> tuple[Columns, Columns]:
    """Simulate a job in float64 with no kernel, and return its samples and its summary."""
    dynamics, dt = job.dynamics, job.key.dt
    times, samples = [instant(time, dt) for time in (np.float64(0), *job.times)], []
    with np.errstate(all="ignore"):
        constants, state = dynamics.prepare(job.runs, dt, job.settings.duration)
        for begin, end in pairwise(times):
            state = dynamics.advance(xp, constants, state, begin, end)
            samples.append(dynamics.observe(NUMPY, constants, state, end))
        summary = dynamics.summarize(job.runs, constants, state, times[-1])
    by_run = {name: np.stack([each[name] for each in samples], 1).ravel() for name in samples[0]}
    return by_run, summary


def _with_twins(job: Job) -> Columns:
    """NumPy's samples and summary. Each column holds the runs, and then their perturbed twins."""
    count, random = len(job.runs), np.random.default_rng(0)

    def perturb(leaf: Any) -> Any:
        if leaf.dtype.kind != "f":
            return leaf
        error = random.uniform(-PERTURBATION, PERTURBATION, leaf.shape)
        error[:count] = 0
        return leaf * (1 + error)

    def perturbed(step: Callable[..., Any]) -> Callable[..., Any]:
        return lambda *arguments: tree_map(perturb, step(*arguments))

    xp = replace(
        NUMPY,
        fori_loop=lambda step, *rest: NUMPY.fori_loop(perturbed(step), *rest),
        while_loop=lambda cond, step, state: NUMPY.while_loop(cond, perturbed(step), state),
    )
    twice = job._replace(runs=job.runs.take(np.tile(np.arange(count), 2)))
    samples, summary = under_numpy(twice, xp)
    return samples | summary


def _first_difference(job: Job, found: Columns) -> str | None:
    """The name of the first column in which any group of runs disagrees with NumPy."""
    spec = load_model(job.settings.model).spec
    units = {each.name: each.unit for each in spec.trajectory([])}
    scales = defaultdict[str, float](lambda: 0.01)
    with np.errstate(all="ignore"):
        expected = _with_twins(job)
        for name, values in {**job.runs.parameters, **expected}.items():
            unit = units.setdefault(name, spec.unit(name))
            if values.dtype.kind == "f":
                scales[unit] = np.abs(values[np.isfinite(values)]).max(initial=scales[unit])
        for name, values in expected.items():
            exact, twins = values.reshape(2, len(job.runs) // RUNS, -1)
            for group in zip(found[name].reshape(exact.shape), exact, twins, strict=True):
                if not _agree(*group, TOLERANCE * scales[units[name]]):
                    return name
    return None


def _agree(found: Any, exact: Any, twins: Any, tolerance: float) -> bool:
    if exact.dtype.kind == "f":
        tolerance += TWIN_FACTOR * np.quantile(np.nan_to_num(abs(twins - exact)), MIN_AGREEMENT)
        close = [np.isclose(it, exact, 0, tolerance, equal_nan=True) for it in (found, twins)]
    else:
        close = [it == exact for it in (found, twins)]
    kernel_misses, twin_misses = (1 - each.mean() for each in close)
    return kernel_misses <= 1 - MIN_AGREEMENT + TWIN_FACTOR * twin_misses
